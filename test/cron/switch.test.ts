import { Cron } from '@nestjs/schedule';
import { describe, expect, it, vi } from 'vitest';
import { createCluster, times } from '../support/app.js';
import { decorated, replica } from './support.js';

async function setup(options = {}, handler = vi.fn()) {
  const cluster = createCluster();
  const Tasks = decorated([Cron('* * * * *', { name: 'sync', ...options })], handler);
  const join = async () => {
    const booted = await replica([Tasks], { cluster, guardCron: true });
    return { ...booted, job: booted.timers.getCronJob('sync') };
  };
  return { cluster, handler, join, ...(await join()) };
}

describe('the CronJob of a guarded @Cron', () => {
  it('stops and starts it, with no backlog, history or alert for the time between', async () => {
    const { cluster, job, registry, heard } = await setup();
    const overdue = heard('TaskOverdue');
    await cluster.advance('1m');
    job.stop();
    await cluster.advance('1h');
    expect(job.isActive).toBe(false);
    expect(await registry.get('sync')).toMatchObject({ nextRunAt: null, overdueSince: null });
    expect(await registry.runDue()).toEqual([]);

    job.start();
    expect(job.isActive).toBe(true);
    expect(await registry.get('sync')).toMatchObject({ overdueSince: null });
    await cluster.advance('1m');
    expect(times(await registry.history('sync'))).toEqual(['13:01:00', '12:00:00']);
    expect([...overdue, ...cluster.missed(), ...cluster.skips()]).toEqual([]);
    expect(job.lastDate()).toEqual(new Date('2027-03-01T13:01:00Z'));
  });

  it('raises no alert for a failure from before it was stopped', async () => {
    const { cluster, job, heard } = await setup({}, vi.fn().mockRejectedValue(new Error('no')));
    const overdue = heard('TaskOverdue');
    await cluster.advance('1m');
    job.stop();
    await cluster.advance('1h');
    expect(cluster.runs()).toHaveLength(1);
    expect(overdue).toEqual([]);
  });

  it('leaves every occurrence to the other replicas while it is stopped', async () => {
    const { cluster, job, join, registry } = await setup();
    const other = await join();
    job.stop();
    await cluster.advance('3m');
    expect((await registry.history('sync')).map(({ status }) => status)).toEqual(
      Array(3).fill('succeeded'),
    );
    expect([job.lastDate(), other.job.lastDate()]).toEqual([null, expect.any(Date)]);
  });

  it('starts it when it was disabled', async () => {
    const { cluster, job } = await setup({ disabled: true });
    await cluster.advance('2m');
    job.start();
    await cluster.advance('1m');
    expect(times(cluster.runs())).toEqual(['12:02:00']);
  });

  it('waits for initialDelay, unless the job is deleted meanwhile', async () => {
    const { cluster, join, timers } = await setup({ initialDelay: 100_000 });
    timers.deleteCronJob('sync');
    await cluster.advance('3m');
    await join();
    await cluster.advance('3m');
    expect(times(cluster.runs())).toEqual(['12:05:00']);
  });

  it('takes a new time, started or stopped', async () => {
    const { cluster, job, registry } = await setup();
    await cluster.advance('1m');
    // @nestjs/schedule has its own copy of `cron`, which takes only its own class.
    const CronTime = job.cronTime.constructor;
    job.setTime(new CronTime('10 13 * * *', 'Europe/Berlin'));
    await cluster.advance('15m');
    expect(times(cluster.runs())).toEqual(['12:00:00', '12:10:00']);
    expect(await registry.get('sync')).toMatchObject({ timezone: 'Europe/Berlin' });
    expect(job.nextDate().minute).toBe(10);

    job.stop();
    job.setTime(new CronTime('* * * * *'));
    await cluster.advance('5m');
    expect(cluster.runs()).toHaveLength(2);
    expect(cluster.missed()).toEqual([]);
  });

  it('fires by hand under the lock, with added callbacks', async () => {
    const { cluster, job, handler } = await setup();
    const callback = vi.fn();
    handler.mockImplementation(() => cluster.clock.sleep('5s'));
    job.addCallback(callback);
    await job.fireOnTick();
    await job.fireOnTick();
    await cluster.advance('1s');
    expect(job.isCallbackRunning).toBe(true);
    await cluster.advance('5s');
    expect([handler.mock.calls.length, callback.mock.calls.length]).toEqual([1, 1]);
    expect(cluster.skips()).toMatchObject([{ reason: 'overlap' }]);
  });

  it('has stop() wait for the run under waitForCompletion', async () => {
    const { cluster, job, handler } = await setup({ waitForCompletion: true });
    const stopped = vi.fn();
    handler.mockImplementation(() => cluster.clock.sleep('5s'));
    await cluster.advance('31s');
    void job.stop().then(stopped);
    await cluster.advance('1s');
    expect(stopped).not.toHaveBeenCalled();
    await cluster.advance('5s');
    expect(stopped).toHaveBeenCalled();
  });
});
