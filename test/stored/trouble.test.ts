import { describe, expect, it } from 'vitest';
import { many, storedFleet } from './digests.js';

const HOURLY = { cron: '0 * * * *' };
const FAILING = { only: 'failing' };
const idsOf = ({ rows }) => rows.map(({ id }) => id);

function failingFleet(broken) {
  return storedFleet({
    async handle({ id }, work) {
      await work('5s');
      if (broken.has(id)) throw new Error('no mailbox');
    },
  });
}

it('finds the failing among many without reading the rest, until they succeed or go', async () => {
  const broken = new Set(['tenant-17', 'tenant-3', 'tenant-42']);
  const { cluster, worker, api } = failingFleet(broken);
  const [, { schedules, store }] = [await worker(), await api()];
  await schedules.setMany('digest', many(300, HOURLY));
  await cluster.advance('32s');
  expect(await schedules.count('digest', FAILING)).toBe(0);
  await cluster.advance('10m');

  const before = store.traffic.size;
  const first = await schedules.list('digest', { ...FAILING, limit: 2 });
  const second = await schedules.list('digest', { ...FAILING, after: first.next });
  expect([idsOf(first), idsOf(second)]).toEqual([['tenant-17', 'tenant-3'], ['tenant-42']]);
  expect(first.rows[0].lastRun).toMatchObject({ status: 'failed', error: 'no mailbox' });
  expect(store.traffic.size - before).toBeLessThan(10_000);

  broken.delete('tenant-3');
  await schedules.delete('digest', 'tenant-42');
  await cluster.advance('1h');
  expect(await schedules.count('digest', FAILING)).toBe(1);
  expect(idsOf(await schedules.list('digest', FAILING))).toEqual(['tenant-17']);
});

it('counts a run whose replica has died as failing', async () => {
  const { cluster, worker, kill } = failingFleet(new Set());
  const doomed = await worker();
  await doomed.schedules.set('digest', 'a', HOURLY);
  await cluster.advance('32s');

  kill(doomed);
  const { schedules } = await worker();
  await cluster.advance('1m');

  const { rows } = await schedules.list('digest', FAILING);
  expect(rows).toMatchObject([{ id: 'a', lastRun: { status: 'abandoned' } }]);
});

it('leaves out and removes a mark that a crash has left behind', async () => {
  const { cluster, worker } = failingFleet(new Set());
  const { schedules, store } = await worker();
  await schedules.set('digest', 'a', HOURLY);
  const mark = { value: '1', score: cluster.clock.now() };
  await store.index.swap('scheduling:nestjs-scheduling:failing:digest', 'a', undefined, mark);
  expect(await schedules.count('digest', FAILING)).toBe(1);
  await cluster.advance('2m');

  expect(await schedules.list('digest', FAILING)).toEqual({ rows: [] });
  expect(await schedules.count('digest', FAILING)).toBe(0);
});

it('finds those that no replica has taken up, the oldest first', async () => {
  const { cluster, api } = storedFleet();
  const { schedules } = await api();
  await schedules.setMany('digest', many(50, { cron: '0 3 * * *' }));
  await schedules.set('digest', 'a', { at: '2027-03-01 12:05' });
  await schedules.set('digest', 'b', HOURLY);
  await schedules.set('digest', 'c', { at: '2027-03-01 12:09' });
  await cluster.advance('10m');

  expect(idsOf(await schedules.list('digest', { only: 'late' }))).toEqual(['b', 'a']);
  expect(await schedules.count('digest', { only: 'late' })).toBe(2);
  await expect(schedules.list('digest', { only: 'late', prefix: 'a' })).rejects.toThrow('"prefix"');
  await expect(schedules.count('digest', { only: 'sad' })).rejects.toThrow('"failing" or "late"');
});

describe('schedules that a pause has held up', () => {
  it('are not reported as unhandled while their only worker restarts', async () => {
    const { cluster, worker, api, stop, inAWhile } = storedFleet();
    const watcher = await api();
    const first = await worker();
    await watcher.schedules.set('digest', 'a', { at: inAWhile(1000) });
    await watcher.registry.pauseAll();
    await cluster.advance('290s');

    await stop(first);
    await cluster.advance('50s');
    const duringRestart = [...watcher.errors];
    await cluster.advance('70s');

    expect(duringRestart).toEqual([]);
    expect(watcher.errors).toMatchObject([{ error: { code: 'UNHANDLED_SCHEDULE' } }]);
  });
});

describe('a schedule that cannot be read', () => {
  const DAMAGES = {
    garbage: () => 'garbage',
    later: () => '[3]',
    zone: (text) => text.replace('Asia/Tokyo', 'Mars/Base'),
  };

  async function damagedFleet() {
    const fleet = storedFleet();
    const replica = await fleet.worker({ namespace: 'app' });
    const { schedules, store } = replica;
    for (const [id, damage] of Object.entries(DAMAGES)) {
      await schedules.set('digest', id, { ...HOURLY, timezone: 'Asia/Tokyo' });
      const [text] = (await store.index.read('scheduling:app:stored:digest', [id])).values;
      await store.index.swap('scheduling:app:stored:digest', id, text, {
        value: damage(text),
        score: 0,
      });
    }
    return { ...fleet, ...replica };
  }

  it('is reported once, as is each other one, and can be deleted', async () => {
    const { cluster, schedules, errors } = await damagedFleet();
    await cluster.advance('5m');
    expect(errors.map(({ id }) => id).sort()).toEqual(Object.keys(DAMAGES));

    for (const id of Object.keys(DAMAGES)) expect(await schedules.delete('digest', id)).toBe(true);

    expect(await schedules.list('digest')).toEqual({ rows: [] });
  });

  it('is replaced by set, unless a later release wrote it', async () => {
    const { cluster, schedules, calls } = await damagedFleet();

    await schedules.set('digest', 'garbage', HOURLY);
    await schedules.set('digest', 'zone', HOURLY);
    await expect(schedules.set('digest', 'later', HOURLY)).rejects.toThrow('format version 3');
    await cluster.advance('1m');

    expect(calls.map(({ id }) => id).sort()).toEqual(['garbage', 'zone']);
  });

  it.each([
    ['is of a later release', () => '[3]', /format version 3/],
    ['has an unknown zone', (text) => text.replace('Asia/Tokyo', 'Mars/Base'), /Mars\/Base/],
  ])('has a row that says so if it %s, beside those of the others', async (_, damage, message) => {
    const { schedules, store } = await storedFleet().api({ namespace: 'app' });
    await schedules.setMany('digest', many(3, { cron: '0 9 * * *', timezone: 'Asia/Tokyo' }));
    const place = ['scheduling:app:stored:digest', 'tenant-1'];
    const [text] = (await store.index.read(place[0], [place[1]])).values;
    await store.index.swap(...place, text, { value: damage(text), score: 0 });

    const { rows } = await schedules.list('digest');

    expect(rows.map(({ id, cron, storeError }) => [id, cron, storeError])).toEqual([
      ['tenant-0', '0 9 * * *', undefined],
      ['tenant-1', null, expect.stringMatching(message)],
      ['tenant-2', '0 9 * * *', undefined],
    ]);
    await expect(schedules.get('digest', 'tenant-1')).rejects.toThrow(message);
  });
});
