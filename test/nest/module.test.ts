import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { BullModule } from '@nestjs/bullmq';
import { Module } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { afterAll, afterEach, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { memoryStore, SCHEDULING_STORE, SchedulingModule } from '../../lib/index.js';
import { redisStore } from '../../lib/stores/redis/index.js';
import { boot, createCluster } from '../support/app.js';
import { startRedis } from '../support/redis-server.js';

const everyMinute = (schedule) => schedule.call('tick', () => {}).everyMinute();
let redis;

beforeAll(async () => (redis = await startRedis()));
afterAll(() => redis.stop());
afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  vi.useRealTimers();
});

describe('choosing the store', () => {
  const bull = (options) => [BullModule.forRoot({ connection: redis.connection, ...options })];

  it('is memory by default, and one line says so', async () => {
    const { logs } = await boot(everyMinute);

    expect(logs).toContainEqual(
      expect.stringContaining(
        'log: 1 task on the memory store, namespace "nestjs-scheduling", zone UTC',
      ),
    );
  });

  it("is BullMQ's Redis where there is one, under its prefix", async () => {
    const first = await boot([], { imports: bull({ prefix: 'staging' }) });
    const second = await boot([], { imports: bull({ prefix: 'staging' }) });
    const other = await boot([], { imports: bull() });

    await first.locks.acquire('key');

    expect(first.logs.join()).toContain('redis store, namespace "nestjs-scheduling+staging"');
    expect(await second.locks.acquire('key')).toBeUndefined();
    expect(await other.locks.acquire('key')).toBeDefined();
  });

  it('is the explicit store before all else', async () => {
    const store = memoryStore();
    vi.stubEnv('NODE_ENV', 'production');

    const { app } = await boot([], { store, imports: bull() });

    expect(app.get(SCHEDULING_STORE)).toBe(store);
  });

  it('must be chosen in production', async () => {
    vi.stubEnv('NODE_ENV', 'production');

    await expect(boot([])).rejects.toThrow(/redisStore.*memoryStore/);
  });

  it('needs a namespace if it is shared and no package has a name', async () => {
    const directory = await mkdtemp(join(tmpdir(), 'nameless-'));
    onTestFinished(() => rm(directory, { recursive: true }));
    vi.spyOn(process, 'cwd').mockReturnValue(directory);
    vi.spyOn(process, 'argv', 'get').mockReturnValue(['node', join(directory, 'main.js')]);

    await expect(boot([], { store: redisStore(redis.url) })).rejects.toThrow('"namespace"');
    await expect(boot([])).resolves.toBeDefined();
  });

  it('can be a provider of the app, through forRootAsync', async () => {
    const store = memoryStore();
    @Module({ providers: [{ provide: 'mine', useValue: store }], exports: ['mine'] })
    class StoreModule {}
    const scheduling = SchedulingModule.forRootAsync({
      imports: [StoreModule],
      inject: ['mine'],
      useFactory: async (mine) => ({ store: mine }),
    });

    const app = await Test.createTestingModule({ imports: [scheduling] }).compile();

    expect(app.get(SCHEDULING_STORE)).toBe(store);
  });
});

describe('a second forRoot()', () => {
  it('does not double runs', async () => {
    @Module({ imports: [SchedulingModule.forRoot()] })
    class Feature {}
    const cluster = createCluster();
    await boot((schedule) => everyMinute(schedule).onEveryServer(), {
      cluster,
      imports: [Feature],
    });

    await cluster.advance('1m');

    expect(cluster.runs()).toHaveLength(1);
  });

  it('fails the boot if its options differ', async () => {
    const imports = [SchedulingModule.forRoot({ namespace: 'other' })];

    await expect(boot([], { imports })).rejects.toThrow('more than once');
  });
});

describe('enabled: false', () => {
  it('boots and lists tasks while Redis is down, and runs them once it is up', async () => {
    await redis.kill();

    const { registry } = await boot(everyMinute, {
      enabled: 'False',
      store: redisStore(redis.url),
    });
    expect(await registry.list()).toMatchObject([{ name: 'tick', storeError: expect.any(String) }]);

    await redis.restart();
    await expect.poll(() => registry.run('tick')).toEqual({ status: 'succeeded' });
  });
});

describe("a test runner's own fake timers", () => {
  it.each([
    ['everything', undefined],
    ['only dates and timeouts', ['Date', 'setTimeout', 'clearTimeout']],
  ])('drive the schedule when they fake %s', async (_, toFake) => {
    vi.useFakeTimers({ now: new Date('2027-03-01T11:59:30Z'), ...(toFake && { toFake }) });
    const { heard, app } = await boot((s) => s.call('far', () => {}).monthlyOn(1, '11:00'));
    const runs = heard('TaskSucceeded');

    await vi.advanceTimersByTimeAsync(32 * 86_400_000);

    expect(runs).toMatchObject([{ scheduledAt: new Date('2027-04-01T11:00:00Z') }]);
    await app.close();
  });
});
