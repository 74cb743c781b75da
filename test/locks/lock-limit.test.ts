import { describe, expect, it } from 'vitest';
import { boot, createCluster } from '../support/app.js';
import { unreliableStore } from '../support/unreliable-store.js';

async function setup() {
  const cluster = createCluster();
  const stores = unreliableStore(cluster.clock);
  const start = async (store) => ({ store, ...(await boot([], { cluster, store })) });
  return { cluster, a: await start(stores.link()), b: await start(stores.link()) };
}

describe("LockService's limit", () => {
  it('lets so many hold a key at once, however they race', async () => {
    const { a, b } = await setup();
    const asking = [a, b, a, b, a, b].map(({ locks }) => locks.acquire('export', { limit: 3 }));

    const held = (await Promise.all(asking)).filter(Boolean);
    expect(held).toHaveLength(3);
    await held[1].release();

    expect(await b.locks.acquire('export', { limit: 3 })).toBeDefined();
    expect(await a.locks.acquire('export', { limit: 3 })).toBeUndefined();
  });

  it('gives a waiter the slots of a holder that died', async () => {
    const { cluster, a, b } = await setup();
    const stale = await Promise.all([1, 2].map(() => a.locks.acquire('export', { limit: 2 })));
    const waiting = b.locks.acquire('export', { limit: 2, wait: '1m' });
    a.store.faults.isDown = true;

    await cluster.advance('31s');

    expect(stale.map(({ signal }) => signal.aborted)).toEqual([true, true]);
    expect((await waiting).signal.aborted).toBe(false);
  });

  it('ends a wait at its time, or when its signal aborts', async () => {
    const { cluster, a, b } = await setup();
    await Promise.all([1, 2].map(() => a.locks.acquire('export', { limit: 2 })));
    const controller = new AbortController();
    const aborted = b.locks.acquire('export', { limit: 2, wait: '1h', signal: controller.signal });
    const late = b.locks.acquire('export', { limit: 2, wait: '5s' });

    await cluster.advance('5s');
    controller.abort(new Error('Enough'));

    await expect(aborted).rejects.toThrow('Enough');
    expect(await late).toBeUndefined();
  });

  it.each([0, 1.5, '3', 1001])('refuses %o', async (limit) => {
    const { a } = await setup();

    await expect(a.locks.acquire('export', { limit })).rejects.toThrow(
      /limit must be a whole number/,
    );
  });
});
