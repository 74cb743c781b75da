import { expect, it } from 'vitest';
import { storedFleet } from './digests.js';

async function linesOf(schedules) {
  const lines = [];
  for await (const page of schedules.export('digest')) {
    lines.push(...page.map(({ schedule }) => JSON.parse(JSON.stringify(schedule))));
  }
  return lines;
}

/** Imports into another namespace, and resolves to the ids that run there in the next minute. */
async function runsAfterMove({ cluster, calls, worker }, lines, namespace = 'new') {
  const { schedules, number } = await worker({ namespace });
  for (const line of [...lines, ...lines]) await schedules.import(line);
  await cluster.advance('1m');
  const ids = calls.filter(({ replica }) => replica === number).map(({ id }) => id);
  return { schedules, ids: ids.sort() };
}

it('keeps every kind of spec as it is', async () => {
  const fleet = storedFleet();
  const { schedules } = await fleet.worker();
  await schedules.setMany('digest', [
    { id: 'a', cron: '15 0 9 L * *', timezone: 'Asia/Kolkata', data: null, limit: 3 },
    { id: 'b', every: '90061001ms', startAt: '2027-04-01 9:00', endAt: '2028-01-01', data: [0] },
    { id: 'c', at: new Date('2027-05-01T01:02:03.004Z'), timezone: 'America/Lima' },
    { id: 'd', cron: '@weekly' },
    { id: 'e', every: '14d' },
    { id: 'f', every: '336h', startAt: '2027-03-02 9:00', timezone: 'Europe/Berlin' },
    { id: 'g', every: '3 months', startAt: '2027-03-28 2:30', timezone: 'Europe/Berlin' },
    { id: 'h', rrule: 'FREQ=WEEKLY;COUNT=9', startAt: '2027-02-01 9:00', except: ['2027-03-08'] },
  ]);

  const moved = await runsAfterMove(fleet, await linesOf(schedules));

  expect(await moved.schedules.list('digest')).toEqual(await schedules.list('digest'));
});

it('keeps pauses, counts, and what has run and what has not', async () => {
  const fleet = storedFleet({ handle: ({ id }, work) => id === 'cut-short' && work('20d') });
  const { cluster, worker, api, kill } = fleet;
  const [old, { schedules }] = [await worker(), await api({ enabled: false })];
  await schedules.setMany('digest', [
    { id: 'ran', at: '2027-03-01 12:00' },
    { id: 'cut-short', at: '2027-03-01 12:00' },
    { id: 'used-up', cron: '* * * * *', limit: 1 },
    { id: 'paused', cron: '* * * * *' },
    { id: 'has-had-today', cron: '0 12 * * *' },
    { id: 'outstanding', cron: '2 12 * * *' },
    { id: 'waiting', at: '2027-03-01 12:02' },
  ]);
  await schedules.pause('digest', 'paused');
  await cluster.advance('1m');
  kill(old);
  await cluster.advance('5m');

  const moved = await runsAfterMove(fleet, await linesOf(schedules));

  expect(moved.ids).toEqual(['cut-short', 'outstanding', 'waiting']);
  expect(await moved.schedules.get('digest', 'used-up')).toMatchObject({
    runs: 1,
    nextRunAt: null,
  });
  expect(await moved.schedules.get('digest', 'paused')).toMatchObject({ paused: true });
  expect(await moved.schedules.get('digest', 'cut-short')).toMatchObject({ runs: 1 });
});

it('runs a timer that has waited for over a week, and not one that ran as long ago', async () => {
  const timer = { handler: 'digest', at: '2027-01-01T00:00:00Z' };
  const lines = [
    { ...timer, id: 'waiting', doneThrough: '2026-12-01T00:00:00Z' },
    { ...timer, id: 'ran', runs: 1, doneThrough: timer.at },
  ];

  expect((await runsAfterMove(storedFleet(), lines)).ids).toEqual(['waiting']);
});

it('brings its progress to a schedule that the app has set already', async () => {
  const fleet = storedFleet();
  const { schedules } = await fleet.api({ namespace: 'new' });
  const [timer, minutely] = [{ at: '2027-03-01T11:00:00Z' }, { cron: '* * * * *' }];
  await schedules.set('digest', 'a', timer);
  await schedules.set('digest', 'b', minutely);

  await schedules.import({ handler: 'digest', id: 'a', ...timer, doneThrough: timer.at });
  await schedules.import({ handler: 'digest', id: 'b', ...minutely, paused: true });

  expect((await runsAfterMove(fleet, [])).ids).toEqual([]);
});

it.each([
  [{ paused: 'yes' }, '"paused" must be true or false'],
  [{ runs: -1 }, '"runs" must be a whole number'],
  [{ doneThrough: '2030-01-01' }, 'has yet to come'],
  [{ pausd: true }, 'Did you mean "paused"'],
])('refuses a line with %j', async (fields, message) => {
  const { schedules } = await storedFleet().api();
  const line = { handler: 'digest', id: 'a', every: '1h', ...fields };

  await expect(schedules.import(line)).rejects.toThrow(message);
});
