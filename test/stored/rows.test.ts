import { describe, expect, it } from 'vitest';
import { scheduleType } from '../../lib/index.js';
import { createFleet } from '../support/fleet.js';
import { fixture } from '../upgrade/fixtures.js';
import { instants, many, storedFleet } from './digests.js';

// Every fleet starts on Monday 1 March 2027, at 11:59:30 UTC.
const COLLECTION = 'scheduling:nestjs-scheduling:stored:digest';
const BERLIN = { timezone: 'Europe/Berlin' };
const textOf = async (store) => (await store.index.read(COLLECTION, ['a'])).values[0];

describe('set', () => {
  it.each([
    { cron: '0 12 * * *', data: { plan: 'pro' }, except: ['2027-03-05'], limit: 9 },
    { every: '90 minutes', startAt: '2027-03-01 12:00', data: 0 },
    { every: '336h', startAt: '2027-03-01 12:00', endAt: '2027-03-01' },
    { every: '1 month', startAt: '2027-03-28 2:30', ...BERLIN },
    { every: '7d', data: null },
    { rrule: 'DTSTART:20270301T120000Z\nRRULE:FREQ=DAILY;COUNT=1\nEXDATE:20270302' },
    { at: '2027-03-01 12:00' },
  ])('resolves to the row, and takes that back without a change: %j', async (spec) => {
    const { cluster, worker } = storedFleet();
    const { schedules, store } = await worker();
    expect(await schedules.set('digest', 'a', spec)).toEqual(await schedules.get('digest', 'a'));
    await cluster.advance('1m');
    const [row, text] = [await schedules.get('digest', 'a'), await textOf(store)];

    expect(await schedules.set('digest', 'a', JSON.parse(JSON.stringify(row)))).toEqual(row);

    expect(await textOf(store)).toBe(text);
  });

  it('takes a row that has been changed, but not one with a misspelt field', async () => {
    const { schedules } = await storedFleet().api();
    const row = await schedules.set(scheduleType('digest'), 'a', { cron: '0 12 * * *' });

    await schedules.setMany('digest', [{ ...row, id: 'b', cron: '0 13 * * *' }]);

    expect(await schedules.get('digest', 'b')).toMatchObject({ schedule: 'At 13:00' });
    await expect(schedules.set('digest', 'a', { ...row, corn: '' })).rejects.toThrow('"cron"?');
  });

  it('takes one round trip to create, and two to edit, with the latest run', async () => {
    const { cluster, clock, worker, api, outcomeOf } = storedFleet();
    const [, { schedules, store }] = [await worker(), await api()];
    await schedules.set('digest', 'a', { cron: '0 12 * * *' });
    await cluster.advance('1m');
    // The first call in a minute also checks the store.
    await schedules.set('digest', 'first', { cron: '0 12 * * *' });
    store.faults.roundTripMs = 200;
    const timed = async (id) => {
      const startedAt = clock.now();
      const { lastRun } = await schedules.set('digest', id, { cron: '0 13 * * *' });
      return [clock.now() - startedAt, lastRun?.status];
    };

    const [created, edited] = [await outcomeOf(timed('b')), await outcomeOf(timed('a'))];
    store.faults.roundTripMs = 0;

    expect([created, edited]).toEqual([
      [200, undefined],
      [400, 'succeeded'],
    ]);
  });
});

describe('days that version 0.2 stored as a fixed period', () => {
  const spec = { every: '28d', startAt: '2027-03-01 9:00', ...BERLIN };

  it('keep their instants until a different spec is set', async () => {
    const { now, collections } = JSON.parse(fixture('0.2', 'tasks.json'));
    const entry = collections['scheduling:shop:stored:digest'].fortnightly;
    const its = { every: '14d', startAt: '2026-09-15 0:30', timezone: 'Australia/Sydney' };
    const { cluster, api } = storedFleet();
    cluster.clock.stall(`${now - cluster.clock.now()}ms`);
    const { schedules, store } = await api();
    await store.index.swap(COLLECTION, 'a', undefined, entry);

    expect(await schedules.set('digest', 'a', its)).toMatchObject({
      every: '336h',
      nextRunAt: '2027-03-01T14:30:00.000Z',
    });
    expect(await textOf(store)).toBe(entry.value);
    expect(await schedules.set('digest', 'a', { ...its, limit: 9 })).toMatchObject({
      every: '14d',
      nextRunAt: '2027-03-01T13:30:00.000Z',
    });
  });

  it('are told from a period that was written in hours', async () => {
    const { schedules } = await storedFleet().api();
    await schedules.set('digest', 'a', { ...spec, every: '672h' });

    expect(await schedules.set('digest', 'a', spec)).toMatchObject({ every: '28d' });
  });
});

