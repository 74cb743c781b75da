import { describe, expect, it, vi } from 'vitest';
import { boot, createCluster } from '../support/app.js';
import { unreliableStore } from '../support/unreliable-store.js';

async function twoReplicas() {
  const cluster = createCluster();
  const stores = unreliableStore(cluster.clock);
  const link = stores.link();
  const a = (await boot([], { cluster, store: link })).locks;
  const b = (await boot([], { cluster, store: stores.link() })).locks;
  return { cluster, link, a, b };
}

describe('the options of a lock', () => {
  it('lease says how long it outlives a holder that cannot renew it', async () => {
    const { cluster, link, a, b } = await twoReplicas();
    const lock = await a.acquire('stock', { lease: '3s' });
    vi.spyOn(link, 'swap').mockRejectedValue(new Error('down'));

    await cluster.advance('2s');
    expect(await b.acquire('stock')).toBeUndefined();
    await cluster.advance('1s');

    expect(lock.signal.aborted).toBe(true);
    expect(await b.acquire('stock')).toBeDefined();
  });

  it('signal ends a wait with its reason, and leaves a granted lock alone', async () => {
    const { cluster, a, b } = await twoReplicas();
    const controller = new AbortController();
    const { signal } = controller;
    const lock = await a.acquire('stock', { signal });
    const waiting = b.run('stock', () => 'ran', { wait: '1h', signal }).catch((error) => error);
    await cluster.advance('1s');

    controller.abort(new Error('cancelled'));

    expect(await waiting).toBe(signal.reason);
    expect(lock.signal.aborted).toBe(false);
    await expect(b.acquire('free', { signal })).rejects.toBe(signal.reason);
    expect(await a.acquire('free')).toBeDefined();
  });

  it.each([{ lease: '50ms' }, { lease: 30 }, { signal: new AbortController() }])(
    'refuses %o',
    async (options) => {
      const { a } = await twoReplicas();

      await expect(a.acquire('stock', options)).rejects.toThrow(Object.keys(options)[0]);
    },
  );
});

it('releases a lock at the end of an await using block', async () => {
  const { a, b } = await twoReplicas();
  {
    await using lock = await a.acquire('stock');
    expect(lock).toBeDefined();
    expect(await b.acquire('stock')).toBeUndefined();
  }

  expect(await b.acquire('stock')).toBeDefined();
});
