import { describe, expect, it } from 'vitest';
import { many, storedFleet } from '../stored/digests.js';
import { createFleet, nothing } from '../support/fleet.js';

const NOON = '2027-03-01T12:00:00.000Z';
const HOURLY = { cron: '0 * * * *' };
const hours = (from, to) => ({
  from: new Date(`2027-03-01T${from}Z`),
  to: new Date(`2027-03-01T${to}Z`),
});

function fail() {
  throw new Error('no ledger');
}

describe('a task is failing', () => {
  it('throughout, if it always fails on one server', async () => {
    const { cluster, joinMany } = createFleet((schedule, { number, work }) => {
      const warm = () => (number === 0 ? work('2s').then(fail) : work('5s'));
      schedule.call('warm', warm).everyTenSeconds().onEveryServer();
    });
    const [, { registry }] = await joinMany(2);
    await cluster.advance('13s');

    const answers = new Set();
    for (let seconds = 0; seconds < 25; seconds++) {
      answers.add((await registry.get('warm')).failingSince);
      await cluster.advance('1s');
    }

    expect([...answers]).toEqual(['2027-03-01T11:59:40.000Z']);
  });

  it('after a good backfill, and until a run of its own succeeds', async () => {
    const bill = ({ scheduledAt }) => scheduledAt.toISOString() === NOON && fail();
    const { cluster, join } = createFleet((schedule) => schedule.call('bill', bill).hourly());
    const { registry } = await join();
    await cluster.advance('1m');

    await registry.backfill('bill', hours('09:00', '10:00'));
    await cluster.advance('10s');
    expect(cluster.runs()).toHaveLength(3);
    expect((await registry.get('bill')).failingSince).toBe(NOON);

    await cluster.advance('1h');
    expect((await registry.get('bill')).failingSince).toBeNull();
  });

  it('if its filter throws, but not if that declines or a run takes its time', async () => {
    const { cluster, join } = createFleet((schedule, { work }) => {
      schedule.call('throws', nothing).hourly().when(fail);
      schedule
        .call('declines', nothing)
        .hourly()
        .when(() => false);
      schedule.call('slow', () => work('10m')).hourly();
      schedule
        .call('parallel', () => work('10m'))
        .everyMinute()
        .allowOverlapping();
    });
    const { registry } = await join();
    await cluster.advance('3m');

    const rows = await registry.list();

    expect(rows.map(({ failingSince }) => failingSince)).toEqual([NOON, null, null, null]);
  });
});

describe('the count, the filter and the rows of stored schedules agree', () => {
  async function expectOnly(schedules, only, since) {
    const having = ({ rows }) =>
      Object.fromEntries(
        rows.flatMap((row) => (row[`${only}Since`] ? [[row.id, row[`${only}Since`]]] : [])),
      );
    const filtered = await schedules.list('digest', { only });
    expect(having(await schedules.list('digest'))).toEqual(since);
    expect(filtered.rows.map(({ id }) => id).sort()).toEqual(Object.keys(since).sort());
    expect(await schedules.count('digest', { only })).toBe(filtered.rows.length);
  }

  it('on one that has succeeded and then been missed', async () => {
    const { cluster, worker, stop } = storedFleet();
    const first = await worker();
    await first.schedules.set('digest', 'a', HOURLY);
    await cluster.advance('1m');
    await stop(first);
    await cluster.advance('105m');
    const { schedules } = await worker();
    await cluster.advance('10s');

    await expectOnly(schedules, 'failing', { a: '2027-03-01T13:00:00.000Z' });
    await expectOnly(schedules, 'late', {});
  });

  it('on one whose run hangs, as soon as it has cost an occurrence', async () => {
    const { cluster, worker } = storedFleet({ handle: (_run, work) => work('1h') });
    const { schedules } = await worker();
    await schedules.set('digest', 'a', { cron: '* * * * *' });

    await cluster.advance('80s');
    await expectOnly(schedules, 'failing', {});
    await cluster.advance('20s');
    await expectOnly(schedules, 'failing', { a: NOON });
  });

  it('that neither a paused one nor a timer that has fired is late', async () => {
    const { cluster, worker, api, stop } = storedFleet({
      handle: ({ id }) => id === 'failed' && fail(),
    });
    const [{ schedules, registry }, only] = [await api(), await worker()];
    await schedules.setMany('digest', [
      { id: 'fired', at: NOON },
      { id: 'failed', at: NOON },
      { id: 'paused', ...HOURLY },
      { id: 'late', ...HOURLY },
    ]);
    await cluster.advance('1m');
    await schedules.pause('digest', 'paused');
    await stop(only);

    await cluster.advance('62m');
    await expectOnly(schedules, 'late', { late: '2027-03-01T13:00:00.000Z' });
    await registry.pauseAll();
    await expectOnly(schedules, 'late', {});
  });

  it('however many are due', async () => {
    const { cluster, api, skipTo } = storedFleet();
    const { schedules } = await api();
    const paused = many(1200, HOURLY).map(({ id }) => ({ id: `paused-${id}`, ...HOURLY }));
    await schedules.setMany('digest', [...paused, ...many(1300, { cron: '10 * * * *' })]);
    await schedules.set('digest', 'zulu', { cron: '5 * * * *' });
    await Promise.all(paused.map(({ id }) => schedules.pause('digest', id)));
    skipTo('12:20:00');
    await cluster.advance('0s');

    expect(await schedules.count('digest', { only: 'late' })).toBe(1301);
    const { rows } = await schedules.list('digest', { only: 'late', limit: 2 });
    expect(rows).toMatchObject([{ id: 'zulu' }, { lateSince: '2027-03-01T12:10:00.000Z' }]);
  });
});

