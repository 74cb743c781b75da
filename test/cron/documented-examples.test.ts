// The cases of the "Task scheduling" chapter of the Nest manual, each under `guardCron`.
import { Cron, CronExpression, Interval, Timeout } from '@nestjs/schedule';
import { CronJob } from 'cron';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { redisStore } from '../../lib/stores/redis/index.js';
import { createCluster } from '../support/app.js';
import { startRedis } from '../support/redis-server.js';
import { decorated, replica } from './support.js';

async function guarded(decorator, handler = vi.fn()) {
  const cluster = createCluster('2027-03-01T08:59:59.500');
  const booted = await replica([decorated([decorator], handler)], { cluster, guardCron: true });
  return { ...booted, cluster, handler };
}

describe("@nestjs/schedule's documented examples", () => {
  it.each([
    ['* * * * * *', '1m', 60],
    ['45 * * * * *', '3m', 3],
    ['0 10 * * * *', '2h', 2],
    ['0 */30 9-17 * * *', '24h', 18],
    ['0 30 11 * * 1-5', '7d', 5],
    [CronExpression.EVERY_30_SECONDS, '2m', 4],
  ])('declare a job at %s', async (expression, duration, runs) => {
    const { cluster, handler } = await guarded(Cron(expression));
    await cluster.advance(duration);
    expect(handler).toHaveBeenCalledTimes(runs);
  });

  it('name a job, give it a zone, and reach it through SchedulerRegistry', async () => {
    const options = { name: 'notifications', timeZone: 'Europe/Paris' };
    const { timers, registry } = await guarded(Cron('* * 0 * * *', options));
    const job = timers.getCronJob('notifications');
    expect(job.nextDates(2).map((date) => date.hour)).toEqual([0, 0]);
    expect(job.lastDate()).toBeNull();
    expect([...timers.getCronJobs().keys()]).toEqual(['notifications']);
    expect(await registry.get('notifications')).toMatchObject({ timezone: 'Europe/Paris' });

    timers.deleteCronJob('notifications');
    expect([timers.doesExist('cron', 'notifications'), job.isActive]).toEqual([false, false]);
  });

  it('run once, some time after the start', async () => {
    const handler = vi.fn();
    const Tasks = decorated([Cron(new Date(Date.now() + 10_000))], handler);
    const cluster = createCluster(new Date().toISOString());
    await replica([Tasks], { cluster, guardCron: true });
    await cluster.advance('1m');
    expect(handler).toHaveBeenCalledOnce();
  });

  it('declare an interval, which stays as it is', async () => {
    const { timers, handler, registry } = await guarded(Interval('notifications', 10));
    await expect.poll(() => handler.mock.calls.length).toBeGreaterThan(1);
    timers.deleteInterval('notifications');
    expect([timers.getIntervals(), await registry.list()]).toEqual([[], []]);
  });

  it('declare a timeout, which stays as it is', async () => {
    const { timers, handler } = await guarded(Timeout('notifications', 10));
    await expect.poll(() => handler.mock.calls.length).toBe(1);
    expect(timers.getTimeouts()).toEqual(['notifications']);
  });

  it('add a job at run time, which stays as it is', async () => {
    const { timers } = await guarded(Cron('0 0 * * *'));
    const onTick = vi.fn();
    const job = new CronJob('* * * * * *', onTick);
    timers.addCronJob('dynamic', job);
    job.start();
    await expect.poll(() => onTick.mock.calls.length).toBeGreaterThan(0);
  });

  it('run once per second among three apps on a real Redis', async () => {
    const redis = await startRedis();
    onTestFinished(() => redis.stop());
    const handler = vi.fn();
    const Tasks = decorated([Cron(CronExpression.EVERY_SECOND)], handler);
    const seconds: number[] = [];
    const wrapRun = ({ scheduledAt }, run) => {
      seconds.push(scheduledAt.getTime());
      return run();
    };
    const join = () => replica([Tasks], { store: redisStore(redis.url), guardCron: true, wrapRun });
    await Promise.all([join(), join(), join()]);
    await expect.poll(() => seconds.length).toBeGreaterThan(3);
    expect(new Set(seconds).size).toBe(seconds.length);
    expect(handler).toHaveBeenCalledTimes(seconds.length);
  });
});
