import { hostname } from 'node:os';
import { describe, expect, it } from 'vitest';
import { boot, createCluster, times } from '../support/app.js';
import { unreliableStore } from '../support/unreliable-store.js';

function setup(duration, configure) {
  const cluster = createCluster();
  const contexts = [];
  const work = (context) => {
    contexts.push(context);
    return cluster.clock.sleep(duration);
  };
  const tasks = (schedule) => configure(schedule.call('sync', work));
  return { cluster, contexts, tasks, stores: unreliableStore(cluster.clock) };
}

describe('no overlap', () => {
  it('skips a 2.5 second task on two replicas until its run ends', async () => {
    const { cluster, tasks } = setup('2500ms', (task) => task.everySecond());
    await boot(tasks, { cluster });
    await boot(tasks, { cluster });

    await cluster.advance('7s');

    expect(times(cluster.runs())).toEqual(['11:59:31', '11:59:34', '11:59:37']);
    expect(times(cluster.skips())).toEqual(['11:59:32', '11:59:33', '11:59:35', '11:59:36']);
  });

  it('names the holder, its age and its expiry in each skip', async () => {
    const { cluster, tasks } = setup('1m', (task) => task.everySecond());
    const { registry, logs } = await boot(tasks, { cluster });

    await cluster.advance('6s');

    const { runId } = cluster.runs()[0];
    expect(cluster.skips().map(({ holder }) => holder.ageMs)).toEqual([1e3, 2e3, 3e3, 4e3, 5e3]);
    expect(cluster.skips()[0]).toMatchObject({
      reason: 'overlap',
      holder: { runId, host: hostname(), pid: process.pid, expiresAt: '2027-03-01T12:00:01.000Z' },
    });
    expect(await registry.get('sync')).toMatchObject({ running: true, holder: { runId } });
    expect(logs.filter((line) => line.includes('holds the lock'))).toHaveLength(1);
  });

  it('counts a run by hand, which claims no occurrence', async () => {
    const { cluster, tasks } = setup('45s', (task) => task.everyMinute());
    const [first, second] = [await boot(tasks, { cluster }), await boot(tasks, { cluster })];

    const byHand = first.registry.run('sync');
    await cluster.advance('1s');
    expect(await second.registry.run('sync')).toEqual({ status: 'skipped', reason: 'overlap' });
    await cluster.advance('2m');

    expect(await byHand).toEqual({ status: 'succeeded' });
    expect(times(cluster.runs())).toEqual(['11:59:30', '12:01:00']);
  });

  it('lets runs overlap with allowOverlapping, each with a higher token', async () => {
    const { cluster, tasks, contexts } = setup('10s', (t) => t.everySecond().allowOverlapping());
    await boot(tasks, { cluster });
    await boot(tasks, { cluster });

    await cluster.advance('5s');

    const tokens = contexts.map(({ fencingToken }) => fencingToken);
    expect(cluster.runs().map(({ status }) => status)).toEqual(Array(5).fill('running'));
    expect([...new Set(tokens)].sort((a, b) => a - b)).toEqual(tokens);
  });
});

describe('no stuck lock', () => {
  it('renews the lease through a run of five lease lengths', async () => {
    const { cluster, tasks, contexts } = setup('150s', (task) => task.everyMinute());
    await boot(tasks, { cluster });
    await boot(tasks, { cluster });

    await cluster.advance('179s');

    expect(cluster.runs()).toHaveLength(1);
    expect(contexts[0].signal.aborted).toBe(false);
  });

  it('signals a holder that is cut off before another takes over, and keeps the new holder', async () => {
    const { cluster, tasks, contexts, stores } = setup('45s', (task) => task.everyTenSeconds());
    const store = stores.link();
    const first = await boot(tasks, { cluster, store });
    const lost = first.heard('LockLost');
    await cluster.advance('10s');
    const second = await boot(tasks, { cluster, store: stores.link() });

    store.faults.isDown = true;
    await cluster.advance('29s');
    expect(contexts).toHaveLength(1);
    expect(contexts[0].signal.reason).toMatchObject({ code: 'LOCK_LOST' });
    expect(lost).toMatchObject([{ name: 'sync', fencingToken: contexts[0].fencingToken }]);

    await cluster.advance('2s');
    store.faults.isDown = false;
    await cluster.advance('20s');
    expect(contexts[1].fencingToken).toBeGreaterThan(contexts[0].fencingToken);
    expect(cluster.runs().map(({ status }) => status)).toEqual(['succeeded', 'running']);
    expect(await second.registry.run('sync')).toMatchObject({ reason: 'overlap' });
  });

  it('shows an aborted signal straight after a stall, and keeps the result', async () => {
    const cluster = createCluster();
    let wasAborted;
    const busyLoop = ({ signal }) => {
      cluster.clock.stall('31s');
      wasAborted = signal.aborted;
    };
    const { registry, heard } = await boot((s) => s.call('busy', busyLoop).daily(), { cluster });
    const lost = heard('LockLost');

    expect(await registry.run('busy')).toEqual({ status: 'succeeded' });

    expect(wasAborted).toBe(true);
    expect(lost).toHaveLength(1);
  });

  it('never starts work on a grant whose reply outlasted the lease', async () => {
    const { cluster, tasks, contexts, stores } = setup('1h', (task) => task.daily());
    const store = stores.link();
    const slow = await boot(tasks, { cluster, store, lease: '1s' });
    const quick = await boot(tasks, { cluster, store: stores.link(), lease: '1s' });
    store.faults.afterSwap = () => cluster.clock.sleep('1500ms');

    const late = slow.registry.run('sync');
    await cluster.advance('1200ms');
    store.faults.afterSwap = undefined;
    void quick.registry.run('sync');
    await cluster.advance('1s');

    expect(await late).toEqual({ status: 'skipped', reason: 'overlap' });
    expect(contexts).toHaveLength(1);
  });

  it.each([
    ['expiresAt', (task) => task.hourlyAt(0).withoutOverlapping('90m'), '90m'],
    ['24 hours', (task) => task.hourlyAt(0), '1d'],
  ])('takes the lock from a hung run after %s', async (_, configure, span) => {
    const { cluster, tasks, contexts } = setup('2d', configure);
    await boot(tasks, { cluster, shutdownTimeout: '1s' });

    await cluster.advance(span);
    expect(contexts).toHaveLength(1);
    expect(contexts[0].signal.aborted).toBe(false);
    await cluster.advance('61m');

    expect(contexts[0].signal.reason.message).toContain('its limit');
    expect(contexts).toHaveLength(2);
  });

  it('releases a lock by name, and aborts the holder on another replica', async () => {
    const { cluster, tasks, contexts } = setup('20s', (task) => task.daily());
    const [holder, operator] = [await boot(tasks, { cluster }), await boot(tasks, { cluster })];
    void holder.registry.run('sync');
    await cluster.advance('1s');

    expect(await operator.registry.releaseLock('sync')).toBe(true);
    expect(await operator.registry.releaseLock('sync')).toBe(false);
    await cluster.advance('3s');

    expect(contexts[0].signal.aborted).toBe(true);
    expect(await operator.registry.get('sync')).toMatchObject({ running: false });
  });

  it('keeps the lock of a task that is removed and added again while it runs', async () => {
    const { cluster, tasks } = setup('20s', (task) => task.everySecond());
    const { registry } = await boot(tasks, { cluster });
    await cluster.advance('1s');

    registry.remove('sync');
    registry.add(tasks);
    await cluster.advance('5s');

    expect(cluster.runs()).toHaveLength(1);
  });
});
