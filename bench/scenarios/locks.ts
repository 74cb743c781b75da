import {
  type Bench,
  type Case,
  OURS,
  pipeliningChoices,
  type Scenario,
} from '../harness/scenario.js';
import type { KeyShape } from '../programs/locks.js';
import type { LockerOptions } from '../programs/shared/lockers.js';
import {
  countCallers,
  prepareLocking,
  rateMetrics,
  THROUGHPUT_ROUNDS,
} from './shared/throughput.js';

const KEY_SHAPES: KeyShape[] = ['a key per caller', 'fresh keys', 'long irregular keys'];

export const locks: Scenario = {
  name: 'locks',
  title: 'Lock and release on Redis',
  method: 'Each caller takes a free lock and releases it, over and over.',
  tables: ['ratios'],
  cases: (bench) =>
    [1, 64, 512].flatMap((callers) => KEY_SHAPES.map((keys) => lockCase(bench, callers, keys))),
};

function lockCase(bench: Bench, callers: number, keys: KeyShape): Case {
  const prepare = (library: LockerOptions['library'], isPipelined?: boolean) => () =>
    prepareLocking(bench, { library, url: bench.redis.url, isPipelined, callers, keys });
  const peer = (title: string, library: LockerOptions['library']) =>
    pipeliningChoices(title, callers).map(({ name, isPipelined }) => ({
      name,
      prepare: prepare(library, isPipelined),
    }));

  return {
    name: `${countCallers(callers)}, ${keys}`,
    rounds: THROUGHPUT_ROUNDS,
    metrics: rateMetrics(callers === 1 ? 0.85 : 2.5),
    contestants: [
      { name: OURS, isOurs: true, prepare: prepare('ours') },
      ...peer('@verrou/core', 'verrou'),
      ...peer('redis-semaphore', 'semaphore'),
      ...(callers === 1 ? peer('bare SET and script', 'bare') : []),
    ],
  };
}