describe('a rule with excepted dates', () => {
  const rrule = 'FREQ=WEEKLY;BYDAY=MO,WE,FR';
  const startAt = '2017-01-02 13:00';

  it('catches up on what its preview showed', async () => {
    const configure = (s) => s.catchUp('all', { within: '30d' });
    const { cluster, clock, calls, worker, api, stop } = storedFleet({ configure });
    const operator = await api();
    const spec = { rrule, startAt, except: ['2027-03-03'] };
    const { nextRuns } = operator.schedules.preview(spec, { count: 3 });
    await operator.schedules.set('digest', 'a', spec);
    await stop(operator);
    clock.stall('8d');

    await worker();
    await cluster.advance('1m');

    expect(instants(calls)).toEqual(['03-01T13:00', '03-05T13:00', '03-08T13:00']);
    expect(calls.map(({ scheduledAt }) => scheduledAt.toISOString())).toEqual(nextRuns);
  });

  it('runs once across replicas and can be backfilled, as a task in code', async () => {
    const { cluster, joinMany } = createFleet((schedule) =>
      schedule
        .call('report', () => {})
        .rrule(rrule, { startAt })
        .except(['2027-02-24']),
    );
    const [{ registry }] = await joinMany(2);

    await registry.backfill('report', { from: new Date('2027-02-22'), to: new Date('2027-02-28') });
    await cluster.advance('61m');

    expect(instants(cluster.runs())).toEqual(['02-22T13:00', '02-26T13:00', '03-01T13:00']);
  });
});

describe('deleteMany', () => {
  const HOURLY = { cron: '0 * * * *' };

  async function tenants() {
    const fleet = storedFleet();
    const replica = await fleet.api();
    for (const handler of ['digest', 'report']) {
      const specs = ['7', '7/a', '7/b', '70'].map((id) => ({ id, ...HOURLY }));
      await replica.schedules.setMany(handler, specs);
    }
    const idsOf = async (handler) =>
      (await replica.schedules.list(handler)).rows.map(({ id }) => id);
    return { ...replica, idsOf };
  }

  it.each([
    [{ id: 7 }, 2, ['7/a', '7/b', '70'], ['7/a', '7/b', '70']],
    [{ prefix: '7/' }, 4, ['7', '70'], ['7', '70']],
    [{ prefix: '7/', handler: 'report' }, 2, ['7', '7/a', '7/b', '70'], ['7', '70']],
  ])('deletes %j', async (options, count, digests, reports) => {
    const { schedules, idsOf } = await tenants();

    expect(await schedules.deleteMany(options)).toBe(count);

    expect([await idsOf('digest'), await idsOf('report')]).toEqual([digests, reports]);
    expect(await schedules.deleteMany(options)).toBe(0);
  });

  it.each([
    undefined,
    { handler: 'digest' },
    { id: undefined },
    { id: null },
    { id: '' },
    { prefix: '' },
    { prefix: 7 },
    { id: 7, prefix: '7' },
    { id: 7, handler: '' },
    { id: 7, handlers: ['report'] },
  ])('refuses %j, and deletes nothing', async (options) => {
    const { schedules, idsOf } = await tenants();

    await expect(schedules.deleteMany(options)).rejects.toMatchObject({ name: 'SchedulingError' });

    expect(await idsOf('digest')).toHaveLength(4);
  });

  it('goes a page at a time, past what it cannot read, and reads no other tenant', async () => {
    const { schedules, store } = await storedFleet().api();
    await schedules.setMany('digest', [...many(2100, HOURLY), { id: 'other', ...HOURLY }]);
    await store.index.swap(COLLECTION, 'tenant-x', undefined, { value: 'garbage', score: 0 });
    const { list } = store.index;
    const pages = [];
    store.index.list = async (...args) => {
      const page = await list(...args);
      pages.push(page.entries.length);
      return page;
    };

    expect(await schedules.deleteMany({ handler: 'digest', prefix: 'tenant-' })).toBe(2101);

    expect([pages, await schedules.count('digest')]).toEqual([[1000, 1000, 101], 1]);
  });
});
