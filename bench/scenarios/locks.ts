import {
  type Bench,
  type Case,
  OURS,
  pipeliningChoices,
  type Scenario,
} from '../harness/scenario.js';
import type { KeyShape } from '../programs/locks.js';
import type { LockerOptions } from '../programs/shared/lockers.js';
import { startDelayingProxy } from './shared/proxy.js';
import {
  countCallers,
  prepareLocking,
  rateMetrics,
  THROUGHPUT_ROUNDS,
} from './shared/throughput.js';

interface Load {
  readonly callers: number;
  readonly keys: KeyShape;
  readonly roundTripMs?: number;
  readonly target: number;
}

const LOADS: Load[] = [
  { callers: 1, keys: 'fresh keys', target: 0.7 },
  { callers: 1, keys: 'fresh keys', roundTripMs: 2, target: 0.95 },
  { callers: 64, keys: 'a key per caller', target: 2 },
  { callers: 64, keys: 'fresh keys', target: 2 },
  { callers: 64, keys: 'long irregular keys', target: 2 },
  { callers: 512, keys: 'fresh keys', target: 2 },
];

export const locks: Scenario = {
  name: 'locks',
  title: 'Lock and release on Redis',
  method: 'Each caller takes a free lock and releases it, over and over.',
  tables: ['ratios'],
  cases: (bench) => LOADS.map((load) => lockCase(bench, load)),
};

function lockCase(bench: Bench, { callers, keys, roundTripMs, target }: Load): Case {
  const prepare = (library: LockerOptions['library'], isPipelined?: boolean) => async () => {
    const proxy = roundTripMs ? await startDelayingProxy(bench.redis.port, roundTripMs) : undefined;
    if (proxy) bench.defer(proxy.stop);
    const { url } = proxy ?? bench.redis;
    return prepareLocking(bench, { library, url, isPipelined, callers, keys });
  };
  const peer = (title: string, library: LockerOptions['library']) =>
    pipeliningChoices(title, callers).map(({ name, isPipelined }) => ({
      name,
      prepare: prepare(library, isPipelined),
    }));

  return {
    name: `${countCallers(callers)}, ${keys}${roundTripMs ? `, ${roundTripMs} ms away` : ''}`,
    rounds: THROUGHPUT_ROUNDS,
    metrics: rateMetrics(target),
    contestants: [
      { name: OURS, isOurs: true, prepare: prepare('ours') },
      ...peer('@verrou/core', 'verrou'),
      ...peer('redis-semaphore', 'semaphore'),
      ...(callers === 1 ? peer('bare SET and script', 'bare') : []),
    ],
  };
}
