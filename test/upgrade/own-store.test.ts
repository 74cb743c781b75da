import { describe, expect, it } from 'vitest';
import { storeContract } from '../../lib/testing/index.js';
import { times } from '../support/app.js';
import { createFleet, nothing } from '../support/fleet.js';

/** All that 0.1 asked of a store. It also holds the library to the limits that 0.1 promised. */
function ownStore(rows: Map<string, { value: string; until: number }>, now: () => number) {
  const get = (key) =>
    rows.has(key) && rows.get(key).until > now() ? rows.get(key).value : undefined;
  const put = (key, value, ttlMs) => {
    expect(key).toMatch(/^[!-~]{1,250}$/);
    expect(value.length > 0 && Buffer.byteLength(value) <= 300 * 1024).toBe(true);
    expect(Number.isInteger(ttlMs) && ttlMs > 0 && ttlMs <= 3653 * 86_400_000).toBe(true);
    rows.set(key, { value, until: now() + ttlMs });
  };
  return {
    name: 'own',
    scope: 'cluster' as const,
    read: async (keys) => ({ values: keys.map(get), now: now() }),
    write: async (key, value, ttlMs) => put(key, value, ttlMs),
    async swap(key, expected, next, ttlMs) {
      if (get(key) !== expected) return { swapped: false, current: get(key), now: now() };
      put(key, next, ttlMs);
      return { swapped: true, now: now() };
    },
  };
}

describe('a store with only read, swap and write keeps the contract', () => {
  const rows = new Map();
  const now = () => performance.timeOrigin + performance.now();
  for (const { name, run } of storeContract(() => ownStore(rows, now))) {
    it.concurrent(name, () => run());
  }
});

it('a store that a user wrote for 0.1 serves tasks, pauses, history and locks', async () => {
  const { join, advance, clock, starts, replicas } = createFleet();
  const rows = new Map();
  const options = () => ({ store: ownStore(rows, () => clock.now()), namespace: 'n'.repeat(80) });
  const [invoices, sweep, sync] = ['i', 's', 'y'].map((letter) => letter.repeat(120));
  const tasks = (schedule) => {
    schedule.call(invoices, nothing).everyMinute();
    schedule.call(sweep, nothing).hourlyAt(1).onEveryServer();
    schedule.call(sync, nothing).hourlyAt(2).allowOverlapping();
  };
  const old = await join(tasks, options());
  await advance('1m');
  await old.close();

  const [one, other] = [await join(tasks, options()), await join(tasks, options())];
  await advance('2m');
  await one.registry.pause(invoices);
  const held = await one.locks.acquire(invoices);
  const waiting = other.locks.acquire(invoices, { wait: '5m' });
  await advance('1m');
  await held.release();
  await advance('1s');

  const runsOf = (task) => times(starts.filter(({ name }) => name === task));
  expect(runsOf(invoices)).toEqual(['12:00:00', '12:01:00', '12:02:00']);
  expect([runsOf(sweep), runsOf(sync)]).toEqual([['12:01:00', '12:01:00'], ['12:02:00']]);
  expect((await waiting).fencingToken).toBeGreaterThan(held.fencingToken);
  expect(await other.registry.history(invoices)).toHaveLength(4);
  expect(await other.registry.replicas()).toHaveLength(2);
  expect(await other.health()).toEqual({ status: 'up' });
  expect(replicas.flatMap(({ errors }) => errors)).toEqual([]);
});
