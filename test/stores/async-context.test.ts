import { AsyncLocalStorage, createHook } from 'node:async_hooks';
import { describe, expect, it, onTestFinished } from 'vitest';
import { Connection } from '../../lib/stores/shared/connection.js';
import { EstimatedClock } from '../../lib/stores/shared/estimated-clock.js';

const tenant = new AsyncLocalStorage<string>();

describe('what callers share runs in the context of none', () => {
  it('a connection, its timers and its calls, while each caller keeps its own', async () => {
    const seen = new Set();
    const note = () => void seen.add(tenant.getStore());
    const connection = new Connection('The server', () => ({ client: note(), close() {} }));
    onTestFinished(() => connection.close());
    const timers = createHook({ init: (_, type) => type === 'Timeout' && note() }).enable();
    onTestFinished(() => void timers.disable());
    const call = async () => {
      connection.unref();
      await connection.use(async () => note());
      return tenant.getStore();
    };

    const callers = [await tenant.run('acme', call), await tenant.run('globex', call)];

    expect(callers).toEqual(['acme', 'globex']);
    expect([...seen]).toEqual([undefined]);
  });

  it("the polling of a server's clock", async () => {
    const seen = [];
    const clock = new EstimatedClock(async () => seen.push(tenant.getStore()) * 1000, 10_000);

    await tenant.run('acme', () => clock.now());

    expect(new Set(seen)).toEqual(new Set([undefined]));
  });
});
