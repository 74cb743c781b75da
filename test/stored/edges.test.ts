import { expect, it } from 'vitest';
import { times } from '../support/app.js';
import { loseNextReply } from '../support/unreliable-store.js';
import { many, storedFleet } from './digests.js';

const EVERY_MINUTE = { cron: '* * * * *' };
const AT_NOON = { cron: '0 12 * * *' };
const collection = (kind) => `scheduling:nestjs-scheduling:${kind}:digest`;
const UNAWAITED = { awaitRuns: false };

it('gives a filter a minute, meanwhile scans no faster, and then goes on', async () => {
  const hangs = ({ scheduledAt }) => scheduledAt.getUTCMinutes() > 0 || new Promise(() => {});
  const configure = (s) => s.concurrency(1).when(hangs);
  const { cluster, calls, worker } = storedFleet({ configure });
  const { schedules, errors, store } = await worker();
  await schedules.set('digest', 'a', { cron: '*/2 * * * *' });

  await cluster.advance('3m', UNAWAITED);

  expect(times(calls)).toEqual(['12:02:00']);
  expect(errors).toMatchObject([{ id: 'a', source: 'filter' }]);
  expect(store.calls.scan).toBeLessThan(120);
});

it("does not let a filter's no to the old instant cost a timer its new one", async () => {
  const isMoved = async ({ scheduledAt }) => {
    if (scheduledAt.getUTCHours() === 11) return true;
    await schedules.set('digest', 'a', { at: '2027-03-01 11:00' });
    return false;
  };
  const { cluster, calls, worker } = storedFleet({ configure: (s) => s.when(isMoved) });
  const { schedules } = await worker();
  await schedules.set('digest', 'a', { at: '2027-03-01 12:00' });

  await cluster.advance('1m');

  expect([times(calls), cluster.missed()]).toEqual([['11:00:00'], []]);
});

it('does not let a withdrawn claim on the old instant cost a timer its new one', async () => {
  const { cluster, calls, worker, api } = storedFleet();
  const [{ store }, { schedules }] = [await worker(), await api()];
  await schedules.set('digest', 'a', { at: '2027-03-01 12:00' });
  await cluster.advance('29s');
  store.faults.afterSwap = async () => {
    store.faults.afterSwap = undefined;
    await schedules.set('digest', 'a', { at: '2027-03-01 11:00' });
    throw new Error('ECONNRESET');
  };

  await cluster.advance('1m');

  expect(times(calls)).toEqual(['11:00:00']);
  expect(await schedules.get('digest', 'a')).toMatchObject({ runs: 1 });
});

it('keeps a timer that was due before its pause began', async () => {
  const { cluster, calls, worker, api } = storedFleet();
  const { schedules } = await api();
  await schedules.set('digest', 'a', { at: '2027-03-01 11:00' });
  await schedules.pause('digest', 'a');
  await cluster.advance('1m');
  await schedules.resume('digest', 'a');

  await worker();
  await cluster.advance('1s');

  expect([times(calls), cluster.missed()]).toEqual([['11:00:00'], []]);
  expect(await schedules.history('digest', 'a')).toMatchObject([{ status: 'succeeded' }]);
});

it('keeps a timer that is paused while it waits to replace a run', async () => {
  const { cluster, calls, worker } = storedFleet({
    handle: (_, work) => work('1m'),
    configure: (s) => s.whenOverlapping('replace'),
  });
  const { schedules } = await worker();
  await schedules.set('digest', 'a', { at: '2027-03-01 11:59' });
  await cluster.advance('1s');
  await schedules.set('digest', 'a', { at: '2027-03-01 12:00' });
  await cluster.advance('35s');

  await schedules.pause('digest', 'a');
  await cluster.advance('5m');
  await schedules.resume('digest', 'a');
  await cluster.advance('5s');

  expect(times(calls)).toEqual(['11:59:00', '12:00:00']);
});

it.each([
  ['data', { data: 1 }, ['12:00:00', '12:01:00']],
  ['limit', { limit: 1 }, ['12:00:00']],
  ['end', { endAt: '2027-03-01 12:00:30' }, ['12:00:00']],
  ['start', { startAt: '2027-03-02' }, ['12:00:00']],
])('starts a queued occurrence only if the new %s allows it', async (_what, edit, expected) => {
  const { cluster, calls, worker } = storedFleet({
    handle: (_, work) => work('90s'),
    configure: (s) => s.whenOverlapping('queue'),
  });
  const { schedules } = await worker();
  await schedules.set('digest', 'a', EVERY_MINUTE);
  await cluster.advance('100s');

  await schedules.set('digest', 'a', { ...EVERY_MINUTE, ...edit });
  await cluster.advance('30s');

  expect(times(calls)).toEqual(expected);
});

