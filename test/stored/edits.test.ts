import { describe, expect, it } from 'vitest';
import { times } from '../support/app.js';
import { instants, many, storedFleet } from './digests.js';

// Every fleet starts on Monday 1 March 2027, at 11:59:30 UTC.

describe('an edit counts from now', () => {
  it('keeps the runs that wait out their jitter', async () => {
    const { cluster, calls, worker } = storedFleet({ configure: (s) => s.jitter('10m') });
    const { schedules } = await worker();
    await schedules.setMany('digest', many(20, { cron: '0 12 * * 1-5' }));
    await cluster.advance('40s');

    await schedules.setMany('digest', many(20, { cron: '0 12 * * *' }));
    await cluster.advance('11m');

    expect(instants(calls)).toEqual(Array(20).fill('03-01T12:00'));
  });

  it.each(['30 11 * * *', '0 7 * * *'])('neither runs nor misses today at %s', async (cron) => {
    const { cluster, calls, worker } = storedFleet();
    const { schedules } = await worker();
    await schedules.set('digest', 'a', { cron: '0 15 * * *' });

    await schedules.set('digest', 'a', { cron });
    await cluster.advance('10m');

    expect([calls, cluster.missed()]).toEqual([[], []]);
    expect(await schedules.count('digest', { only: 'failing' })).toBe(0);
    expect(await schedules.get('digest', 'a')).toMatchObject({
      nextRunAt: schedules.preview({ cron }).nextRuns[0],
    });
    expect(await schedules.history('digest', 'a')).toMatchObject([
      { status: 'rescheduled', previousSchedule: '0 15 * * * (UTC)', schedule: `${cron} (UTC)` },
    ]);
  });

  const EVERY_TEN = { cron: '*/10 * * * *' };

  it.each([
    ['fewer', EVERY_TEN, [{ cron: '*/20 * * * *' }], [0, 20, 40]],
    ['more', EVERY_TEN, [{ cron: '*/5 * * * *' }], [0, 10, 20, 30, 40]],
    ['others', EVERY_TEN, [{ cron: '*/15 * * * *' }], [0, 30]],
    ['none of them', EVERY_TEN, [{ cron: '5/10 * * * *' }], []],
    ['a later start', EVERY_TEN, [{ ...EVERY_TEN, startAt: '2027-03-01 12:15' }], [20, 30, 40]],
    ['a later end', { ...EVERY_TEN, endAt: '2027-03-01 12:15' }, [EVERY_TEN], [0, 10]],
    ['a timer among them', { at: '2027-03-01 12:10' }, [EVERY_TEN], [10]],
    ['several edits', { cron: '*/20 * * * *' }, [{ every: '5m' }, EVERY_TEN], [0, 20, 40]],
  ])('runs what a backlog shares with the new spec: %s', async (_what, first, edits, minutes) => {
    const { cluster, calls, worker, api } = storedFleet({ configure: (s) => s.catchUp('all') });
    const { schedules } = await api();
    await schedules.set('digest', 'a', first);
    await cluster.advance('47m');

    for (const spec of edits) await schedules.set('digest', 'a', spec);
    await worker();
    await cluster.advance('1m');

    expect(calls.map(({ scheduledAt }) => scheduledAt.getUTCMinutes())).toEqual(minutes);
    expect(cluster.missed()).toEqual([]);
  });

  it('does not grow the record with each edit during a backlog', async () => {
    const { cluster, api } = storedFleet();
    const { schedules, store } = await api({ namespace: 'app' });
    await schedules.set('digest', 'a', { cron: '0 12 * * *' });
    await cluster.advance('1m');

    for (let hour = 13; hour < 24; hour++) {
      await schedules.set('digest', 'a', { cron: `0 12,${hour} * * *` });
    }

    const [text] = (await store.index.read('scheduling:app:stored:digest', ['a'])).values;
    expect(text.match(/sharedThrough/g)).toHaveLength(1);
  });

  it('keeps a queued occurrence', async () => {
    const handle = (_, work) => work('90s');
    const fleet = storedFleet({ handle, configure: (s) => s.whenOverlapping('queue') });
    const { schedules } = await fleet.worker();
    await schedules.set('digest', 'a', { cron: '* * * * *' });
    await fleet.cluster.advance('100s');

    await schedules.set('digest', 'a', { cron: '1 * * * *' });
    await fleet.cluster.advance('3m');

    expect(times(fleet.calls)).toEqual(['12:00:00', '12:01:00']);
  });

  it('keeps an occurrence whose claim is withdrawn just afterwards', async () => {
    const { cluster, calls, worker, api } = storedFleet();
    const [{ store }, { schedules }] = [await worker(), await api()];
    await schedules.set('digest', 'a', { cron: '0 12 * * 1-5' });
    await cluster.advance('29900ms');
    const { swap } = store.index;
    store.index.swap = async (...args) => {
      store.index.swap = swap;
      await swap.apply(store.index, args);
      await schedules.set('digest', 'a', { cron: '0 12 * * *' });
      throw new Error('ECONNRESET');
    };

    await cluster.advance('1m');

    expect([times(calls), cluster.missed()]).toEqual([['12:00:00'], []]);
    expect(await schedules.get('digest', 'a')).toMatchObject({ cron: '0 12 * * *' });
  });
});

