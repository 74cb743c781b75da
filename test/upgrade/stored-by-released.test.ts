import { describe, expect, it } from 'vitest';
import { times } from '../support/app.js';
import {
  current,
  mixedCluster,
  NEW_ROW_FIELDS,
  nothing,
  released,
  untilAborted,
} from './versions.js';

const invoices = (schedule) => schedule.call('invoices', nothing).everyMinute();

describe('the history that 0.1 wrote', () => {
  it('has the same rows, of every kind', async () => {
    const { start, advance, clock } = mixedCluster();
    const runs = [
      ({ write }) => write('sent 3\n'),
      () => Promise.reject(new Error('card declined')),
      () => clock.sleep('90s'),
      untilAborted,
    ];
    const tasks = (schedule) =>
      schedule
        .call('invoices', (context) => runs.shift()?.(context))
        .everyMinute()
        .skip(({ scheduledAt }) => scheduledAt.getUTCMinutes() === 11)
        .storeOutput();
    const doomed = await start(released, tasks);
    await advance('275s');
    doomed.cutOff();
    await advance('5m');
    const old = await start(released, tasks);
    await advance('2m');
    await old.registry.run('invoices');
    await old.registry.pause('invoices');
    await advance('1m');
    const [history, row] = [
      await old.registry.history('invoices'),
      await old.registry.get('invoices'),
    ];
    await old.close();

    const { registry } = await start(current, tasks);

    expect(new Set(history.map(({ reason, status }) => reason ?? status))).toEqual(
      new Set(['succeeded', 'failed', 'overlap', 'abandoned', 'missed', 'filter', 'paused']),
    );
    expect(history.at(-1)).toMatchObject({ status: 'succeeded', output: 'sent 3\n' });
    const hint = { error: 'Its process died, or its lock was taken away.' };
    expect(await registry.history('invoices')).toEqual(
      history.map((entry) => (entry.status === 'abandoned' ? { ...entry, ...hint } : entry)),
    );
    expect(await registry.get('invoices')).toEqual({
      ...row,
      ...NEW_ROW_FIELDS,
      pausedByName: true,
    });
  });

  it('keeps its latest fifty runs while new ones take the place of the oldest', async () => {
    const { start, advance, started } = mixedCluster();
    const old = await start(released, invoices);
    await advance('60m');
    await old.close();

    const { registry } = await start(current, invoices);
    await advance('10m');

    expect(started).toHaveLength(70);
    expect(times(await registry.history('invoices'))).toEqual(times(started).slice(-50).reverse());
  });

  it.each(['onEveryServer', 'allowOverlapping'])('goes on under %s()', async (mode) => {
    const { start, advance } = mixedCluster();
    const tasks = (schedule) => invoices(schedule)[mode]();
    const old = await start(released, tasks);
    await advance('2m');
    await old.close();

    const { registry } = await start(current, tasks);
    await advance('1m');

    expect(times(await registry.history('invoices'))).toEqual(['12:02:00', '12:01:00', '12:00:00']);
  });
});

describe('a run of 0.1 that died', () => {
  it.each(['withoutOverlapping', 'onEveryServer', 'allowOverlapping'])(
    'is reported as abandoned once, under %s()',
    async (mode) => {
      const { start, advance, abandoned } = mixedCluster();
      const tasks = (run) => (schedule) => schedule.call('invoices', run).hourly()[mode]();
      const old = await start(released, tasks(untilAborted));
      await advance('31s');
      old.cutOff();

      const { registry } = await start(current, tasks(nothing));
      expect(await registry.get('invoices')).toMatchObject({ running: true });
      await advance('2m');

      expect(times(abandoned)).toEqual(['12:00:00']);
      expect(await registry.history('invoices')).toMatchObject([{ status: 'abandoned' }]);
    },
  );

  it('is reported although 0.1 had evicted it and then died before filing it', async () => {
    const { start, advance, data, stored, abandoned } = mixedCluster();
    const tasks = (schedule) => schedule.call('invoices', untilAborted).hourly();
    const holder = await start(released, tasks);
    await advance('31s');
    holder.cutOff();
    const store = data.link();
    store.faults.afterSwap = (_key, _expected, next) =>
      (store.faults.isDown = next.includes('evicted'));
    await start(released, tasks, { store });
    await advance('2m');
    expect(await stored('task:invoices')).toContain('evicted');
    expect(abandoned).toEqual([]);

    const { registry } = await start(current, tasks);

    expect(times(abandoned)).toEqual(['12:00:00']);
    expect(await registry.history('invoices')).toMatchObject([{ status: 'abandoned' }]);
  });
});

describe('what 0.1 switched off', () => {
  it.each([
    ['pause', 'resume', { paused: true }],
    ['pauseAll', 'resumeAll', { paused: true }],
    ['enterMaintenance', 'leaveMaintenance', { inMaintenance: true }],
  ])('stays off after %s() until %s()', async (off, on, row) => {
    const { start, advance, started, missed } = mixedCluster();
    const old = await start(released, invoices);
    await old.registry[off]('invoices');
    await old.close();
    await advance('5m');

    const { registry } = await start(current, invoices);
    await advance('5m');
    expect(await registry.get('invoices')).toMatchObject(row);
    await registry[on]('invoices');
    await advance('1m');

    expect(times(started)).toEqual(['12:10:00']);
    expect(missed).toEqual([]);
  });
});

