import { startPostgres } from '../../test/support/postgres-server.js';
import { startProgram } from '../harness/processes.js';
import {
  type Bench,
  type Case,
  faultsOf,
  type Metric,
  OURS,
  type Scenario,
} from '../harness/scenario.js';
import type { SteeringProgram } from '../programs/steering.js';

const METRICS: Metric[] = [
  { key: 'lookupMs', label: 'Lookup ms', better: 'lower' },
  { key: 'lookupRatio', label: 'Times that among ten', better: 'lower', limit: 1.5 },
  { key: 'purgeSeconds', label: 'Purge s', better: 'lower' },
  { key: 'medianWaitMs', label: "Others' median wait ms", better: 'lower' },
  { key: 'longestWaitMs', label: "Others' longest wait ms", better: 'lower' },
];

export const steering: Scenario = {
  name: 'steering',
  title: 'Looking up and purging a customer',
  method:
    'A paused customer has one job in each of many lines. A lookup of one line takes turns with ' +
    "one in a queue of ten lines. Then the customer is purged, while another customer's jobs are " +
    'timed from `add()` to their start.',
  tables: ['figures'],
  cases: (bench) => [
    caseOf(bench, 'Redis', bench.size(100_000, 1000)),
    caseOf(bench, 'Postgres', bench.size(10_000, 300)),
  ],
};

function caseOf({ redis, defer }: Bench, database: 'Redis' | 'Postgres', count: number): Case {
  const isPostgres = database === 'Postgres';
  // Redis is emptied before each measurement, so the app boots within it.
  async function measure() {
    const postgres = isPostgres ? await startPostgres() : undefined;
    defer(() => postgres?.stop());
    const { url } = postgres ?? redis;
    const app = await startProgram<SteeringProgram>('steering', { url, isPostgres });
    const { values, mistakes } = await app.measure(count);
    await app.exit();
    return { values, faults: faultsOf(mistakes) };
  }
  return {
    name: `${count.toLocaleString('en')} lines on ${database}`,
    rounds: 1,
    metrics: METRICS,
    contestants: [{ name: OURS, isOurs: true, prepare: async () => measure }],
  };
}
