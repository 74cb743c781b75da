import { setTimeout as sleep } from 'node:timers/promises';
import { type Remote, startProgram } from '../../harness/processes.js';
import type { BenchRedis } from '../../harness/redis.js';
import { faultsOf, type Metric } from '../../harness/scenario.js';
import { percentile, sum } from '../../harness/statistics.js';
import type { ReplicaOptions, ReplicaProgram, Run } from '../../programs/replica.js';
import { tasksOf, type Workload } from '../../programs/schedulers/workload.js';
import { sleepUntil } from '../../programs/shared/meters.js';

export type Replica = Remote<ReplicaProgram>;

export const CPU_PER_RUN: Metric = { key: 'cpu', label: 'CPU µs/run', better: 'lower' };
export const REDIS_PER_RUN: Metric = { key: 'redis', label: 'Redis CPU µs/run', better: 'lower' };
export const LATENESS: Metric = { key: 'lateness', label: 'p99 lateness ms', better: 'lower' };
export const STALL: Metric = { key: 'stall', label: 'Longest stall ms', better: 'lower' };
export const BOOT: Metric = { key: 'boot', label: 'Boot ms', better: 'lower' };
export const HEAP: Metric = { key: 'heap', label: 'Heap after boot MB', better: 'lower' };

/** Meters are read this long before a tick, when the previous tick's work is most likely over. */
const LEAD_MS = 50;
/** How long runs that are still outstanding get before they count as missed. */
const GRACE_MS = 1000;

export interface Watch {
  readonly workload: Workload;
  readonly warmUpTicks: number;
  readonly ticks: number;
  readonly watchesStalls?: boolean;
}

/** Meters running replicas over some ticks, and checks that each occurrence ran once. */
export async function watchTicks(replicas: Replica[], redis: BenchRedis, watch: Watch) {
  const { workload, warmUpTicks, ticks, watchesStalls = false } = watch;
  const periodMs = typeof workload.rhythm === 'number' ? workload.rhythm * 1000 : 1000;
  const tasks = tasksOf(workload);
  const from = (Math.ceil((Date.now() + LEAD_MS) / periodMs) + warmUpTicks) * periodMs;
  const to = from + ticks * periodMs;

  const [redisUse, meters] = await Promise.all([
    meterRedis(redis, from - LEAD_MS, to - LEAD_MS),
    Promise.all(replicas.map((one) => one.watch(from - LEAD_MS, to - LEAD_MS, watchesStalls))),
  ]);

  const seconds = Array.from({ length: (to - from) / 1000 }, (_, n) => (from / 1000 + n) % 60);
  const due = sum(seconds.map((at) => tasks.filter((task) => task.seconds.includes(at)).length));
  const isDue = ({ task, scheduledAt }: Run) =>
    scheduledAt >= from &&
    scheduledAt < to &&
    tasks[task]!.seconds.includes(Math.floor(scheduledAt / 1000) % 60);
  const collect = () => Promise.all(replicas.map((replica) => replica.runs()));

  let runs = await collect();
  if (countOccurrences(runs.flat().filter(isDue)) < due) runs = await sleep(GRACE_MS).then(collect);

  const dueRuns = runs.flat().filter(isDue);
  const done = countOccurrences(dueRuns);
  // A scheduler that has fallen behind is credited with the older occurrences it got through.
  const metered = runs.flatMap((own, index) =>
    own.slice(meters[index]!.firstRun, meters[index]!.endRun),
  );
  const credited = countOccurrences(metered);
  const lateness = [...new Set([...metered, ...dueRuns])].map(
    ({ startedAt, scheduledAt }) => startedAt - scheduledAt,
  );
  const ofDue = `of ${due.toLocaleString('en')}`;
  return {
    values: {
      [CPU_PER_RUN.key]: sum(meters.map(({ cpuMicros }) => cpuMicros)) / credited,
      [REDIS_PER_RUN.key]: redisUse.cpuMicros / credited,
      [LATENESS.key]: percentile(lateness, 99),
      [STALL.key]: Math.max(...meters.map(({ stallMs }) => stallMs)),
    },
    faults: faultsOf({ [`${ofDue} missed`]: due - done, 'extra runs': dueRuns.length - done }),
    isOverwhelmed: done < due / 2,
  };
}

/** Like `watchTicks` for one new process, whose boot and heap are measured too. */
export async function watchFreshReplica(
  options: Omit<ReplicaOptions, 'workload'>,
  redis: BenchRedis,
  watch: Watch,
) {
  const { workload } = watch;
  const replica = await startProgram<ReplicaProgram>('replica', { ...options, workload });
  const heapBefore = await replica.liveMegabytes();
  const { bootMs } = await replica.start();
  const heap = (await replica.liveMegabytes()) - heapBefore;
  const sample = await watchTicks([replica], redis, watch);
  await replica.exit();
  return { ...sample, values: { ...sample.values, [BOOT.key]: bootMs, [HEAP.key]: heap } };
}

async function meterRedis(redis: BenchRedis, from: number, to: number) {
  await sleepUntil(from);
  const used = await redis.meter();
  await sleepUntil(to);
  return used();
}

function countOccurrences(runs: Run[]): number {
  return new Set(runs.map(({ task, scheduledAt }) => `${task}@${Math.floor(scheduledAt / 1000)}`))
    .size;
}