it.each([
  ['queue', (s) => s.whenOverlapping('queue'), '0s'],
  ['catch-up', (s) => s.catchUp('all'), '1h'],
])('works off its %s after its end, and then rests', async (_what, configure, downtime) => {
  const fleet = storedFleet({ handle: (_, work) => work('70s'), configure });
  const { cluster, calls, worker, api } = fleet;
  const { schedules, store } = await api();
  await schedules.set('digest', 'a', { ...EVERY_MINUTE, endAt: '2027-03-01 12:03' });
  await cluster.advance(downtime);

  await worker();
  await cluster.advance('20m');

  expect(calls).toHaveLength(4);
  expect(await store.index.count(collection('stored'), { through: 1e15 })).toBe(0);
});

it('keeps its last occurrence through an edit that comes while that waits', async () => {
  const { cluster, calls, worker, api } = storedFleet();
  const { schedules } = await api();
  const spec = { ...AT_NOON, endAt: '2027-03-01 12:00' };
  await schedules.set('digest', 'a', spec);
  await cluster.advance('5m');

  await schedules.set('digest', 'a', { ...spec, data: 'new' });
  await worker();
  await cluster.advance('1s');

  expect(calls).toMatchObject([{ data: 'new' }]);
});

it('waits out its jitter after downtime without a write each second', async () => {
  const { cluster, calls, worker, api } = storedFleet({ configure: (s) => s.jitter('50m') });
  await (await api()).schedules.setMany('digest', many(5, { cron: '0 * * * *' }));
  await cluster.advance('121m');

  const { store } = await worker();
  await cluster.advance('55m');

  expect(calls).toHaveLength(5);
  expect(store.calls.swap).toBeLessThan(50);
});

it('removes a deleted schedule whose replica dies in mid-run, and reports the run', async () => {
  const { cluster, worker, kill } = storedFleet({ handle: (_, work) => work('1h') });
  const doomed = await worker();
  await doomed.schedules.set('digest', 'a', AT_NOON);
  await cluster.advance('40s');
  const { schedules, store, errors } = await worker();

  await schedules.delete('digest', 'a');
  kill(doomed);
  await cluster.advance('3m');

  expect(await store.index.count(collection('stored'))).toBe(0);
  expect(await store.index.count(collection('deleted'))).toBe(0);
  expect(errors).toMatchObject([{ id: 'a', error: { code: 'RUN_ABANDONED' } }]);
  expect(cluster.missed()).toEqual([]);
});

it('logs a few of the occurrences that downtime has cost, and counts the rest', async () => {
  const { cluster, worker, api } = storedFleet();
  await (await api()).schedules.setMany('digest', many(500, AT_NOON));
  await cluster.advance('2h');

  const { logs } = await worker();
  await cluster.advance('2m');

  expect(cluster.missed()).toHaveLength(500);
  expect(logs.length).toBeLessThan(30);
  expect(logs.at(-1)).toMatch(/^warn: 980 more lines about schedules of "digest"/);
});

it('waits quietly while the store reads but refuses writes, and then runs each once', async () => {
  const { cluster, calls, worker } = storedFleet();
  const { schedules, store } = await worker();
  await schedules.setMany('digest', many(200, AT_NOON));
  const { swap } = store.index;
  let refused = 0;
  store.index.swap = () => (refused++, Promise.reject(new Error('OOM')));

  await cluster.advance('90s');
  store.index.swap = swap;
  loseNextReply(store);
  await cluster.advance('10s');

  expect(refused).toBeLessThan(5000);
  expect(new Set(calls.map(({ id }) => id)).size).toBe(200);
  expect(calls).toHaveLength(200);
});

it('moves an entry whose score is too low back to its place', async () => {
  const { cluster, calls, worker } = storedFleet();
  const { schedules, store } = await worker();
  await schedules.set('digest', 'a', AT_NOON);
  const [value] = (await store.index.read(collection('stored'), ['a'])).values;
  await store.index.swap(collection('stored'), 'a', value, { value, score: 1 });

  await cluster.advance('1m');

  expect(times(calls)).toEqual(['12:00:00']);
  expect(store.calls.scan).toBeLessThan(40);
});
