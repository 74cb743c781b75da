import { startProgram } from '../harness/processes.js';
import {
  type Bench,
  type Case,
  faultsOf,
  type Metric,
  OURS,
  type Scenario,
} from '../harness/scenario.js';
import type { ReplicaProgram } from '../programs/replica.js';
import { sleepUntil } from '../programs/shared/meters.js';
import { startRoundTripCounter } from './shared/round-trips.js';

const SECONDS = 20;
/** V8 shrinks the heap of a process that has gone quiet, once, some seconds after its boot. */
const SETTLE_SECONDS = 25;

const METRICS: Metric[] = [
  { key: 'roundTrips', label: 'Round trips per minute', better: 'lower', limit: 20 },
  { key: 'bytes', label: 'Bytes per round trip', better: 'lower', limit: 4000 },
  { key: 'cpu', label: 'CPU % of a core', better: 'lower', limit: 0.5 },
];

export const idle: Scenario = {
  name: 'idle',
  title: 'Nothing due',
  method:
    `An app whose tasks are hours away is watched for ${SECONDS} seconds, ` +
    `from ${SETTLE_SECONDS} seconds after its boot. A proxy counts its round trips.`,
  tables: ['figures'],
  group: 'counts',
  cases: (bench) => [10, bench.size(10_000, 500)].map((count) => idleCase(bench, count)),
};

function idleCase({ redis, size, defer }: Bench, count: number): Case {
  const workload = { count, rhythm: 'hours away' } as const;
  const seconds = size(SECONDS, 4);

  async function measure() {
    const counter = await startRoundTripCounter(redis.port);
    defer(counter.stop);
    const options = { library: 'ours', redis: { url: counter.url }, workload } as const;
    const replica = await startProgram<ReplicaProgram>('replica', options);
    await replica.start();
    const from = Date.now() + size(SETTLE_SECONDS, 1) * 1000;
    const to = from + seconds * 1000;
    const [{ roundTrips, bytes }, { cpuMicros, endRun }] = await Promise.all([
      sleepUntil(from).then(() => counter.count(() => sleepUntil(to))),
      replica.watch(from, to, false),
    ]);
    return {
      values: {
        roundTrips: (60 * roundTrips) / seconds,
        bytes: bytes / roundTrips,
        cpu: (100 * cpuMicros) / (seconds * 1e6),
      },
      faults: faultsOf({ 'runs that were not due': endRun }),
    };
  }

  const contestants = [{ name: OURS, isOurs: true, prepare: async () => measure }];
  return { name: `${count.toLocaleString('en')} tasks`, rounds: 1, metrics: METRICS, contestants };
}
