import { describe, expect, it } from 'vitest';
import { memoryStore } from '../../lib/index.js';
import { boot, createCluster } from '../support/app.js';
import { loseNextReply, unreliableStore } from '../support/unreliable-store.js';

async function setup(count = 2) {
  const cluster = createCluster();
  const stores = unreliableStore(cluster.clock);
  const replicas = [];
  for (let n = 0; n < count; n++) {
    const store = stores.link();
    replicas.push({ store, ...(await boot([], { cluster, store })) });
  }
  return { cluster, stores, replicas };
}

describe('LockService', () => {
  it('has one holder at a time, with rising tokens', async () => {
    const [a, b] = (await setup()).replicas;

    const first = await a.locks.acquire('stock');
    expect(await b.locks.acquire('stock')).toBeUndefined();
    expect(await a.locks.acquire('stock')).toBeUndefined();
    await first.release();
    const second = await b.locks.acquire('stock');
    await first.release();

    expect(second.fencingToken).toBeGreaterThan(first.fencingToken);
    expect(await a.locks.acquire('stock')).toBeUndefined();
  });

  it('keeps the new holder when an expired holder releases late', async () => {
    const { cluster, replicas } = await setup(3);
    const [a, b, c] = replicas;
    const stale = await a.locks.acquire('stock');
    a.store.faults.isDown = true;
    await cluster.advance('30s');
    const current = await b.locks.acquire('stock');
    a.store.faults.isDown = false;

    await stale.release();

    expect(stale.signal.aborted).toBe(true);
    expect(current.fencingToken).toBeGreaterThan(stale.fencingToken);
    expect(await c.locks.acquire('stock')).toBeUndefined();
  });

  it('raises tokens after the store loses its data, or its clock steps back', async () => {
    const cluster = createCluster();
    let step = 0;
    const open = () => memoryStore({ clock: { now: () => cluster.clock.now() + step } });
    const tokenFrom = async (store) =>
      (await boot([], { cluster, store })).locks.run('stock', (lock) => lock.fencingToken);

    const first = await tokenFrom(open());
    await cluster.advance('1ms');
    const emptied = open();
    const second = await tokenFrom(emptied);
    step = -86_400_000;
    const third = await tokenFrom(emptied);

    expect(second).toBeGreaterThan(first);
    expect(third).toBeGreaterThan(second);
  });

  it('serves waiters in turn, and counts each lease from its grant', async () => {
    const { cluster, replicas } = await setup(3);
    const order = [];
    const work = (label) => async (lock) => {
      await cluster.clock.sleep('40s');
      order.push(`${label} ${lock.signal.aborted}`);
    };
    for (const [n, label] of [
      [0, 'a1'],
      [2, 'c1'],
      [1, 'b1'],
      [0, 'a2'],
      [0, 'a3'],
    ]) {
      void replicas[n].locks.run('stock', work(label), { wait: '10m' });
      await cluster.advance('10ms');
    }

    await cluster.advance('4m');

    expect(order).toEqual(['a1 false', 'c1 false', 'b1 false', 'a2 false', 'a3 false']);
  });

  it('gives up after the wait, and leaves the line', async () => {
    const { cluster, replicas } = await setup();
    const [a, b] = replicas;
    const held = await a.locks.acquire('stock');

    const waiting = [1, 2].map(() => b.locks.acquire('stock', { wait: '5s' }));
    await cluster.advance('5s');
    await held.release();

    expect(await Promise.all(waiting)).toEqual([undefined, undefined]);
    expect(await a.locks.acquire('stock')).toBeDefined();
  });

  it('is held up only briefly by a waiter that died', async () => {
    const { cluster, replicas } = await setup();
    const [a, b] = replicas;
    const held = await a.locks.acquire('stock');
    b.locks.acquire('stock', { wait: '1h' }).catch(() => {});
    await cluster.advance('1s');
    b.store.faults.isDown = true;
    await held.release();

    await cluster.advance('2s');

    expect(await a.locks.acquire('stock')).toBeDefined();
  });

  it('takes back a grant whose reply was lost', async () => {
    const { cluster, replicas } = await setup();
    const [a, b] = replicas;

    loseNextReply(a.store);
    await expect(a.locks.acquire('stock')).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
    await cluster.advance('1ms');

    expect(await b.locks.acquire('stock')).toBeDefined();
  });

  it('passes on the result or error of run, and refuses to run without the lock', async () => {
    const [{ locks }] = (await setup(1)).replicas;

    await expect(locks.run('stock', () => Promise.reject(new Error('boom')))).rejects.toThrow(
      'boom',
    );
    expect(await locks.run('stock', () => 7)).toBe(7);
    await locks.acquire('stock');
    await expect(locks.run('stock', () => 7)).rejects.toMatchObject({ code: 'LOCK_TIMEOUT' });
  });

  it('keeps apart keys of any text', async () => {
    const [{ locks }] = (await setup(1)).replicas;
    const long = 'x'.repeat(10_000);
    const keys = ['a', 'A', 'a ', 'a:b', '{a}', 'a\nb', '🔒', '\ud800', '\ud801', long, `${long}y`];

    const held = await Promise.all(keys.map((key) => locks.acquire(key)));

    expect(held.filter(Boolean)).toHaveLength(keys.length);
  });

  it.each([
    [undefined, undefined, 'A lock key must be some text, not undefined'],
    ['stock', { wait: 5 }, "Write '5ms', '5s' or '5m'"],
    ['stock', { ttl: '5s' }, 'has no option "ttl"'],
  ])('refuses the key %o with %o', async (key, options, message) => {
    const [{ locks }] = (await setup(1)).replicas;

    await expect(locks.acquire(key, options)).rejects.toThrow(message);
  });

  it('frees at shutdown the locks that were granted among many other keys', async () => {
    const { cluster, replicas } = await setup();
    const [a, b] = replicas;
    const keys = Array.from({ length: 2000 }, (_, n) => `order:${n}`);
    const acquiring = [];
    // A key at each step of the others' way, so that every step meets a forgetting of keys.
    for (const key of keys) await acquiring.push(a.locks.acquire(key));
    await Promise.all(acquiring);

    await Promise.all([a.app.close(), cluster.advance('0s')]);

    const held = await Promise.all(keys.map((key) => b.locks.acquire(key)));
    expect(held.filter(Boolean)).toHaveLength(keys.length);
  });

  it('takes two calls for a lock and its release, on each of 1,000 keys in regular use', async () => {
    const [{ locks, store }] = (await setup(1)).replicas;
    const useAll = async () => {
      for (let n = 0; n < 1000; n++) await locks.run(`order:${n}`, () => {});
    };
    await useAll();
    await useAll();
    const { read, swap } = store.calls;

    await useAll();

    expect(store.calls).toMatchObject({ read, swap: swap + 2000 });
  });

  it('still excludes after many other keys have come and gone', async () => {
    const [{ locks }] = (await setup(1)).replicas;
    const held = await locks.acquire('stock');

    for (let n = 0; n < 10_000; n++) await locks.run(`order:${n}`, () => {});

    expect(await locks.acquire('stock')).toBeUndefined();
    await held.release();
    expect(await locks.acquire('stock')).toBeDefined();
  });
});
