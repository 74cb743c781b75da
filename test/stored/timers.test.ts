import { expect, it } from 'vitest';
import { StoredSchedules } from '../../lib/index.js';
import { boot, createCluster, times } from '../support/app.js';
import { handling, HOLDS, storedFleet } from './digests.js';

it('starts on time when another process sets it three seconds ahead, whenever that is', async () => {
  const { cluster, calls, worker, api, inAWhile } = storedFleet();
  const [, , , { schedules }] = [await worker(), await worker(), await worker(), await api()];

  for (let n = 0; n < 30; n++) {
    await schedules.set('digest', n, { at: inAWhile(3000) });
    await cluster.advance('4321ms');
  }

  expect(calls.map(({ at, scheduledAt }) => at - scheduledAt)).toEqual(Array(30).fill(0));
});

it('waits however long no replica handles it, and is reported once meanwhile', async () => {
  const cluster = createCluster();
  const api = await boot([handling('digests', () => {})], { cluster });
  await api.app.get(StoredSchedules).set('digest', 'a', { at: '2027-03-01 12:00' });
  await cluster.advance('10d');
  expect(api.errors).toMatchObject([{ name: 'digest', error: { code: 'UNHANDLED_SCHEDULE' } }]);
  expect(api.errors[0].error.message).toMatch(/due since 2027-03-01T12:00.*Did you mean "digests"/);

  await boot([handling('digest', () => {})], { cluster });
  await cluster.advance('1s');

  expect(cluster.runs()).toMatchObject([{ id: 'a', status: 'succeeded' }]);
  expect(times(cluster.runs())).toEqual(['12:00:00']);
});

it('runs once however often it is set, and is removed a week later for good', async () => {
  const cluster = createCluster();
  const { app } = await boot([handling('remind', () => {})], { cluster });
  const schedules = app.get(StoredSchedules);
  const set = (data) => schedules.set('remind', 'a', { at: '2027-03-01T11:00:00Z', data });

  for (let day = 0; day < 7; day++) {
    await set(day);
    await cluster.advance('23h');
  }
  expect(await schedules.get('remind', 'a')).toMatchObject({ nextRunAt: null, runs: 1 });
  await cluster.advance('8h');

  expect(await schedules.count('remind')).toBe(0);
  await expect(set(7)).rejects.toThrow('more than 7d ago');
  expect(cluster.runs()).toHaveLength(1);
});

it.each(HOLDS)('waits under %s, and starts afterwards', async (_what, hold, lift) => {
  const { cluster, calls, worker, api, inAWhile } = storedFleet();
  const [, operator] = [await worker(), await api()];
  await operator.schedules.set('digest', 'a', { at: inAWhile(30_000) });
  await hold(operator);
  await cluster.advance('10m');
  expect(calls).toEqual([]);

  await lift(operator);
  await cluster.advance('5s');

  expect(times(calls)).toEqual(['12:00:00']);
});

it.each([
  ['is resumed by default', undefined, [0, 1]],
  ['is not resumed with a max of 0', (s) => s.resumable({ max: 0 }), [0]],
])('%s when its replica dies', async (_what, configure, resumed) => {
  const fleet = storedFleet({ handle: (_, work) => work('20s'), configure });
  const { cluster, calls, worker, kill, inAWhile } = fleet;
  const replicas = [await worker(), await worker()];
  await replicas[0].schedules.set('digest', 'a', { at: inAWhile(5000) });
  await cluster.advance('10s');

  kill(replicas[calls[0].replica]);
  await cluster.advance('2m');

  expect(calls.map((call) => call.resumed)).toEqual(resumed);
});

it('goes on within five seconds on another replica when a deploy cuts it short', async () => {
  const handle = ({ signal }, work) => work('1m', signal);
  const { cluster, calls, worker, stop, inAWhile } = storedFleet({ handle });
  const replicas = [await worker(), await worker()];
  await replicas[0].schedules.set('digest', 'a', { at: inAWhile(5000) });
  await cluster.advance('10s');

  await stop(replicas[calls[0].replica]);
  await cluster.advance('5s');

  expect(calls.map((call) => call.resumed)).toEqual([0, 1]);
});

it('can be set again by its own run, and then waits for that run to end', async () => {
  const handle = async ({ id, data }, work) => {
    if (data < 3) await schedules.set('digest', id, { at: inAWhile(1000), data: data + 1 });
    await work('10s');
  };
  const { cluster, calls, worker, inAWhile } = storedFleet({ handle });
  const [{ schedules }] = [await worker(), await worker()];
  await schedules.set('digest', 'a', { at: inAWhile(5000), data: 1 });

  await cluster.advance('1m');

  expect(calls.map(({ data, at }) => [data, at - calls[0].at])).toEqual([
    [1, 0],
    [2, 10_000],
    [3, 20_000],
  ]);
});

it('runs only for its last instant when it is moved, be that earlier, later or past', async () => {
  const { cluster, calls, worker, api } = storedFleet();
  const [, { schedules }] = [await worker(), await api()];
  const moves = { earlier: '12:01', later: '12:09', past: '11:00' };
  for (const [id, time] of Object.entries(moves)) {
    await schedules.set('digest', id, { at: '2027-03-01 12:05' });
    await schedules.set('digest', id, { at: `2027-03-01 ${time}` });
  }

  await cluster.advance('20m');

  expect(times(calls)).toEqual(['11:00:00', '12:01:00', '12:09:00']);
});

it('turns into a recurring schedule and back', async () => {
  const { cluster, calls, worker } = storedFleet();
  const { schedules } = await worker();
  await schedules.set('digest', 'a', { at: '2027-03-01 12:30' });
  await schedules.set('digest', 'a', { cron: '* * * * *' });
  await cluster.advance('2m');
  await schedules.set('digest', 'a', { at: '2027-03-01 12:10' });

  await cluster.advance('1h');

  expect(times(calls)).toEqual(['12:00:00', '12:01:00', '12:10:00']);
});
