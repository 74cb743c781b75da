import { describe, expect, it } from 'vitest';
import { boot, createCluster, times } from '../support/app.js';

/** Boots a task, stops every replica for `downtime`, and starts two. */
async function afterDowntime(downtime, configure, duration = undefined) {
  const cluster = createCluster();
  const work = () => duration && cluster.clock.sleep(duration);
  const tasks = (schedule) => configure(schedule.call('bill', work));
  await (await boot(tasks, { cluster })).app.close();
  await cluster.advance(downtime);
  const [{ registry }] = await Promise.all([boot(tasks, { cluster }), boot(tasks, { cluster })]);
  return { cluster, registry };
}

describe('missed occurrences', () => {
  it('runs the latest once until halfway to the next', async () => {
    const { cluster } = await afterDowntime('30m', (task) => task.hourly());

    expect(times(cluster.runs())).toEqual(['12:00:00']);
    expect(cluster.missed()).toEqual([]);
  });

  it('reports one that is older', async () => {
    const { cluster, registry } = await afterDowntime('31m', (task) => task.hourly());

    expect(cluster.runs()).toEqual([]);
    expect(cluster.missed()).toMatchObject([{ name: 'bill', count: 1 }]);
    expect(await registry.history('bill')).toMatchObject([{ status: 'missed', count: 1 }]);
  });

  it.each([
    ['everyMinute', 7 * 24 * 60 - 1],
    ['everySecond', 7 * 24 * 3600 - 1],
  ])('counts a week of downtime of an %s task in one report', async (frequency, count) => {
    const { cluster } = await afterDowntime('7d', (task) => task[frequency]());

    expect(cluster.missed()).toMatchObject([{ count }]);
    expect(cluster.runs()).toHaveLength(1);
  });

  it('runs late after a stalled event loop, and arms the next timer', async () => {
    const cluster = createCluster();
    await boot((schedule) => schedule.call('bill', () => {}).everyTenSeconds(), { cluster });

    cluster.clock.stall('35s');
    await cluster.advance('5s');

    expect(times(cluster.runs())).toEqual(['12:00:00', '12:00:10']);
    expect(cluster.missed()).toMatchObject([{ count: 2, from: new Date('2027-03-01T11:59:40Z') }]);
  });

  it('gives a new task no backlog, even with catchUp', async () => {
    const cluster = createCluster('2027-03-01T12:00:05Z');
    await boot(
      (schedule) =>
        schedule
          .call('new', () => {})
          .hourly()
          .catchUp('all'),
      { cluster },
    );

    await cluster.advance('30m');

    expect([...cluster.runs(), ...cluster.missed()]).toEqual([]);
  });

  it('gives a changed schedule no backlog', async () => {
    const cluster = createCluster();
    await (await boot((s) => s.call('bill', () => {}).yearly(), { cluster })).app.close();
    await cluster.advance('3h');

    await boot(
      (s) =>
        s
          .call('bill', () => {})
          .hourly()
          .catchUp('all'),
      { cluster },
    );
    await cluster.advance('1m');

    expect(times(cluster.runs())).toEqual(['15:00:00']);
    expect(cluster.missed()).toEqual([]);
  });
});

describe('catchUp', () => {
  it("runs only the latest with 'latest', and reports the rest", async () => {
    const { cluster } = await afterDowntime('150m', (task) => task.hourly().catchUp('latest'));
    await cluster.advance('1m');

    expect(times(cluster.runs())).toEqual(['14:00:00']);
    expect(cluster.missed()).toMatchObject([{ count: 2 }]);
  });

  it("runs each once and in order with 'all', and loses none that falls due meanwhile", async () => {
    const configure = (task) => task.hourly().catchUp('all');
    const { cluster, registry } = await afterDowntime('170m', configure, '25m');

    await cluster.advance('4h');

    expect(times(cluster.runs()).join(' ')).toBe(
      '12:00:00 13:00:00 14:00:00 15:00:00 16:00:00 17:00:00 18:00:00',
    );
    expect([...cluster.skips(), ...cluster.missed()]).toEqual([]);
    expect((await registry.history('bill')).at(-1)).toMatchObject({ trigger: 'catch-up' });
    expect((await registry.history('bill')).at(0)).toMatchObject({ trigger: 'schedule' });
  });

  it.each([
    [{ within: '2h' }, 2],
    [{ limit: 3 }, 3],
    [{}, 24],
    [{ within: '30d' }, 100],
  ])('caps the backlog at %o, and reports the rest', async (options, count) => {
    const { cluster } = await afterDowntime('200.5h', (t) => t.hourly().catchUp('all', options));
    await cluster.advance('1m');

    expect(cluster.runs()).toHaveLength(count);
    expect(times(cluster.runs()).at(-1)).toBe('20:00:00');
    expect(cluster.missed()).toMatchObject([{ count: 201 - count }]);
  });

  it('stops at a pause, and has no backlog after it', async () => {
    const configure = (task) => task.hourly().catchUp('all');
    const { cluster, registry } = await afterDowntime('330m', configure, '10m');

    await registry.pause('bill');
    await cluster.advance('2h');
    await registry.resume('bill');
    await cluster.advance('40m');

    expect(times(cluster.runs())).toEqual(['12:00:00', '20:00:00']);
  });

  it('asks the filters about each occurrence', async () => {
    const isEven = ({ scheduledAt }) => scheduledAt.getUTCHours() % 2 === 0;
    const { cluster } = await afterDowntime('210m', (t) => t.hourly().catchUp('all').when(isEven));
    await cluster.advance('1m');

    expect(times(cluster.runs())).toEqual(['12:00:00', '14:00:00']);
    expect(cluster.missed()).toEqual([]);
  });
});

it('catches up an occurrence whose filter answers after the next one has fallen due', async () => {
  const cluster = createCluster();
  const slowOnce = ({ scheduledAt }) =>
    scheduledAt.getUTCSeconds() !== 40 || cluster.clock.sleep('15s').then(() => true);
  const tasks = (s) =>
    s
      .call('task', () => {})
      .everyTenSeconds()
      .catchUp('all')
      .when(slowOnce);
  await boot(tasks, { cluster });

  await cluster.advance('31s');

  expect(times(cluster.runs())).toEqual(['11:59:40', '11:59:50', '12:00:00']);
  expect(cluster.missed()).toEqual([]);
});
