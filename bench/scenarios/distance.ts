import { startProgram } from '../harness/processes.js';
import { type Bench, type Case, type Metric, OURS, type Scenario } from '../harness/scenario.js';
import type { LocksProgram } from '../programs/locks.js';
import { sharedNow } from '../programs/shared/meters.js';
import { startDelayingProxy } from './shared/proxy.js';
import { judgeTurns, TURN_RATE, WORST_WAIT } from './shared/turns.js';

const ROUND_TRIP_MS = 50;
const HOLD_MS = 5;
const METRICS: Metric[] = [{ ...TURN_RATE, limit: 8 }, WORST_WAIT];

export const distance: Scenario = {
  name: 'distance',
  title: 'One lock at a distance',
  method:
    `A proxy adds ${ROUND_TRIP_MS} ms to each round trip. Every replica holds the lock for ` +
    `${HOLD_MS} ms and asks again at once. They share a process, each with its own connection.`,
  tables: ['figures'],
  group: 'fleets',
  cases: (bench) => [10, 20].map((replicas) => distanceCase(bench, replicas)),
};

function distanceCase({ redis, size, defer }: Bench, replicas: number): Case {
  async function prepare() {
    const proxy = await startDelayingProxy(redis.port, ROUND_TRIP_MS);
    defer(proxy.stop);
    const options = { library: 'ours', url: proxy.url, replicas } as const;
    const fleet = await startProgram<LocksProgram>('locks', options);
    const waiters = Array.from({ length: replicas }, (_, index) => String(index));
    async function contend(ms: number) {
      const until = sharedNow() + ms;
      const turns = await fleet.contend({ waiters, until, holdMs: HOLD_MS, longestPauseMs: 0 });
      return judgeTurns(turns, until, ms);
    }
    await contend(100);
    return () => contend(size(4000, 2000));
  }

  const contestants = [{ name: OURS, isOurs: true, prepare }];
  return { name: `${replicas} replicas`, rounds: 3, metrics: METRICS, contestants };
}
