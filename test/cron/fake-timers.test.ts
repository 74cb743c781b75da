import { Cron, Interval, ScheduleModule } from '@nestjs/schedule';
import { Test } from '@nestjs/testing';
import { afterAll, afterEach, beforeAll, describe, expect, it, vi } from 'vitest';
import { memoryStore, ScheduleRegistry, SchedulingModule } from '../../lib/index.js';
import { redisStore } from '../../lib/stores/redis/index.js';
import { createCluster, START } from '../support/app.js';
import { startRedis } from '../support/redis-server.js';

let redis;
beforeAll(async () => void (redis = await startRedis()));
afterAll(() => redis.stop());
afterEach(() => void vi.useRealTimers());

function createApp(store) {
  const [build, refresh] = [vi.fn(), vi.fn()];
  class Reports {
    @Cron('* * * * *')
    build() {
      build();
    }

    @Interval(60_000)
    refresh() {
      refresh();
    }
  }
  const builder = Test.createTestingModule({
    imports: [ScheduleModule.forRoot(), SchedulingModule.forRoot({ store, guardCron: true })],
    providers: [Reports],
  });
  return { builder, build, refresh };
}

describe('the tests of an app that adopts guardCron', () => {
  it('drive a @Cron with async fake timers on the memory store', async () => {
    vi.useFakeTimers({ now: new Date(START) });
    const { builder, build } = createApp(memoryStore());
    const app = await (await builder.compile()).init();

    await vi.advanceTimersByTimeAsync(180_000);
    await app.close();

    expect(build).toHaveBeenCalledTimes(3);
  });

  it('see no run straight after a synchronous advance', async () => {
    vi.useFakeTimers({ now: new Date(START) });
    const { builder, build, refresh } = createApp(memoryStore());
    const app = await (await builder.compile()).init();

    vi.advanceTimersByTime(180_000);

    expect([build.mock.calls.length, refresh.mock.calls.length]).toEqual([0, 3]);
    await app.close();
  });

  it('run a method by name, and close, under fake timers on Redis', async () => {
    vi.useFakeTimers({ now: new Date(START) });
    const { builder, build } = createApp(redisStore(redis.url));
    const app = await (await builder.compile()).init();

    const result = await app.get(ScheduleRegistry).run('Reports.build');
    await app.close();

    expect(result).toEqual({ status: 'succeeded' });
    expect(build).toHaveBeenCalled();
  });

  it('close at once under fake timers on Redis', async () => {
    vi.useFakeTimers({ now: new Date(START) });
    const app = await (await createApp(redisStore(redis.url)).builder.compile()).init();

    await expect(app.close()).resolves.toBeUndefined();
  });

  it('drive a @Cron, but not an @Interval, with TestCluster whatever the store', async () => {
    const { builder, build, refresh } = createApp(redisStore(redis.url));
    const cluster = createCluster();
    await cluster.boot(builder);

    await cluster.advance('3m');

    expect([build.mock.calls.length, refresh.mock.calls.length]).toEqual([3, 0]);
  });
});
