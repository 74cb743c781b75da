import { Cron } from '@nestjs/schedule';
import { describe, expect, it } from 'vitest';
import { OnOneServer } from '../../lib/index.js';
import { decorated } from '../cron/support.js';
import { boot, createCluster, times } from '../support/app.js';
import { createFleet, nothing, on, task } from '../support/fleet.js';

// Nest has one logger for a whole process, so the lines of all replicas are taken together.
const following = ({ replicas }) =>
  replicas.flatMap(({ logs }) => logs).filter((line) => line.includes('this one follows'));
const changes = async ({ registry }) =>
  (await registry.history('task')).filter(({ status }) => status === 'rescheduled');

function setTime(replica, expression) {
  const job = replica.cronJob('task');
  job.setTime(new job.cronTime.constructor(expression));
}
const guarded = (expression) => [decorated([Cron(expression, { name: 'task' }), OnOneServer()])];

describe('when replicas declare different schedules', () => {
  it('the latest is in force, and the others say so once', async () => {
    const fleet = createFleet();
    const older = await fleet.joinMany(4, on('*/2 * * * *'));
    await fleet.advance('1s');
    await fleet.join(on('1-59/2 * * * *'));
    await fleet.until('12:06:30');

    expect(fleet.ran()).toEqual(['12:01:00', '12:03:00', '12:05:00']);
    expect(following(fleet)).toEqual(
      Array(4).fill(expect.stringContaining('runs on 1-59/2 * * * * (UTC) instead of */2')),
    );
    expect(await older[0].registry.get('task')).toMatchObject({ expression: '1-59/2 * * * *' });
    expect(times([{ scheduledAt: older[0].registry.nextRuns('task')[0] }])).toEqual(['12:07:00']);
  });

  it('the old one does not fire before its replicas have heard of the new one', async () => {
    const fleet = createFleet({ at: '11:59:58' });
    await fleet.joinMany(4, on('*/2 * * * *'));
    await fleet.advance('1900ms');
    await fleet.join(on('1-59/2 * * * *'));
    await fleet.until('12:01:30');

    expect(fleet.ran()).toEqual(['12:01:00']);
  });

  it.each(['close', 'kill'])("a live replica's returns after a %s", async (end) => {
    const fleet = createFleet();
    const older = await fleet.join(on('*/10 * * * *'));
    await fleet.advance('1s');
    const newer = await fleet.join(on('2-59/10 * * * *'));
    await fleet.until('12:03:00');
    await (end === 'kill' ? fleet.kill(newer) : newer.close());
    await fleet.until('12:13:00');

    expect(fleet.ran().slice(-2)).toEqual(['12:02:00', '12:10:00']);
    expect(await older.registry.get('task')).toMatchObject({ expression: '*/10 * * * *' });
  });

  it('a zone is part of the schedule', async () => {
    const cluster = createCluster();
    await boot(on('0 2 * * *'), { cluster, timezone: 'UTC' });
    await boot(on('0 2 * * *'), { cluster, timezone: 'Europe/Berlin' });
    await cluster.advance('3d');

    expect(times(cluster.runs())).toEqual(['01:00:00', '01:00:00', '01:00:00']);
  });

  it.each([
    ['UTC and Etc/UTC', on('0 * * * *'), { timezone: 'Etc/UTC' }],
    ['an expression and a method', task((t) => t.hourly()), {}],
    ['five fields and six', on('0 0 * * * *'), {}],
  ])('%s are one schedule', async (_case, tasks, options) => {
    const fleet = createFleet();
    const first = await fleet.join(on('0 * * * *'));
    await fleet.advance('1s');
    await fleet.join(tasks, options);
    await fleet.until('12:01:00');

    expect(fleet.ran()).toEqual(['12:00:00']);
    expect(following(fleet)).toEqual([]);
    expect(await changes(first)).toEqual([]);
  });

  it('onEveryServer() tasks keep their own', async () => {
    const fleet = createFleet();
    await fleet.join(task((t) => t.cron('*/2 * * * *').onEveryServer()));
    await fleet.join(task((t) => t.cron('1-59/2 * * * *').onEveryServer()));
    await fleet.until('12:03:30');

    expect(fleet.starts.map(({ replica }) => replica)).toEqual([0, 1, 0, 1]);
    expect(following(fleet)).toEqual([]);
  });

  it('add() counts as declaring, and remove() takes it back', async () => {
    const fleet = createFleet();
    const first = await fleet.join();
    await fleet.join(on('*/10 * * * *'));
    await fleet.advance('5s');
    first.registry.add(on('2-59/10 * * * *'));
    await fleet.until('12:03:00');
    first.registry.remove('task');
    await fleet.until('12:13:00');

    expect(fleet.ran()).toEqual(['12:02:00', '12:10:00']);
  });

  it('setTime() on the oldest replica moves a guarded @Cron on all', async () => {
    const fleet = createFleet();
    const [first] = await fleet.joinMany(4, guarded('*/10 * * * *'), { hasCron: true });
    await fleet.until('12:01:00');
    setTime(first, '3-59/10 * * * *');
    await fleet.until('12:14:00');

    expect(fleet.ran()).toEqual(['12:00:00', '12:03:00', '12:13:00']);
    expect(await changes(first)).toHaveLength(1);
  });

  it('setTime() back to the first schedule wins over a later one', async () => {
    const fleet = createFleet();
    const [first, second] = await fleet.joinMany(2, guarded('*/10 * * * *'), { hasCron: true });
    await fleet.until('12:01:00');
    setTime(second, '3-59/10 * * * *');
    await fleet.until('12:04:00');
    setTime(first, '*/10 * * * *');
    await fleet.until('12:14:00');

    expect(fleet.ran()).toEqual(['12:00:00', '12:03:00', '12:10:00']);
  });

  it('a @Cron that is stopped on some replicas runs on the rest', async () => {
    const fleet = createFleet({ at: '11:59:58' });
    const replicas = await fleet.joinMany(5, guarded('* * * * *'), { hasCron: true });
    await fleet.until('12:00:30');
    for (const replica of replicas.slice(1)) replica.cronJob('task').stop();
    await fleet.until('12:01:30');
    replicas[0].cronJob('task').stop();
    await fleet.until('12:03:30');
    replicas[3].cronJob('task').start();
    await fleet.until('12:04:30');

    expect(fleet.ran()).toEqual(['12:00:00', '12:01:00', '12:04:00']);
    expect(fleet.starts.slice(1).map(({ replica }) => replica)).toEqual([0, 3]);
    expect(fleet.missed()).toBe(0);
  });

  it('a replica that would not run the task does not reschedule it', async () => {
    const fleet = createFleet();
    await fleet.join(on('*/2 * * * *'));
    await fleet.advance('1s');
    await fleet.join(on('1-59/2 * * * *'), { enabled: false });
    await fleet.join(task((t) => t.cron('1-59/2 * * * *').environments('elsewhere')));
    await fleet.until('12:03:30');

    expect(fleet.ran()).toEqual(['12:00:00', '12:02:00']);
  });

  it('a schedule made from the time of boot runs once an hour', async () => {
    const cluster = createCluster('2027-03-01T12:05:30Z');
    for (const minute of [5, 6, 7]) {
      await boot(on(`${minute} * * * *`), { cluster });
      await cluster.advance('1m');
    }
    await cluster.advance('3h');

    expect(times(cluster.runs())).toEqual(['13:07:00', '14:07:00', '15:07:00']);
  });

  it('a task that is overdue stays so, and is reported once', async () => {
    const fleet = createFleet();
    const failing = (expression) => (schedule) =>
      schedule.call('task', () => Promise.reject(new Error('no'))).cron(expression);
    const first = await fleet.join(failing('0 * * * *'));
    const overdue = [first.heard('TaskOverdue')];
    await fleet.until('12:02:00');
    overdue.push((await fleet.join(failing('20 * * * *'))).heard('TaskOverdue'));
    await fleet.until('12:06:00');
    overdue.push((await fleet.join(failing('25 * * * *'))).heard('TaskOverdue'));
    await fleet.until('12:07:00');

    expect(overdue.flat()).toHaveLength(1);
    expect((await first.registry.get('task')).overdueSince).toBe('2027-03-01T12:00:00.000Z');
  });

  it.each([
    ['missed', (t) => t, [], 1],
    ['caught up', (t) => t.catchUp('all'), ['02:00:00'], 0],
  ])('what was owed before a restart in another zone is %s', async (_as, more, ran, missed) => {
    const fleet = createFleet({ at: '00:30:00' });
    const tasks = task((t) => more(t.dailyAt('2:00')));
    await (await fleet.join(tasks)).close();
    fleet.skipTo('05:00:00');
    await fleet.join(tasks, { timezone: 'Europe/Berlin' });
    await fleet.advance('1m');

    expect(fleet.ran()).toEqual(ran);
    expect(fleet.missed()).toBe(missed);
  });
});

