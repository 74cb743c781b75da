import { describe, expect, it } from 'vitest';
import { createFleet, on, task } from '../support/fleet.js';

/** Runs the crontab command a second into each of these minutes. */
async function everyMinute(fleet, minutes, tasks, options = {}) {
  const results = [];
  for (const minute of minutes) {
    await fleet.until(`${minute}:01`);
    results.push(...(await fleet.crontab(tasks, options)));
  }
  return results;
}

describe('the crontab command', () => {
  it('starts the nightly run late when cron has skipped its minute', async () => {
    const fleet = createFleet({ at: '01:58:00' });
    await everyMinute(fleet, ['01:58', '01:59', '02:03', '02:04'], on('0 2 * * *'));

    expect([fleet.ran(), fleet.missed()]).toEqual([['02:00:00'], 0]);
  });

  it('keeps to startWithin', async () => {
    const fleet = createFleet({ at: '01:58:00' });
    await everyMinute(
      fleet,
      ['01:59', '02:03'],
      task((t) => t.dailyAt('2:00').startWithin('2m')),
    );

    expect([fleet.ran(), fleet.missed()]).toEqual([[], 1]);
  });

  it('loses no run to a change of schedule', async () => {
    const fleet = createFleet({ at: '02:28:00' });
    await everyMinute(fleet, ['02:28', '02:29'], on('0 3 * * *'));
    await everyMinute(fleet, ['02:30', '02:31'], on('0 2 * * *'));

    expect(fleet.ran()).toEqual(['02:00:00']);
  });

  it('runs a new schedule in the minute of its deploy', async () => {
    const fleet = createFleet({ at: '02:28:00' });
    await everyMinute(fleet, ['02:28', '02:29'], on('10 * * * *'));
    await everyMinute(fleet, ['02:30', '02:31'], on('*/30 * * * *'));

    expect(fleet.ran()).toEqual(['02:30:00']);
  });

  it('goes back to the old schedule in the minute after a rollback', async () => {
    const fleet = createFleet({ at: '02:28:00' });
    await everyMinute(fleet, ['02:28'], on('* * * * *'));
    await everyMinute(fleet, ['02:29'], on('0 0 1 1 *'));
    await everyMinute(fleet, ['02:30', '02:31'], on('* * * * *'));

    expect(fleet.ran()).toEqual(['02:28:00', '02:30:00', '02:31:00']);
  });

  it('runs a task with jitter once, in a later minute if need be', async () => {
    const fleet = createFleet({ at: '01:59:00' });
    const minutes = ['01:59', '02:00', '02:01', '02:02', '02:03', '02:04', '02:05'];
    await everyMinute(
      fleet,
      minutes,
      task((t) => t.hourly().jitter('5m')),
    );

    expect([fleet.ran(), fleet.missed()]).toEqual([['02:00:00'], 0]);
  });

  it('runs an onEveryServer() task once a minute, under one history', async () => {
    const fleet = createFleet({ at: '12:00:00' });
    const { registry } = await fleet.join();
    await everyMinute(
      fleet,
      ['12:00', '12:01'],
      task((t) => t.everyMinute().onEveryServer()),
    );

    expect(await registry.history('task')).toHaveLength(2);
    expect(await registry.replicas()).toMatchObject([{ isSelf: true }, { role: 'crontab' }]);
  });

  it('leaves the runs of production alone', async () => {
    const fleet = createFleet({ at: '12:00:00' });
    const tasks = on('* * * * *');
    await everyMinute(fleet, ['12:00'], tasks, { environment: 'production' });

    expect(await everyMinute(fleet, ['12:01'], tasks, { environment: 'staging' })).toEqual([
      'environment',
    ]);
    expect(await fleet.crontab(tasks, { environment: 'production' })).toEqual(['succeeded']);
  });

  it('is seen and paused by an API process between its starts', async () => {
    const fleet = createFleet({ at: '12:00:00' });
    const { registry } = await fleet.join();
    await everyMinute(fleet, ['12:00'], on('* * * * *'));
    await fleet.advance('30s');
    await registry.pause('task');

    expect(await everyMinute(fleet, ['12:01'], on('* * * * *'))).toEqual(['paused']);
    expect(await fleet.outcomeOf(registry.run('task'))).toMatchObject({ reason: 'no-replica' });
  });

  it('agrees on one schedule with a replica in another zone', async () => {
    const fleet = createFleet({ at: '01:57:00' });
    await fleet.join(on('0 2 * * *'), { timezone: 'Etc/GMT+1' });
    await everyMinute(fleet, ['01:58', '01:59', '02:00', '02:01'], on('0 2 * * *'));
    for (let minute = 2; minute < 60; minute += 2) {
      await everyMinute(fleet, [`02:${String(minute).padStart(2, '0')}`], on('0 2 * * *'));
    }
    await fleet.until('03:00:30');

    expect(fleet.ran()).toEqual(['02:00:00']);
  });
});