describe('the place that 0.1 had reached in a schedule', () => {
  it.each([
    (task) => task.hourly(),
    (task) => task.every('90m'),
    (task) => task.every('1h'),
    (task) => task.cron('15 10 */2 * * *'),
    (task) => task.cron('0 9-17 * * MON-FRI'),
    (task) => task.cron('@hourly'),
    (task) => task.twiceDailyAt(13, 15, 5).weekdays(),
    (task) => task.hourlyAt(20).timezone('Europe/Berlin'),
    (task) => task.hourly().timezone('Asia/Calcutta'),
    (task) => task.hourly().timezone('Asia/Kolkata'),
    (task) => task.hourly().timezone('Etc/UTC'),
    (task) => task.hourly().between('8:00', '16:30'),
    (task) => task.hourly().unlessBetween('23:00', '13:30'),
    (task) => task.hourly().days([1, 3]),
  ])('is caught up from as 0.1 would have: %s', async (frequency) => {
    const tasks = (schedule) =>
      frequency(schedule.call('invoices', nothing)).catchUp('all', { within: '1d' });
    async function restartAs(library) {
      const { start, advance, started } = mixedCluster();
      await (await start(released, tasks)).close();
      await advance('6h');
      const { registry } = await start(library, tasks);
      await advance('5s');
      return { runs: times(started), rows: (await registry.history('invoices')).length };
    }

    const expected = await restartAs(released);

    expect(expected.rows).toBeGreaterThan(1);
    expect(await restartAs(current)).toEqual(expected);
  });

  it('is not run again', async () => {
    const { start, advance, started } = mixedCluster();
    const old = await start(released, invoices);
    await advance('31s');
    await old.close();

    await start(current, invoices);
    await advance('1m');

    expect(times(started)).toEqual(['12:00:00', '12:01:00']);
  });

  it('keeps a failing task overdue since its first failure', async () => {
    const { start, advance } = mixedCluster();
    const fail = () => Promise.reject(new Error('card declined'));
    const tasks = (schedule) => schedule.call('invoices', fail).hourly().overdueAfter('5m');
    const old = await start(released, tasks);
    await advance('70m');
    await old.close();

    const { registry, health } = await start(current, tasks);

    expect((await registry.get('invoices')).overdueSince).toBe('2027-03-01T12:00:00.000Z');
    expect(await health()).toMatchObject({ status: 'down', overdue: ['invoices'] });
  });
});

describe('a record that 0.1 wrote', () => {
  const daily = (schedule) => schedule.call('invoices', nothing).dailyAt('12:00');

  /** Each version is up only around noon, which spares a week of heartbeats. */
  async function runNoon({ start, advance }, library, tasks = daily) {
    const replica = await start(library, tasks);
    await advance('1m');
    const history = await replica.registry.history('invoices');
    await replica.close();
    await advance('1439m');
    return history;
  }

  it('can be rolled back to for seven days', async () => {
    const cluster = mixedCluster();
    await runNoon(cluster, released);
    for (let day = 1; day <= 7; day++) await runNoon(cluster, current);

    const history = await runNoon(cluster, released);

    expect(history.map(({ status }) => status)).toEqual(Array(9).fill('succeeded'));
    expect(cluster.errors).toEqual([]);
  });

  it('is stored as version 2 after that, with nothing lost', async () => {
    const cluster = mixedCluster();
    await runNoon(cluster, released);
    for (let day = 1; day <= 7; day++) await runNoon(cluster, current);

    const history = await runNoon(cluster, current);

    expect(history.map(({ status }) => status)).toEqual(Array(9).fill('succeeded'));
    expect(await cluster.stored('task:invoices')).toMatch(/^\[2,/);
    expect(await cluster.stored('run:invoices:9')).toMatch(/^\[2,/);
  });

  it('is refused by 0.1 from then on, and not overwritten', async () => {
    const cluster = mixedCluster();
    await runNoon(cluster, released);
    for (let day = 1; day <= 8; day++) await runNoon(cluster, current);
    const before = await cluster.stored('task:invoices');

    await expect(runNoon(cluster, released)).rejects.toThrow('format version 2');

    expect(await cluster.stored('task:invoices')).toBe(before);
  });

  it('starts anew under 0.1 once its keys are deleted, with a higher token', async () => {
    const cluster = mixedCluster();
    const tokens = [];
    const fenced = (schedule) =>
      schedule.call('invoices', ({ fencingToken }) => tokens.push(fencingToken)).dailyAt('12:00');
    await runNoon(cluster, current, fenced);
    for (const key of ['task:invoices', 'run:invoices:1']) {
      await cluster.data.link().write(`scheduling:shop:${key}`, 'expires at once', 1);
    }
    await cluster.advance('1s');

    const history = await runNoon(cluster, released, fenced);

    expect(history.map(({ status }) => status)).toEqual(['succeeded']);
    expect(tokens[1]).toBeGreaterThan(tokens[0]);
    expect(cluster.errors).toEqual([]);
  });
});
