import { BullModule, getQueueToken, Processor, WorkerHost } from '@nestjs/bullmq';
import { afterAll, beforeAll, describe, expect, it, vi } from 'vitest';
import { DebounceFor, scheduledAtOf, SchedulingModule, ShouldBeUnique } from '../../lib/index.js';
import { boot, createCluster, times } from '../support/app.js';
import { startRedis } from '../support/redis-server.js';
import { bootError, bootTask } from './helpers.js';

let redis;
beforeAll(async () => void (redis = await startRedis()));
afterAll(() => redis.stop());

const queueModule = (name) => BullModule.registerQueue({ name, connection: redis.connection });

describe('job', () => {
  it('dispatches under the policies of the job, and counts a dropped dispatch as skipped', async () => {
    @Processor('search')
    @ShouldBeUnique()
    class Search extends WorkerHost {
      async process() {}
    }
    const cluster = createCluster();
    const [after, onSuccess] = [vi.fn(), vi.fn()];
    const { app, registry, errors } = await boot(
      (schedule) =>
        schedule
          .job('search', 'reindex', { productId: 7 })
          .everyMinute()
          .after(after)
          .onSuccess(onSuccess),
      { cluster, imports: [queueModule('search'), SchedulingModule.forFeature([Search])] },
    );
    const queue = app.get(getQueueToken('search'));

    await cluster.advance('2m');
    const [first, ...duplicates] = await queue.getWaiting();
    await first.remove();
    await cluster.advance('1m');

    expect(first).toMatchObject({ name: 'reindex', data: { productId: 7 } });
    expect(duplicates).toEqual([]);
    expect(await queue.getWaitingCount()).toBe(1);
    expect(cluster.runs().map(({ status }) => status)).toEqual(['succeeded', 'succeeded']);
    expect(cluster.skips()).toMatchObject([{ reason: 'job-dropped' }]);
    expect(await registry.history('search.reindex')).toMatchObject([
      { status: 'succeeded' },
      {
        status: 'skipped',
        reason: 'job-dropped',
        count: 1,
        scheduledAt: '2027-03-01T12:01:00.000Z',
      },
      { status: 'succeeded' },
    ]);
    expect(after.mock.calls.map(([, { status }]) => status)).toEqual([
      'succeeded',
      'skipped',
      'succeeded',
    ]);
    expect(onSuccess).toHaveBeenCalledTimes(2);
    expect(await registry.run('search.reindex')).toEqual({
      status: 'skipped',
      reason: 'job-dropped',
    });
    expect(errors).toEqual([]);
    expect(await registry.list()).toMatchObject([{ name: 'search.reindex', kind: 'job' }]);
  });

  it.each([
    ['unique', ShouldBeUnique()],
    ['debounced', DebounceFor('1h')],
  ])('gives each owed occurrence a %s job of its own', async (name, policy) => {
    @Processor(name)
    @policy
    class Billing extends WorkerHost {
      async process() {}
    }
    const cluster = createCluster();
    const start = () =>
      boot((schedule) => schedule.job(name, 'bill').everyMinute().catchUp('all'), {
        cluster,
        imports: [queueModule(name), SchedulingModule.forFeature([Billing])],
      });
    await (await start()).app.close();
    await cluster.advance('3m');

    const { app, registry } = await start();
    await cluster.advance('1s');

    const jobs = await app.get(getQueueToken(name)).getJobs();
    const occurrences = jobs.map((job) => ({ scheduledAt: scheduledAtOf(job) }));
    expect(times(occurrences).sort()).toEqual(['12:00:00', '12:01:00', '12:02:00']);
    expect(await registry.history(`${name}.bill`)).toMatchObject(
      Array(3).fill({ status: 'succeeded' }),
    );
  });

  it('asks a function for the data of each job', async () => {
    const cluster = createCluster();
    const { app } = await boot(
      (schedule) =>
        schedule
          .job('reports', 'daily', async ({ scheduledAt }) => ({ scheduledAt }))
          .everyMinute(),
      { cluster, imports: [queueModule('reports')] },
    );
    const queue = app.get(getQueueToken('reports'));

    await cluster.advance('2m');

    expect(times((await queue.getJobs()).map(({ data }) => data)).sort()).toEqual([
      '12:00:00',
      '12:01:00',
    ]);
    expect(scheduledAtOf(await queue.add('daily', {}))).toBeUndefined();
    expect(() => scheduledAtOf(undefined)).toThrow(/must be a BullMQ job/);
  });

  it('dispatches nothing if the lease is lost while the data is worked out', async () => {
    const cluster = createCluster();
    const { app, run } = await bootTask(
      (schedule) => schedule.job('late', 'bill', () => cluster.clock.stall('1h')),
      {
        cluster,
        imports: [queueModule('late')],
      },
    );

    expect((await run()).error.code).toBe('LOCK_LOST');
    expect(await app.get(getQueueToken('late')).getJobs()).toEqual([]);
  });

  it('fails a dispatch that Redis leaves unanswered, and piles no more on top', async () => {
    const cluster = createCluster();
    const { app, run } = await bootTask((schedule) => schedule.job('mail', 'digest'), {
      cluster,
      imports: [queueModule('mail')],
    });
    await app.get(getQueueToken('mail')).waitUntilReady();
    redis.signal('SIGSTOP');
    try {
      const result = run();
      await cluster.advance('30s', { awaitRuns: false });

      expect((await result).error.code).toBe('TASK_TIMEOUT');
      expect((await run()).status).toBe('skipped');
    } finally {
      redis.signal('SIGCONT');
    }
  });

  it.each([
    [['serch', 'reindex'], /no queue named "serch". Did you mean "search"\?/],
    [['search'], /name of the job must be some text/],
  ])('with %j fails the boot', async (given, says) => {
    const imports = [queueModule('search')];

    const error = await bootError((schedule) => schedule.job(...given), { imports });

    expect(error.message).toMatch(says);
  });
});
