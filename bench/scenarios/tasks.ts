import { startPrograms } from '../harness/processes.js';
import {
  type Bench,
  type Case,
  OURS,
  pipeliningChoices,
  type Scenario,
} from '../harness/scenario.js';
import type { ReplicaOptions, ReplicaProgram } from '../programs/replica.js';
import { CPU_PER_RUN, LATENESS, REDIS_PER_RUN, watchTicks } from './shared/ticks.js';

export const tasks: Scenario = {
  name: 'tasks',
  title: 'Cluster-safe tasks',
  method:
    'Every task is due every second, on every replica. CPU is summed over the replicas and ' +
    'divided by the occurrences that ran, so a doubled run earns nothing. croner takes a ' +
    "redis-semaphore mutex on the task's name. node-cron's coordinator is a stand-in that takes " +
    'the same two steps as @node-cron/redis-coordinator.',
  tables: ['ratios'],
  cases: (bench) =>
    bench
      .size([1000, 10_000], [200])
      .flatMap((count) => [1, 3].map((replicas) => taskCase(bench, count, replicas))),
};

function taskCase(bench: Bench, count: number, replicaCount: number): Case {
  const workload = { count, rhythm: 1 };
  // A scheduler runs for days, so the compiler's first seconds are left out on every side.
  const warmUpTicks = bench.size(count > 1000 ? 3 : 8, 1);
  // Long enough to include the full garbage collections, in proportion.
  const ticks = bench.size(count > 1000 ? 4 : 8, 1);
  const cpuTarget = replicaCount > 1 ? 3.5 : count > 1000 ? 2.5 : 2;

  const prepare = (library: ReplicaOptions['library'], isPipelined?: boolean) => async () => {
    const options = { library, workload, redis: { url: bench.redis.url, isPipelined } };
    const replicas = await startPrograms<ReplicaProgram>(replicaCount, 'replica', options);
    return async () => {
      await Promise.all(replicas.map((replica) => replica.start()));
      const sample = await watchTicks(replicas, bench.redis, { workload, warmUpTicks, ticks });
      // Stopping would wait for the backlog. The harness ends such processes instead.
      if (!sample.isOverwhelmed) await Promise.all(replicas.map((replica) => replica.stop()));
      return sample;
    };
  };
  const peer = (title: string, library: ReplicaOptions['library']) =>
    pipeliningChoices(title).map(({ name, isPipelined }) => ({
      name,
      prepare: prepare(library, isPipelined),
    }));

  return {
    name: `${count.toLocaleString('en')} a second, ${replicaCount} replica${replicaCount > 1 ? 's' : ''}`,
    rounds: 1,
    roundLimitSeconds: warmUpTicks + ticks + 13,
    metrics: [
      { ...CPU_PER_RUN, targets: [{ ratio: cpuTarget }] },
      { ...LATENESS, targets: [{ ratio: replicaCount > 1 ? 3 : 1 }] },
      REDIS_PER_RUN,
    ],
    contestants: [
      { name: OURS, isOurs: true, prepare: prepare('ours') },
      ...peer('croner + redis-semaphore', 'croner'),
      ...peer('node-cron', 'node-cron'),
      ...peer('BullMQ schedulers', 'bullmq'),
    ],
  };
}
