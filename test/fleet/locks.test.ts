import { describe, expect, it } from 'vitest';
import { createFleet, nothing, on, sum } from '../support/fleet.js';

/** Has each replica take one lock over and over for `duration`, and counts their turns. */
async function takeTurns(fleet, duration, wait = '30s') {
  const turns = fleet.replicas.map(() => 0);
  let [holders, mostHolders, isOver] = [0, 0, false];
  const loops = fleet.replicas.map(async ({ locks, number }) => {
    const work = async () => {
      mostHolders = Math.max(mostHolders, ++holders);
      if (!isOver) turns[number]++;
      await fleet.clock.sleep('5ms');
      holders--;
    };
    while (!isOver) await locks.run('key', work, { wait });
  });
  await fleet.advance(duration);
  isOver = true;
  await fleet.outcomeOf(Promise.all(loops));
  expect(mostHolders).toBe(1);
  return turns;
}

describe('a lock at a distance', () => {
  it('stays with a far holder while near waiters queue', async () => {
    const fleet = createFleet();
    const [holder, ...waiters] = await fleet.joinMany(11, []);
    fleet.setForAll({ roundTripMs: 2 });
    holder.store.faults.roundTripMs = 200;
    const lock = await fleet.outcomeOf(holder.locks.acquire('key'));
    let entered = 0;
    const waiting = waiters.map(({ locks }) => locks.run('key', () => entered++, { wait: '2m' }));
    await fleet.advance('45s');

    expect([lock.signal.aborted, entered]).toEqual([false, 0]);
    await fleet.outcomeOf(Promise.all([lock.release(), ...waiting]));
    expect(entered).toBe(10);
  });

  it('gives a far replica its turns', async () => {
    const fleet = createFleet();
    const [far] = await fleet.joinMany(3, []);
    fleet.setForAll({ roundTripMs: 2 });
    far.store.faults.roundTripMs = 50;
    const turns = await takeTurns(fleet, '15s', '5s');

    expect(turns[0]).toBeGreaterThan(sum(turns) / 10);
  });

  it('serves waiters in order of arrival', async () => {
    const fleet = createFleet();
    const [holder, ...waiters] = await fleet.joinMany(6, []);
    const lock = await holder.locks.acquire('key');
    const [order, waiting] = [[], []];
    for (const [index, { locks, store, number }] of waiters.entries()) {
      store.faults.roundTripMs = [200, 2, 100, 2, 50][index];
      waiting.push(locks.run('key', () => order.push(number), { wait: '1m' }));
      await fleet.advance('1s');
    }
    await fleet.outcomeOf(Promise.all([lock.release(), ...waiting]));

    expect(order).toEqual([1, 2, 3, 4, 5]);
  });

  it.each([2, 50, 200])('honours wait to within a round trip of %i ms', async (roundTripMs) => {
    const fleet = createFleet();
    const [holder, waiter] = await fleet.joinMany(2, []);
    await holder.locks.acquire('key');
    waiter.store.faults.roundTripMs = roundTripMs;
    const askedAt = fleet.clock.now();
    const asking = waiter.locks.acquire('key', { wait: '5s' });
    const [lock, at] = await fleet.outcomeOf(asking.then((got) => [got, fleet.clock.now()]));

    expect(lock).toBeUndefined();
    expect(at - askedAt).toBeGreaterThanOrEqual(5000);
    expect(at - askedAt).toBeLessThanOrEqual(5000 + roundTripMs);
  });

  it.each([10, 20])('has 8 turns a second among %i replicas at 50 ms', async (count) => {
    const fleet = createFleet();
    await fleet.joinMany(count, []);
    fleet.setForAll({ roundTripMs: 50 });
    const turns = await takeTurns(fleet, '15s');

    expect(sum(turns) / 15).toBeGreaterThanOrEqual(8);
    expect(Math.max(...turns) - Math.min(...turns)).toBeLessThanOrEqual(2);
  });

  it('passes over a waiter that has died', async () => {
    const fleet = createFleet();
    const [holder, dying, patient] = await fleet.joinMany(3, []);
    const lock = await holder.locks.acquire('key');
    dying.locks.acquire('key', { wait: '20s' }).catch(nothing);
    await fleet.advance('1s');
    let enteredAt;
    void patient.locks.run('key', () => (enteredAt = fleet.clock.now()), { wait: '1m' });
    await fleet.advance('1s');
    fleet.kill(dying);
    const releasedAt = fleet.clock.now();
    await lock.release();
    await fleet.advance('20s');

    expect(enteredAt - releasedAt).toBeLessThanOrEqual(3000);
  });

  it('stays with a far task that near replicas find due every second', async () => {
    const fleet = createFleet();
    let signal;
    const slow = (context) => ((signal ??= context.signal), fleet.clock.sleep('60s'));
    const tasks = (schedule) => schedule.call('task', slow).everySecond();
    const far = await fleet.join(tasks);
    await fleet.advance('1500ms');
    await fleet.joinMany(5, tasks);
    fleet.setForAll({ roundTripMs: 2 });
    far.store.faults.roundTripMs = 400;
    await fleet.advance('55s');

    expect([signal.aborted, fleet.ran().length]).toEqual([false, 1]);
  });
});

