import { BullModule, getQueueToken, Processor, WorkerHost } from '@nestjs/bullmq';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { SchedulingModule, ShouldBeUnique } from '../../lib/index.js';
import { boot, createCluster } from '../support/app.js';
import { startRedis } from '../support/redis-server.js';
import { bootError, bootTask, nothing } from './helpers.js';

let redis;
beforeAll(async () => void (redis = await startRedis()));
afterAll(() => redis.stop());

const queueModule = (name) => BullModule.registerQueue({ name, connection: redis.connection });

describe('job', () => {
  it('dispatches under the policies of the job, and goes on after a dropped dispatch', async () => {
    @Processor('search')
    @ShouldBeUnique()
    class Search extends WorkerHost {
      async process() {}
    }
    const cluster = createCluster();
    const { app, registry } = await boot(
      (schedule) => schedule.job('search', 'reindex', { productId: 7 }).everyMinute(),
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
    expect(cluster.runs().map(({ status }) => status)).toEqual(Array(3).fill('succeeded'));
    expect(await registry.list()).toMatchObject([{ name: 'search.reindex', kind: 'job' }]);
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
    [['search', 'reindex', nothing], /data of the job must be a value/],
  ])('with %j fails the boot', async (given, says) => {
    const imports = [queueModule('search')];

    const error = await bootError((schedule) => schedule.job(...given), { imports });

    expect(error.message).toMatch(says);
  });
});
