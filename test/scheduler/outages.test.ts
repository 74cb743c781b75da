import { describe, expect, it } from 'vitest';
import { boot, createCluster, times } from '../support/app.js';
import { loseNextReply, unreliableStore } from '../support/unreliable-store.js';

async function setup(configure, duration = undefined) {
  const cluster = createCluster();
  const stores = unreliableStore(cluster.clock);
  const contexts = [];
  const work = (context) => contexts.push(context) && duration && cluster.clock.sleep(duration);
  const tasks = (schedule) => configure(schedule.call('bill', work));
  const join = async () => {
    const store = stores.link();
    return { store, ...(await boot(tasks, { cluster, store })) };
  };
  return { cluster, stores, contexts, join, ...(await join()) };
}

describe('while the store is unreachable', () => {
  it('starts nothing, logs once a minute, and resumes by itself', async () => {
    const { cluster, store, logs } = await setup((task) => task.everyTenSeconds());

    store.faults.isDown = true;
    await cluster.advance('95s');
    expect(cluster.runs()).toEqual([]);
    expect(logs.filter((line) => line.includes('ECONNREFUSED'))).toHaveLength(2);

    store.faults.isDown = false;
    await cluster.advance('5s');
    expect(times(cluster.runs())).toEqual(['12:01:00', '12:01:10']);
    expect(cluster.missed()).toMatchObject([{ count: 8 }]);
    expect(logs).toContain('log: The unreliable store answers again.');
  });

  it('times out every call to a store that is silent', async () => {
    const { cluster, store, registry, locks } = await setup((task) => task.daily());
    store.faults.isSilent = true;

    const calls = Promise.allSettled([
      registry.run('bill'),
      registry.list(),
      registry.pause('bill'),
      locks.acquire('key'),
    ]);
    await cluster.advance('15s', { awaitRuns: false });

    expect(await calls).toMatchObject([
      { value: { status: 'skipped', reason: 'store-unavailable' } },
      { value: [{ name: 'bill', storeError: expect.stringContaining('no answer') }] },
      { reason: { code: 'STORE_UNAVAILABLE' } },
      { reason: { code: 'STORE_UNAVAILABLE' } },
    ]);
  });

  it('runs an occurrence whose claim landed although its reply was lost', async () => {
    const { cluster, store, registry } = await setup((task) => task.dailyAt('12:00'));

    loseNextReply(store);
    await cluster.advance('5m');

    expect(times(cluster.runs())).toEqual(['12:00:00']);
    expect(await registry.history('bill')).toMatchObject([{ status: 'succeeded' }]);
  });

  it('frees the lock and records the result of a run that ended meanwhile', async () => {
    const { cluster, store, registry, errors } = await setup((t) => t.dailyAt('12:00'), '2s');
    await cluster.advance('31s');

    store.faults.isDown = true;
    await cluster.advance('2m');
    store.faults.isDown = false;
    await cluster.advance('10s');

    expect(await registry.get('bill')).toMatchObject({
      running: false,
      lastRun: { status: 'succeeded' },
    });
    expect(errors).toEqual([]);
  });

  it('does not let a failing history fail or delay a run', async () => {
    const { store, registry } = await setup((task) => task.daily());
    store.write = () => new Promise(() => {});

    expect(await registry.run('bill')).toEqual({ status: 'succeeded' });
  });
});

describe('when the store loses its data', () => {
  it('neither repeats an occurrence nor loses the next, and tokens still rise', async () => {
    const { cluster, stores, contexts, join } = await setup((task) => task.everyMinute());
    await cluster.advance('35s');

    stores.loseData();
    await join();
    await cluster.advance('1m');

    expect(times(cluster.runs())).toEqual(['12:00:00', '12:01:00']);
    expect(contexts[1].fencingToken).toBeGreaterThan(contexts[0].fencingToken);
  });

  it('still runs a nightly task, hours later', async () => {
    const { cluster, stores } = await setup((task) => task.dailyAt('2:00'));

    await cluster.advance('14h');
    stores.loseData();
    await cluster.advance('1m');

    expect(times(cluster.runs())).toEqual(['02:00:00']);
  });

  it('signals the holder, and starts no run beside it', async () => {
    const { cluster, stores, contexts, join } = await setup((t) => t.everySecond(), '100s');
    await join();
    await cluster.advance('5s');

    stores.loseData();
    await cluster.advance('95s');
    expect(contexts).toHaveLength(1);
    expect(contexts[0].signal.reason.message).toContain('the store lost its data');

    await cluster.advance('3s');
    expect(contexts).toHaveLength(2);
  });

  it('reports the occurrence that it can no longer vouch for, and goes on', async () => {
    const { cluster, stores, join, errors } = await setup((task) => task.everySecond());
    await join();
    await cluster.advance('2500ms');

    stores.loseData();
    await cluster.advance('3s');

    expect(times(cluster.runs())).toEqual(['11:59:31', '11:59:32', '11:59:34', '11:59:35']);
    expect(cluster.missed()).toMatchObject([{ count: 1, to: new Date('2027-03-01T11:59:33Z') }]);
    expect(errors).toMatchObject([{ source: 'cluster', error: { code: 'STORE_DATA_LOST' } }]);
  });
});

describe('store traffic', () => {
  it('is one heartbeat every four seconds when nothing is due', async () => {
    const { cluster, store } = await setup((task) => task.daily());
    await cluster.advance('2m');
    Object.assign(store.calls, { read: 0, swap: 0, write: 0 });

    await cluster.advance('4m');

    expect(store.calls).toEqual({ read: 60, swap: 0, write: 60 });
  });

  it('is one swap to start a run, and a swap and a write to end it', async () => {
    const { cluster, store } = await setup((task) => task.everySecond());
    Object.assign(store.calls, { read: 0, swap: 0, write: 0 });

    await cluster.advance('10s');

    const heartbeats = 2;
    expect(store.calls).toEqual({ read: 10 + heartbeats, swap: 20, write: 10 + heartbeats });
  });

  it('is two reads to list ten thousand tasks', async () => {
    const { cluster, store, registry } = await setup((task) => task.daily());
    registry.add((schedule) => {
      for (let n = 1; n < 10_000; n++) schedule.call(`task-${n}`, () => {}).daily();
    });
    await cluster.advance('1s');
    store.calls.read = 0;

    expect(await registry.list()).toHaveLength(10_000);
    expect(store.calls.read).toBe(2);
  });
});
