import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { memoryStore } from '../../lib/index.js';
import { boot } from '../support/app.js';

const LEASE = '100ms';

function blockFor(ms) {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

describe('a blocked event loop on the memory store', () => {
  it('keeps a lock from its waiter, and the boot line has nothing to warn of', async () => {
    const { locks, logs } = await boot([], { store: memoryStore(), lease: LEASE });
    const lock = await locks.acquire('report');

    blockFor(250);

    expect(await locks.acquire('report', { wait: '150ms' })).toBeUndefined();
    expect(lock.signal.aborted).toBe(false);
    expect(logs.join()).not.toMatch(/blocked|Lost/);
  });

  it("keeps a run's lock, also from another app on that store", async () => {
    const options = { store: memoryStore(), lease: LEASE };
    const other = await boot((s) => s.call('render', () => {}).yearly(), options);
    let beside;
    const render = async ({ signal }) => {
      blockFor(250);
      beside = await other.registry.run('render');
      // Long enough for a renewal, which must not find the lock gone.
      await sleep(60);
      signal.throwIfAborted();
    };
    const { registry, errors } = await boot((s) => s.call('render', render).yearly(), options);

    expect(await registry.run('render')).toEqual({ status: 'succeeded' });
    expect(beside).toMatchObject({ status: 'skipped', reason: 'overlap' });
    expect([...errors, ...other.errors]).toEqual([]);
  });

  it('loses a lock after maxStall', async () => {
    const { locks } = await boot([], { store: memoryStore(), lease: LEASE, maxStall: '50ms' });
    const lock = await locks.acquire('report');

    blockFor(250);

    expect(lock.signal.aborted).toBe(true);
  });
});
