import { startPrograms } from '../harness/processes.js';
import { type Bench, type Case, type Metric, OURS, type Scenario } from '../harness/scenario.js';
import type { LocksProgram } from '../programs/locks.js';
import type { LockerOptions } from '../programs/shared/lockers.js';
import { sharedNow } from '../programs/shared/meters.js';
import { judgeTurns, TURN_RATE, WORST_WAIT } from './shared/turns.js';

const PROCESSES = 4;
const HOLD_MS = 2;
const FAIR_SHARE = 100 / 8;

const METRICS: Metric[] = [
  { key: 'p99', label: 'p99 wait ms', better: 'lower', targets: [{ ratio: 2 }] },
  WORST_WAIT,
  { key: 'share', label: 'Smallest share %', better: 'higher', limit: FAIR_SHARE / 2 },
  TURN_RATE,
];

export const contention: Scenario = {
  name: 'contention',
  title: 'Eight waiters on one key',
  method:
    `Two waiters in each of four processes hold one lock for ${HOLD_MS} ms a turn. A waiter ` +
    'starves if it gets under half of an even share. Read p99 beside the worst wait: a waiter ' +
    'that hogs the lock contributes most of the waits, all short.',
  tables: ['ratios', 'figures'],
  cases: (bench) => [
    contest(bench, 'asking again at once', 0),
    contest(bench, 'pausing 1 to 20 ms', 20),
  ],
};

function contest(bench: Bench, name: string, longestPauseMs: number): Case {
  const prepare = (library: LockerOptions['library'], retryMs?: number) => async () => {
    const options = { library, retryMs, url: bench.redis.url };
    const processes = await startPrograms<LocksProgram>(PROCESSES, 'locks', options);
    async function contend(ms: number) {
      const terms = { until: sharedNow() + ms, holdMs: HOLD_MS, longestPauseMs };
      const turns = await Promise.all(
        processes.map((one, index) =>
          one.contend({ ...terms, waiters: [`${index}a`, `${index}b`] }),
        ),
      );
      return judgeTurns(turns.flat(), terms.until, ms);
    }
    await contend(bench.size(500, 100));
    return () => contend(bench.size(1500, 500));
  };

  return {
    name,
    rounds: 3,
    metrics: METRICS,
    contestants: [
      { name: OURS, isOurs: true, prepare: prepare('ours') },
      { name: '@verrou/core', prepare: prepare('verrou') },
      { name: '@verrou/core, 1 ms retry', prepare: prepare('verrou', 1) },
      { name: 'redis-semaphore', prepare: prepare('semaphore') },
      { name: 'redis-semaphore, 1 ms retry', prepare: prepare('semaphore', 1) },
    ],
  };
}
