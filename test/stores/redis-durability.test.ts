import { Redis } from 'ioredis';
import { afterAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { memoryStore, StoredSchedules } from '../../lib/index.js';
import { redisStore } from '../../lib/stores/redis/index.js';
import { boot } from '../support/app.js';
import { startRedis } from '../support/redis-server.js';
import { startProxy } from './proxy.js';

const redis = await startRedis();
const admin = new Redis(redis.connection);
afterAll(() => {
  admin.disconnect();
  return redis.stop();
});

describe("a service's own eviction policy", () => {
  it.each([
    ['optimistic-volatile', '1gb'],
    ['eviction', '1gb'],
    ['eviction', '0'],
  ])('is refused for stored schedules: %s, with a limit of %s', async (policy, limit) => {
    await admin.config('SET', 'maxmemory', limit, 'maxmemory-policy', 'noeviction');
    const proxy = await startProxy(redis.port, (reply) =>
      reply.replace(
        /^\$(\d+)(\r\n[^]*maxmemory_policy:)noeviction/,
        (_, length, start) =>
          `$${Number(length) - 'noeviction'.length + policy.length}${start}${policy}`,
      ),
    );
    const store = redisStore({ port: proxy.port, host: '127.0.0.1', enableReadyCheck: false });
    onTestFinished(() => store.close().finally(proxy.stop));

    await expect(store.index.checkDurable()).rejects.toMatchObject({
      code: 'STORE_UNSUPPORTED',
      message: expect.stringContaining(`"${policy}"`),
    });
  });
});

describe('the log at boot', () => {
  it('says that a Redis evicts and has no append-only file', async () => {
    await admin.config('SET', 'maxmemory', '1gb', 'maxmemory-policy', 'volatile-lru');
    const { logs } = await boot([], { store: redisStore(redis.url), namespace: 'shop' });

    await vi.waitFor(
      () => expect(logs.join()).toMatch(/can lose locks.*"volatile-lru".*appendonly is off/),
      20_000,
    );
  });

  it('has no risk to tell of a Redis that keeps its data', async () => {
    await admin.config('SET', 'maxmemory-policy', 'noeviction', 'appendonly', 'yes');
    const store = redisStore(redis.url);
    onTestFinished(() => store.close());

    expect(await store.dataRisks()).toEqual([]);
  });

  it('has the risks in the boot line, or in a later one if the store is slow', async () => {
    const risky = (answer) => Object.assign(memoryStore(), { dataRisks: () => answer });
    const prompt = await boot([], { store: risky(Promise.resolve(['at night'])) });
    expect(prompt.logs.at(-1)).toMatch(/0 tasks .* can lose .* at night$/);

    let answer;
    const { logs } = await boot([], { store: risky(new Promise((resolve) => (answer = resolve))) });
    answer(['at night']);

    await vi.waitFor(() =>
      expect(logs.at(-1)).toMatch(/^log: The memory store can lose .* at night$/),
    );
  });
});

it('logs an outage of the keys and the index once, and its end once', async () => {
  const store = memoryStore();
  const { app, locks, logs } = await boot([], { store });
  const useBoth = () =>
    Promise.allSettled([app.get(StoredSchedules).get('remind', 'a'), locks.run('a', () => {})]);
  const calls = [store, store.index].flatMap((part) => [
    vi.spyOn(part, 'read').mockRejectedValue(new Error('It is down.')),
    vi.spyOn(part, 'swap').mockRejectedValue(new Error('It is down.')),
  ]);

  expect(await useBoth()).toMatchObject([{ status: 'rejected' }, { status: 'rejected' }]);
  for (const call of calls) call.mockRestore();
  await useBoth();

  expect(logs.filter((line) => /unavailable|answers/.test(line))).toEqual([
    expect.stringContaining('store is unavailable'),
    expect.stringContaining('answers again'),
  ]);
});
