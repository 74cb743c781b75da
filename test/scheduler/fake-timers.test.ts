import { setTimeout as pause } from 'node:timers/promises';
import { Cron } from '@nestjs/schedule';
import { Redis } from 'ioredis';
import { afterAll, afterEach, beforeAll, describe, expect, it, vi } from 'vitest';
import { redisStore } from '../../lib/stores/redis/index.js';
import { decorated, replica } from '../cron/support.js';
import { defining } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { startRedis } from '../support/redis-server.js';
import { nothing } from '../tasks/helpers.js';

let redis, admin;
beforeAll(async () => {
  redis = await startRedis();
  admin = new Redis(redis.url);
});
afterAll(() => (admin.disconnect(), redis.stop()));
afterEach(() => void vi.useRealTimers());

const providers = (handler = nothing) => [
  decorated([Cron('* * * * *', { name: 'cron' })], handler),
  defining((schedule) => schedule.call('task', handler).everyMinute()),
];
const onRedis = () => replica(providers(), { store: redisStore(redis.url), guardCron: true });

describe('under fake timers', () => {
  it.each([0, 200])('an app on Redis closes after %i ms, and hangs up', async (openForMs) => {
    vi.useFakeTimers();
    const { app } = await onRedis();
    if (openForMs > 0) await pause(openForMs);

    await app.close();

    vi.useRealTimers();
    await eventually(async () =>
      expect(await admin.info('clients')).toMatch(/connected_clients:1\r/),
    );
  });

  it('an app on a Redis that does not answer closes, with a run still waiting', async () => {
    vi.useFakeTimers();
    const { app, registry } = await onRedis();
    redis.signal('SIGSTOP');
    try {
      const result = registry.run('task');

      await app.close();

      expect(await result).toMatchObject({ status: 'skipped' });
    } finally {
      redis.signal('SIGCONT');
    }
  });

  it('tasks on the memory store follow the fake time', async () => {
    vi.useFakeTimers({ now: new Date('2027-03-01T11:59:30Z') });
    const handler = vi.fn();
    const { app } = await replica(providers(handler), { guardCron: true });

    await vi.advanceTimersByTimeAsync(31_000);
    await app.close();

    expect(handler).toHaveBeenCalledTimes(2);
  });
});
