import { setTimeout as sleep } from 'node:timers/promises';
import { startProgram } from '../harness/processes.js';
import {
  type Bench,
  faultsOf,
  type Metric,
  type Sample,
  type Scenario,
} from '../harness/scenario.js';
import { median } from '../harness/statistics.js';
import type { CrowdProgram } from '../programs/stored-crowd.js';

/** A whole number of heartbeats and of looks at the index. */
const IDLE_SECONDS = 8;
const FILLED_AT_ONCE = 100_000;
const SAME = [{ ratio: 0.8 }];

const METRICS: Metric[] = [
  { key: 'heap', label: 'Heap MB', better: 'lower', targets: SAME },
  { key: 'idle', label: 'Idle Redis commands per second', better: 'lower', targets: SAME },
  { key: 'page', label: 'Page of 100 rows, ms', better: 'lower', targets: SAME },
  { key: 'lateness', label: 'Worst lateness ms', better: 'lower', limit: 250 },
];

export const storedScale: Scenario = {
  name: 'stored-scale',
  title: 'A hundred times the stored schedules, against ourselves',
  method:
    'A replica starts on a Redis full of schedules that are months away. Its idle commands include ' +
    'those inside scripts. Then another process sets timers three seconds ahead, and the replica ' +
    'lists pages from all over the ids.',
  tables: ['figures'],

  cases(bench) {
    const count = bench.size(1_000_000, 100_000);
    const contestants = [count, count / 100].map((stored) => ({
      name: `${stored.toLocaleString('en')} stored`,
      isOurs: stored === count,
      prepare: async () => () => measure(bench, stored),
    }));
    return [{ name: contestants[0]!.name, rounds: 1, metrics: METRICS, contestants }];
  },
};

async function measure({ redis, size }: Bench, count: number): Promise<Sample> {
  const start = (handles: boolean) =>
    startProgram<CrowdProgram>('stored-crowd', { url: redis.url, handles });
  const api = await start(false);
  let stored = 0;
  for (let from = 0; from < count; from += FILLED_AT_ONCE) {
    stored = await api.fill(from, Math.min(from + FILLED_AT_ONCE, count));
  }
  const replica = await start(true);
  const timers = await api.setTimers();
  await api.exit();

  const seconds = size(IDLE_SECONDS, 4);
  const used = await redis.meter();
  await sleep(seconds * 1000);
  const idle = (await used()).commands / seconds;
  const lateness = await replica.lateness();
  const page = median(await replica.timePages(count));
  const heap = await replica.liveMegabytes();
  await replica.exit();
  return {
    values: { heap, idle, page, lateness: Math.max(...lateness) },
    faults: faultsOf({
      'schedules not stored': count - stored,
      'timers not run': timers - lateness.length,
    }),
  };
}
