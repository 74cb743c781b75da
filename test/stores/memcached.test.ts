import { afterAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { memcachedStore } from '../../lib/stores/memcached/index.js';
import { startMemcached } from '../support/memcached-server.js';
import { startProxy } from './proxy.js';
import { closedAfterTest, describeContract, describeOutages, MINUTE, valueOf } from './suites.js';

const server = await startMemcached();
afterAll(server.stop);

describeContract('memcachedStore', () => memcachedStore(server.url));
describeOutages('memcached', () => server);

describe('memcachedStore', () => {
  it('explains a server without CAS', async () => {
    const crippled = await startMemcached({ args: ['-C'] });
    onTestFinished(crippled.stop);
    const store = closedAfterTest(memcachedStore(`127.0.0.1:${crippled.port}`));
    await store.write('key', 'old', MINUTE);

    await expect(store.swap('key', 'old', 'new', MINUTE)).rejects.toThrow(/CAS disabled/);
  });
});

describe("memcachedStore after its host's clock was corrected", () => {
  /** Memcached goes on counting from the time at which it started, which is all that `stats` shows. */
  async function startedWrong(errorMs: number, args: string[] = []) {
    const memcached = await startMemcached({ args });
    onTestFinished(memcached.stop);
    const proxy = await startProxy(memcached.port, (reply) =>
      reply.replace(/(?<=STAT time )\d+/, (time) => String(Number(time) + errorMs / 1000)),
    );
    onTestFinished(proxy.stop);
    return () => closedAfterTest(memcachedStore(`127.0.0.1:${proxy.port}`));
  }

  /** How far the store's time lies outside the call that read it. */
  async function errorOf(store) {
    const before = performance.timeOrigin + performance.now();
    const { now } = await store.read([]);
    return Math.max(before - now, now - performance.timeOrigin - performance.now(), 0);
  }

  it.each([-10 * MINUTE, 10 * MINUTE])('tells the true time when %i ms off', async (errorMs) => {
    const store = (await startedWrong(errorMs))();
    await store.write('key', 'held', MINUTE);

    expect(await errorOf(store)).toBeLessThan(2500);
    expect(await valueOf(store, 'key')).toBe('held');
  });

  it('gives the correction to a replica whose own clock is as wrong as that of memcached', async () => {
    const open = await startedWrong(-10 * MINUTE);
    await open().read([]);
    const trueNow = Date.now;
    const wrongClock = vi.spyOn(Date, 'now').mockImplementation(() => trueNow() - 10 * MINUTE);
    onTestFinished(() => wrongClock.mockRestore());

    expect(await errorOf(open())).toBeLessThan(2500);
  });

  it("keeps to memcached's own clock if the server forbids watching its log", async () => {
    const open = await startedWrong(-10 * MINUTE, ['-W']);

    expect(Math.round((await errorOf(open())) / MINUTE)).toBe(10);
  });
});
