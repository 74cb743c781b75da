import { describe, expect, it } from 'vitest';
import { times } from '../support/app.js';
import {
  current,
  DIRECTIONS,
  mixedCluster,
  NEW_ROW_FIELDS,
  nothing,
  released,
  untilAborted,
} from './versions.js';

const invoices = (schedule) => schedule.call('invoices', nothing).everyMinute();

/** A replica of each version, on a store that 0.1 used first. */
async function bothVersions(first, second, tasks, tasksOfSecond = tasks) {
  const cluster = mixedCluster();
  await (await cluster.start(released, tasks)).close();
  const one = await cluster.start(first, tasks);
  return { ...cluster, one, other: await cluster.start(second, tasksOfSecond) };
}

describe.each(DIRECTIONS)('$name', ({ first, second }) => {
  it.each([
    ['pause', 'resume', 'paused'],
    ['pauseAll', 'resumeAll', 'paused'],
    ['enterMaintenance', 'leaveMaintenance', 'inMaintenance'],
  ])('%s() holds both until the other calls %s()', async (off, on, field) => {
    const { one, other, advance, started, missed } = await bothVersions(first, second, invoices);

    for (let round = 0; round < 2; round++) {
      await one.registry[off]('invoices');
      await advance('2m');
      expect((await other.registry.get('invoices'))[field]).toBe(true);
      await other.registry[on]('invoices');
      await advance('1m');
      expect((await one.registry.get('invoices'))[field]).toBe(false);
    }

    expect(times(started)).toEqual(['12:02:00', '12:05:00']);
    expect(missed).toEqual([]);
  });

  it('a pause also holds a task that runs on every server', async () => {
    const tasks = (schedule) => invoices(schedule).onEveryServer();
    const { one, other, advance, started, missed } = await bothVersions(first, second, tasks);

    await advance('1m');
    await one.registry.pause('invoices');
    await advance('2m');
    await other.registry.resume('invoices');
    await advance('1m');

    expect(times(started)).toEqual(['12:00:00', '12:00:00', '12:03:00', '12:03:00']);
    expect(missed).toEqual([]);
  });

  it('a long run keeps the other out, which then goes on with a higher token', async () => {
    const { start, advance, clock, started, missed, abandoned } = mixedCluster();
    const tokens = [];
    const tasks = (duration) => (schedule) =>
      schedule
        .call('invoices', ({ fencingToken }) => tokens.push(fencingToken) && clock.sleep(duration))
        .everyMinute();
    await (await start(released, tasks('1s'))).close();
    const leaving = await start(first, tasks('150s'), { shutdownTimeout: '5m' });
    await advance('31s');

    const { registry, health } = await start(second, tasks('1s'));
    const closed = leaving.close();
    await advance('2m');
    expect(await registry.get('invoices')).toMatchObject({ running: true });
    await advance('70s');
    await closed;

    expect(times(started)).toEqual(['12:00:00', '12:03:00']);
    expect(tokens[1]).toBeGreaterThan(tokens[0]);
    expect([missed, abandoned]).toEqual([[], []]);
    expect(await registry.history('invoices')).toMatchObject([
      { status: 'succeeded' },
      { status: 'skipped', reason: 'overlap', count: 2 },
      { status: 'succeeded', durationMs: 150_000 },
    ]);
    expect(await health()).toEqual({ status: 'up' });
  });

  it('releaseLock() aborts the run of the other', async () => {
    const { start, advance, abandoned } = mixedCluster();
    const signals = [];
    const run = (context) => signals.push(context.signal) && untilAborted(context);
    const tasks = (schedule) => schedule.call('invoices', run).hourly();
    await (await start(released, tasks)).close();
    await start(first, tasks);
    await advance('31s');
    const { registry } = await start(second, tasks);

    expect(await registry.releaseLock('invoices')).toBe(true);
    await advance('20s');

    expect(signals).toMatchObject([{ reason: { code: 'LOCK_LOST' } }]);
    expect(times(abandoned)).toEqual(['12:00:00']);
  });

  it('a held lock outlasts its lease, and then goes to each waiter in turn', async () => {
    const { one, other, advance, clock } = await bothVersions(first, second, nothing);
    const held = await one.locks.acquire('ledger');
    const turns = [];
    const takeTurn = async ({ locks }) => {
      const lock = await locks.acquire('ledger', { wait: '5m' });
      const from = clock.now();
      await clock.sleep('5s');
      turns.push({ from, to: clock.now(), token: lock.fencingToken, isLost: lock.signal.aborted });
      await lock.release();
    };
    const waiting = [other, one, other].map(takeTurn);

    await advance('1m');
    expect([turns, held.signal.aborted]).toEqual([[], false]);
    await held.release();
    await advance('30s');
    await Promise.all(waiting);

    turns.forEach(({ from, token, isLost }, index) => {
      expect(from).toBeGreaterThanOrEqual(turns[index - 1]?.to ?? 0);
      expect(token).toBeGreaterThan(turns[index - 1]?.token ?? held.fencingToken);
      expect(isLost).toBe(false);
    });
  });

  it('the lock of a dead holder with a dead waiter is free after its lease', async () => {
    const { one, other, start, advance } = await bothVersions(first, second, nothing);
    const waiter = await start(first, nothing);
    const held = await one.locks.acquire('ledger');
    waiter.locks.acquire('ledger', { wait: '5m' }).catch(nothing);
    await advance('1s');
    one.cutOff();
    waiter.cutOff();

    expect(await other.locks.acquire('ledger')).toBeUndefined();
    await advance('31s');

    expect((await other.locks.acquire('ledger')).fencingToken).toBeGreaterThan(held.fencingToken);
  });

  it('both give the same rows and the same health', async () => {
    const { one, other, advance, started, errors } = await bothVersions(first, second, invoices);

    const rowsOf = async ({ registry }) =>
      (await registry.list()).map((row) => ({ ...NEW_ROW_FIELDS, ...row }));

    await advance('3m');
    await one.registry.run('invoices');
    await advance('1s');
    await other.registry.run('invoices');
    await advance('1s');

    expect(started).toHaveLength(5);
    expect(await one.registry.history('invoices')).toHaveLength(5);
    expect(await one.registry.history('invoices')).toEqual(
      await other.registry.history('invoices'),
    );
    expect(await rowsOf(one)).toEqual(await rowsOf(other));
    expect([await one.health(), await other.health()]).toEqual([
      { status: 'up' },
      { status: 'up' },
    ]);
    expect(errors).toEqual([]);
  });

  it('no occurrence runs twice or is lost when the store loses its data', async () => {
    const { data, advance, started, one, other } = await bothVersions(first, second, invoices);
    await advance('45s');

    data.loseData();
    await advance('2m');

    expect(times(started)).toEqual(['12:00:00', '12:01:00', '12:02:00']);
    expect([await one.health(), await other.health()]).toEqual([
      { status: 'up' },
      { status: 'up' },
    ]);
  });
});

describe('a deploy that upgrades and also changes a schedule', () => {
  const at = (time) => (schedule) => schedule.call('invoices', nothing).dailyAt(time);

  it('does not lose the day’s run to an earlier time', async () => {
    const { start, advance, started } = mixedCluster('2027-03-01T02:59:30Z');
    const yesterday = await start(released, at('3:00'));
    await advance('1m');
    await yesterday.close();
    await advance('1400m');
    const old = await start(released, at('3:00'));

    await start(current, at('2:00'));
    await advance('2m');
    await old.close();
    await advance('1h');

    expect(times(started)).toEqual(['03:00:00', '02:00:00']);
  });

  it('does not repeat the day’s run at an earlier time', async () => {
    const { start, advance, started } = mixedCluster('2027-03-01T02:59:30Z');
    const old = await start(released, at('3:00'));
    await advance('1m');

    await start(current, at('2:50'));
    await advance('2m');
    await old.close();
    await advance('1h');

    expect(times(started)).toEqual(['03:00:00']);
  });
});