describe('a change of schedule', () => {
  const ways = {
    async 'a rolling deploy'(fleet, from, to) {
      const old = await fleet.joinMany(2, on(from));
      await fleet.advance('10s');
      let replica;
      for (const leaving of old) {
        replica = await fleet.join(on(to));
        await fleet.advance('10s');
        await leaving.close();
      }
      return replica;
    },
    async 'a restart'(fleet, from, to) {
      await (await fleet.join(on(from))).close();
      await fleet.advance('10s');
      return fleet.join(on(to));
    },
    async 'a crash'(fleet, from, to) {
      for (const replica of await fleet.joinMany(4, on(from))) fleet.kill(replica);
      await fleet.advance('1s');
      return fleet.join(on(to));
    },
    async 'remove() and add()'(fleet, from, to) {
      const replica = await fleet.join(on(from));
      await fleet.advance('10s');
      replica.registry.remove('task');
      replica.registry.add(on(to));
      return replica;
    },
    async 'setTime()'(fleet, from, to) {
      const [replica] = await fleet.joinMany(2, guarded(from), { hasCron: true });
      await fleet.advance('10s');
      setTime(replica, to);
      return replica;
    },
  };

  describe.each(Object.entries(ways))('by %s', (_way, change) => {
    it('from 03:00 to 02:00 at 02:30 runs at once', async () => {
      const fleet = createFleet({ at: '02:30:00' });
      const replica = await change(fleet, '0 3 * * *', '0 2 * * *');
      await fleet.advance('30s');

      expect(fleet.ran()).toEqual(['02:00:00']);
      expect(await changes(replica)).toMatchObject([
        { previousSchedule: '0 3 * * * (UTC)', schedule: '0 2 * * * (UTC)', count: 1 },
      ]);
    });

    it('from :00 to :20 at 10:30 waits for 11:20', async () => {
      const fleet = createFleet({ at: '10:30:00' });
      await change(fleet, '0 * * * *', '20 * * * *');
      await fleet.until('11:21:00');

      expect(fleet.ran()).toEqual(['11:20:00']);
      expect(fleet.missed()).toBe(0);
    });
  });

  it('reports the run that it is too late for', async () => {
    const fleet = createFleet({ at: '02:30:00' });
    await ways['a restart'](fleet, '0 3 * * *', '0 1 * * *');
    await fleet.advance('10s');

    expect(fleet.ran()).toEqual([]);
    expect(fleet.missed()).toBe(1);
  });

  it('does not repeat a run that the old schedule has just had', async () => {
    const fleet = createFleet({ at: '02:59:55' });
    await ways['a rolling deploy'](fleet, '0 3 * * *', '30 2 * * *');
    await fleet.advance('1m');

    expect(fleet.ran()).toEqual(['03:00:00']);
  });

  it('that is rolled back and made again runs the night once', async () => {
    const fleet = createFleet({ at: '02:30:00' });
    await fleet.join(on('0 3 * * *'));
    for (let deploys = 0; deploys < 3; deploys++) {
      await fleet.advance('20s');
      const canary = await fleet.join(on('0 2 * * *'));
      await fleet.advance('20s');
      await canary.close();
    }

    expect(fleet.ran()).toEqual(['02:00:00']);
    expect(fleet.missed()).toBe(0);
  });

  it('keeps a pause, and a run under way keeps its lock', async () => {
    const fleet = createFleet();
    const slow = (expression) => (schedule) => {
      schedule.call('slow', () => fleet.clock.sleep('100s')).cron(expression);
      schedule.call('paused', nothing).cron(expression);
    };
    await (await fleet.join(slow('0 * * * *'))).registry.pause('paused');
    await fleet.until('12:00:10');
    await fleet.join(slow('* * * * *'));
    await fleet.until('12:02:10');

    expect(fleet.ran('slow')).toEqual(['12:00:00', '12:02:00']);
    expect(fleet.ran('paused')).toEqual([]);
  });
});