describe("a filter's answer holds for the data that it saw", () => {
  it.each([
    [true, []],
    [false, [true]],
  ])('when that is replaced while it says %s', async (data, ranWith) => {
    const spec = { cron: '0 12 * * *' };
    const isOn = async (occurrence) => {
      await schedules.set('digest', 'a', { ...spec, data: !data });
      return occurrence.data;
    };
    const { cluster, calls, worker } = storedFleet({ configure: (s) => s.when(isOn) });
    const { schedules } = await worker();
    await schedules.set('digest', 'a', { ...spec, data });

    await cluster.advance('2m');

    expect(calls.map((call) => call.data)).toEqual(ranWith);
    expect(cluster.missed()).toEqual([]);
  });

  it.each([
    ['off', ['on']],
    ['still on', ['on', 'still on']],
  ])('when that becomes %j while the occurrence is queued', async (data, ranWith) => {
    const { cluster, calls, worker } = storedFleet({
      handle: (_, work) => work('90s'),
      configure: (s) => s.whenOverlapping('queue').skip((one) => one.data === 'off'),
    });
    const { schedules } = await worker();
    await schedules.set('digest', 'a', { cron: '0,1 * * * *', data: 'on' });
    await cluster.advance('100s');

    await schedules.set('digest', 'a', { cron: '0,1 * * * *', data });
    await cluster.advance('10m');

    expect(calls.map((call) => call.data)).toEqual(ranWith);
    expect(await schedules.count('digest', { only: 'failing' })).toBe(0);
  });
});

it.each(['fails', 'dies'])(
  'starts clean if it is deleted and set again during a run that then %s',
  async (end) => {
    const handle = async (_, work) => {
      await work('2m');
      throw new Error('no mailbox');
    };
    const { cluster, worker, kill } = storedFleet({ handle });
    const first = await worker();
    await first.schedules.set('digest', 'a', { cron: '0 12 * * *' });
    await cluster.advance('40s');
    const { schedules, errors } = await worker();

    await schedules.delete('digest', 'a');
    await schedules.set('digest', 'a', { cron: '0 12 * * *' });
    if (end === 'dies') kill(first);
    await cluster.advance('5m');

    expect(await schedules.get('digest', 'a')).toMatchObject({ lastRun: null, runs: 0 });
    expect(await schedules.history('digest', 'a')).toEqual([]);
    expect(await schedules.count('digest', { only: 'failing' })).toBe(0);
    expect(end === 'dies' ? errors : first.errors).toMatchObject([{ id: 'a' }]);
  },
);