it('words a timer in its own zone', async () => {
  const { schedules } = await storedFleet().api();
  await schedules.set('digest', 'a', { at: '2027-03-14 02:30', timezone: 'Australia/Sydney' });

  expect((await schedules.get('digest', 'a')).schedule).toBe('Once, at 2027-03-14 02:30:00');
});

describe('the history', () => {
  it('has the checkpoint of each resumption and the whole time of a run that has ended', async () => {
    const { cluster, join, stop } = createFleet((schedule, { work }) => {
      const bill = async ({ resumed, saveCheckpoint, signal }) => {
        await saveCheckpoint({ customer: resumed + 1 });
        await work('1m', signal);
      };
      schedule.call('bill', bill).dailyAt('12:00').resumable();
    });
    for (let starts = 0; starts < 2; starts++) {
      const replica = await join();
      await cluster.advance('40s');
      await stop(replica);
    }
    const { registry } = await join();
    await cluster.advance('2m');

    const [{ status, resumptions, durationMs }] = await registry.history('bill');

    expect(status).toBe('succeeded');
    expect(resumptions.map((one) => one.checkpoint)).toEqual(['{"customer":1}', '{"customer":2}']);
    expect(durationMs).toBe(Date.parse(resumptions[1].startedAt) + 60_000 - Date.parse(NOON));
  });

  it.each([
    ['at once', '0s'],
    ['after ten minutes', '10m'],
  ])(
    'blames no live run for what a kill has cost, if a replica is back %s',
    async (_, downtime) => {
      const { cluster, join, kill } = createFleet((schedule, { work, number }) =>
        schedule.call('sync', () => number === 0 && work('1h')).everyFiveSeconds(),
      );
      const doomed = await join();
      await cluster.advance('6s');
      kill(doomed);
      await cluster.advance(downtime);
      const { registry } = await join();
      await cluster.advance('90s');

      const gaps = (await registry.history('sync')).filter(({ runId }) => !runId);

      const causes = gaps.map((gap) => (gap.holderDied ? 'died' : (gap.cause ?? gap.reason)));
      expect(causes).toEqual([downtime === '0s' ? 'died' : 'no-replica']);
    },
  );
});

it('keeps the result of a backfill when its range is run again', async () => {
  let isBroken = true;
  const { cluster, join } = createFleet((schedule) =>
    schedule.call('bill', () => isBroken && fail()).hourly(),
  );
  const { registry } = await join();
  await registry.backfill('bill', hours('08:00', '10:00'));
  await cluster.advance('10s');

  isBroken = false;
  await registry.backfill('bill', hours('08:00', '09:00'));
  await cluster.advance('10s');

  expect((await registry.get('bill')).backfills).toMatchObject([
    { status: 'finished', done: 3, failed: 3 },
    { status: 'finished', done: 2, failed: 0 },
  ]);
});

it('says of each replica whether it schedules, and of a killed one that it is silent', async () => {
  const { cluster, join, kill } = createFleet((schedule) => schedule.call('bill', nothing).daily());
  const [, doomed, { registry }] = [await join(), await join(), await join([])];
  await join({ enabled: false });
  await cluster.advance('5s');

  kill(doomed);
  await cluster.advance('7s');

  const statuses = (await registry.replicas()).map(({ status }) => status);
  expect(statuses).toEqual(['scheduling', 'silent', 'idle', 'timers-off']);
});