describe('the documented times', () => {
  it('a run keeps its lock through a stall of 26 seconds, whenever that begins', async () => {
    for (const before of ['100ms', '1900ms', '3999ms']) {
      const fleet = createFleet();
      const slow = ({ signal }) => fleet.clock.sleep('40s').then(() => signal.throwIfAborted());
      const { registry, locks } = await fleet.join((s) => s.call('task', slow).yearly());
      const runs = Promise.all([registry.run('task'), locks.run('key', slow)]);
      await fleet.advance(before);
      fleet.clock.stall('26s');
      await fleet.advance('20s');

      expect(await runs).toEqual([{ status: 'succeeded' }, undefined]);
    }
  });

  it('a store call fails after five seconds', async () => {
    const fleet = createFleet();
    const { locks, store } = await fleet.join();
    await fleet.advance('2600ms');
    store.faults.isSilent = true;
    const askedAt = fleet.clock.now();
    const failing = locks.acquire('key').catch((error) => [error.message, fleet.clock.now()]);

    expect(await fleet.outcomeOf(failing)).toEqual([
      expect.stringContaining('no answer within 5s'),
      askedAt + 5000,
    ]);
  });
});

describe('a process', () => {
  it('does not overlap its own run after a stall longer than the lease', async () => {
    const fleet = createFleet();
    let [running, most] = [0, 0];
    const blocks = async () => {
      most = Math.max(most, ++running);
      if (fleet.ran().length === 1) fleet.clock.stall('1200ms');
      await fleet.clock.sleep('2500ms');
      running--;
    };
    const tasks = (schedule) => schedule.call('task', blocks).everySecond();
    const { registry, heard } = await fleet.join(tasks, { lease: '1s' });
    const abandoned = heard('TaskAbandoned');
    await fleet.advance('10s');

    expect([most, abandoned]).toEqual([1, []]);
    expect(fleet.ran().length).toBeGreaterThan(1);
    expect((await registry.history('task')).at(-1)).toMatchObject({ status: 'succeeded' });
  });

  it.each([
    ['its own task', 0],
    ["another replica's task", 1],
  ])(
    'leaves nothing behind when the store hangs while it runs %s by hand',
    async (_whose, asker) => {
      const fleet = createFleet();
      const replicas = [await fleet.join(on('0 0 1 1 *')), await fleet.join()];
      const { registry } = replicas[asker];
      await fleet.advance('5s');
      let resume;
      fleet.setForAll({ heldUntil: new Promise((resolve) => (resume = resolve)) });
      const result = await fleet.outcomeOf(registry.run('task').catch(({ code }) => ({ code })));
      expect(result).toMatchObject({ status: 'skipped', reason: 'store-unavailable' });
      resume();
      await fleet.advance('3s');

      expect(await registry.get('task')).toMatchObject({ running: false, lastRun: null });
      await fleet.advance('1m');
      expect([fleet.ran(), await registry.history('task')]).toEqual([[], []]);
    },
  );
});
