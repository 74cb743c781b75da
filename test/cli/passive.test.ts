import { setTimeout as pause } from 'node:timers/promises';
import { BullModule, getQueueToken, OnWorkerEvent, Processor, WorkerHost } from '@nestjs/bullmq';
import { Inject } from '@nestjs/common';
import { Cron, Interval, ScheduleModule, SchedulerRegistry, Timeout } from '@nestjs/schedule';
import { CronJob } from 'cron';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, it, vi } from 'vitest';
import { PASSIVE_VARIABLE } from '../../lib/support/passive.js';
import { boot, createCluster } from '../support/app.js';
import { startRedis } from '../support/redis-server.js';

describe('a passive process', () => {
  let redis;
  beforeAll(async () => void (redis = await startRedis()));
  afterAll(() => redis.stop());
  beforeEach(() => void vi.stubEnv(PASSIVE_VARIABLE, '1'));
  afterEach(() => void vi.unstubAllEnvs());

  it('starts no scheduler, but runs a task by hand', async () => {
    const cluster = createCluster();
    const { registry } = await boot((s) => s.call('tick', () => {}).everySecond(), { cluster });
    await cluster.advance('5s');
    expect(cluster.runs()).toEqual([]);
    expect(await registry.run('tick')).toEqual({ status: 'succeeded' });
  });

  it('dispatches jobs and fetches none, which an ordinary process then does', async () => {
    const handled: string[] = [];
    @Processor('mail')
    class Mail extends WorkerHost {
      async process() {
        handled.push('mail');
      }
      @OnWorkerEvent('completed')
      onCompleted() {}
      async onApplicationBootstrap() {
        this.worker.concurrency = 2;
        await this.worker.resume();
      }
    }
    const imports = () => [
      BullModule.registerQueue(
        { name: 'mail' },
        { name: 'inline', processors: [async () => void handled.push('inline')] },
      ),
      BullModule.forRoot({ connection: redis.connection }),
    ];
    const { app } = await boot([Mail], { imports: imports() });
    const queues = ['mail', 'inline'].map((name) => app.get(getQueueToken(name)));
    for (const queue of queues) await queue.add('job', {});
    await pause(500);

    expect(app.get(Mail).worker.isRunning()).toBe(false);
    expect(await Promise.all(queues.map((queue) => queue.getWaitingCount()))).toEqual([1, 1]);
    await app.close();

    vi.unstubAllEnvs();
    await boot([Mail], { imports: imports() });
    await expect.poll(() => handled.toSorted(), { timeout: 20_000 }).toEqual(['inline', 'mail']);
  });

  it('registers the timers of @nestjs/schedule and fires none', async () => {
    const fired = vi.fn();
    class Timers {
      constructor(@Inject(SchedulerRegistry) readonly timers) {}
      @Cron('* * * * * *', { name: 'cron' })
      cron() {
        fired('cron');
      }
      @Interval('interval', 5)
      interval() {
        fired('interval');
      }
      @Timeout('timeout', 5)
      timeout() {
        fired('timeout');
      }
      onModuleInit() {
        const job = new CronJob('* * * * * *', () => fired('dynamic'));
        this.timers.addCronJob('dynamic', job);
        job.start();
      }
      onApplicationBootstrap() {
        this.timers.getCronJob('cron').start();
      }
    }
    const { app } = await boot([Timers], { imports: [ScheduleModule.forRoot()] });
    const timers = app.get(SchedulerRegistry);
    await new Promise((resolve) => timers.addTimeout('own', setTimeout(resolve, 1200)));

    expect(fired).not.toHaveBeenCalled();
    expect(timers.getIntervals()).toEqual(['interval']);
  });
});
