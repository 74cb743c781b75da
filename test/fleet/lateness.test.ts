import { describe, expect, it } from 'vitest';
import { createFleet, on, task } from '../support/fleet.js';

const ways = {
  async 'an outage'(fleet, tasks, end) {
    await fleet.joinMany(2, tasks);
    fleet.setForAll({ isDown: true });
    fleet.skipTo(end);
    await fleet.advance('1s');
    fleet.setForAll({ isDown: false });
  },
  async 'a restart'(fleet, tasks, end) {
    await (await fleet.join(tasks)).close();
    fleet.skipTo(end);
    await fleet.joinMany(2, tasks);
  },
};

describe.each(Object.entries(ways))('after %s, the run of 02:00', (_way, interrupt) => {
  it.each([
    ['a daily task', (t) => t.dailyAt('2:00'), '02:59:50', '03:00:01'],
    ['an hourly task', (t) => t.hourly(), '02:29:50', '02:30:01'],
    ['a task with jitter', (t) => t.hourly().jitter('1s'), '02:29:50', '02:30:02'],
    ['a task every 90 seconds', (t) => t.every('90s'), '02:00:55', '02:01:01'],
    ['a task with a window', (t) => t.hourly().between('1:00', '2:10'), '02:09:50', '02:11:01'],
    ['the end of a window', (t) => t.hourly().between('1:00', '2:00'), '02:00:55', '02:01:01'],
    ['a long startWithin', (t) => t.dailyAt('2:00').startWithin('6h'), '07:59:50', '08:00:01'],
    ['a short startWithin', (t) => t.dailyAt('2:00').startWithin('10s'), '02:00:05', '02:00:11'],
    ['overlapping runs', (t) => t.hourly().allowOverlapping(), '02:29:50', '02:30:01'],
  ])('starts in time, and is missed later, for %s', async (_task, configure, inTime, tooLate) => {
    for (const [end, ran, missed] of [
      [inTime, ['02:00:00'], 0],
      [tooLate, [], 1],
    ]) {
      const fleet = createFleet({ at: '01:59:50' });
      await interrupt(fleet, task(configure), end);
      await fleet.advance('9s');

      expect({ end, ran: fleet.ran(), missed: fleet.missed() }).toEqual({ end, ran, missed });
    }
  });
});

describe('a late start', () => {
  it.each(['isDown', 'isSilent'])(
    'keeps the nightly run through two minutes of %s',
    async (fault) => {
      const fleet = createFleet({ at: '01:59:00' });
      await fleet.joinMany(5, (schedule) => {
        schedule.call('once', () => {}).dailyAt('2:00');
        schedule
          .call('everywhere', () => {})
          .dailyAt('2:00')
          .onEveryServer();
      });
      fleet.setForAll({ [fault]: true });
      await fleet.until('02:01:00');
      fleet.setForAll({ [fault]: false });
      await fleet.advance('15s');

      expect(fleet.ran('once')).toEqual(['02:00:00']);
      expect(fleet.ran('everywhere')).toHaveLength(5);
      expect(fleet.missed()).toBe(0);
    },
  );

  it('is only for the latest occurrence, whatever startWithin says', async () => {
    const fleet = createFleet({ at: '01:59:50' });
    await ways['a restart'](
      fleet,
      task((t) => t.hourly().startWithin('1d')),
      '04:45:00',
    );
    await fleet.advance('5s');

    expect(fleet.ran()).toEqual(['04:00:00']);
    expect(fleet.missed()).toBe(2);
  });

  it('is not for a task that is new', async () => {
    const fleet = createFleet({ at: '02:00:30' });
    await fleet.joinMany(2, on('0 2 * * *'));
    await fleet.advance('1m');

    expect([fleet.ran(), fleet.missed()]).toEqual([[], 0]);
  });

  it.each([
    ['pause', 'resume'],
    ['pauseAll', 'resumeAll'],
    ['enterMaintenance', 'leaveMaintenance'],
  ])('does not follow %s over the instant', async (hold, lift) => {
    const fleet = createFleet({ at: '01:59:50' });
    const worker = await fleet.join(on('0 2 * * *'));
    const api = await fleet.join(on('0 2 * * *'), { enabled: false });
    await api.registry[hold]('task');
    await worker.close();
    await fleet.until('02:05:00');
    await api.registry[lift]('task');
    await fleet.join(on('0 2 * * *'));
    await fleet.advance('1m');

    expect([fleet.ran(), fleet.missed()]).toEqual([[], 0]);
  });

  it('is open to runDue(), whose trigger may be late too', async () => {
    const fleet = createFleet({ at: '01:59:00' });
    const { registry } = await fleet.join(on('0 2 * * *'), { enabled: false });
    expect(await registry.runDue()).toEqual([]);
    await fleet.until('02:03:00');

    expect(await registry.runDue()).toEqual([{ name: 'task', status: 'succeeded' }]);
    expect(await registry.runDue()).toEqual([]);
  });

  it.each([0, '0s', 'soon'])('refuses startWithin(%j) at boot', async (duration) => {
    const booting = createFleet().join(task((t) => t.hourly().startWithin(duration)));
    await expect(booting).rejects.toThrow(/"task".*startWithin/s);
  });
});

describe('jitter', () => {
  const jittery = task((t) => t.hourly().jitter('20m'));

  it('delays one run, whose history shows the real start', async () => {
    const fleet = createFleet();
    const [{ registry }] = await fleet.joinMany(3, jittery);
    await fleet.until('12:21:00');

    const [{ lateMs }] = fleet.starts;
    expect(fleet.ran()).toEqual(['12:00:00']);
    expect(lateMs).toBeGreaterThan(2000);
    const [{ startedAt, scheduledAt }] = await registry.history('task');
    expect(Date.parse(startedAt) - Date.parse(scheduledAt)).toBe(lateMs);
  });

  it.each(['pause', 'pauseAll', 'enterMaintenance'])('gives way to %s', async (hold) => {
    const fleet = createFleet();
    const [{ registry }] = await fleet.joinMany(3, jittery);
    await fleet.until('12:00:01');
    await registry[hold]('task');
    await fleet.until('12:21:00');

    expect(fleet.ran()).toEqual([]);
    expect(await registry.history('task')).toMatchObject([{ status: 'skipped' }]);
  });

  it('survives a restart during the wait', async () => {
    const fleet = createFleet();
    const first = await fleet.join(jittery);
    await fleet.until('12:00:01');
    await first.close();
    await fleet.join(jittery);
    await fleet.until('12:21:00');

    expect(fleet.ran()).toEqual(['12:00:00']);
  });

  it('loses no run when it is longer than the period', async () => {
    const fleet = createFleet();
    await fleet.joinMany(
      3,
      task((t) => t.everyMinute().jitter('5m')),
    );
    await fleet.until('12:19:59.999');

    expect([fleet.ran().length, fleet.missed()]).toEqual([20, 0]);
  });
});

describe('an outage of 80 minutes', () => {
  it.each([
    ['0 9 1 * *', ['09:00:00']],
    ['0 9 * * 1', ['09:00:00']],
    ['0 9 * * *', []],
  ])('leaves %s the runs %j, since a longer period allows a later start', async (cron, runs) => {
    const fleet = createFleet(
      task((t) => t.cron(cron)),
      { at: '08:50:00' },
    );
    await fleet.stop(await fleet.join());

    fleet.skipTo('10:10:00');
    await fleet.join();
    await fleet.advance('1s');

    expect(fleet.ran()).toEqual(runs);
    expect(fleet.missed()).toBe(1 - runs.length);
  });
});
