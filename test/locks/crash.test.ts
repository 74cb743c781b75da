import { describe, expect, it } from 'vitest';
import { OnSchedule, StoredSchedules } from '../../lib/index.js';
import { boot, createCluster } from '../support/app.js';

describe('TestCluster.crash', () => {
  async function bootAll(cluster, count, tasks) {
    const replicas = [];
    while (replicas.length < count) replicas.push(await boot(tasks, { cluster }));
    return replicas;
  }

  it('stops a run where it is, and another replica resumes it from its checkpoint', async () => {
    const cluster = createCluster();
    const billed = [];
    async function bill({ checkpoint = 0, saveCheckpoint }) {
      for (let customer = checkpoint; customer < 5; customer++) {
        await cluster.clock.sleep('10s');
        billed.push(customer);
        await saveCheckpoint(customer + 1);
      }
    }
    const replicas = await bootAll(cluster, 2, (s) => s.call('bill', bill).hourly().resumable());
    await cluster.advance('55s');
    const { replica } = cluster.runs()[0];

    cluster.crash(replicas[replica].app);
    await cluster.advance('20s');
    expect(billed).toEqual([0, 1]);
    await cluster.advance('2m');

    expect(billed).toEqual([0, 1, 2, 3, 4]);
    expect(cluster.runs()).toMatchObject([
      { status: 'succeeded', resumed: 1, replica: 1 - replica },
    ]);
    expect(replicas[replica].errors).toEqual([]);
  });

  it('leaves a run abandoned, and the tasks and timers to the replica that is left', async () => {
    const cluster = createCluster();
    class Reminders {
      @OnSchedule('remind')
      remind() {}
    }
    const tasks = (s) => s.call('sync', () => cluster.clock.sleep('10s')).everyMinute();
    const crashing = await bootAll(cluster, 4, tasks);
    await cluster.advance('35s');
    const survivor = await boot(tasks, { cluster });
    crashing.push(await boot([Reminders], { cluster }));
    await boot([Reminders], { cluster });
    const timers = [...'abcdefgh'].map((id) => ({ id, at: '2027-03-01T12:01:00Z' }));
    await survivor.app.get(StoredSchedules).setMany('remind', timers);

    for (const { app } of crashing) cluster.crash(app);
    expect(await survivor.registry.replicas()).toHaveLength(7);
    await cluster.advance('70s');

    expect(await survivor.registry.replicas()).toHaveLength(2);
    expect(cluster.runs('sync')).toMatchObject([
      { status: 'abandoned' },
      { status: 'succeeded', replica: 4 },
    ]);
    expect(cluster.runs('remind').map(({ replica }) => replica)).toEqual(Array(8).fill(6));
  });

  it('keeps a lock taken until its lease ends', async () => {
    const cluster = createCluster();
    const [holder, other] = await bootAll(cluster, 2, []);
    const lock = await holder.locks.acquire('stock');

    cluster.crash(holder.app);
    await lock.release();

    await cluster.advance('29s');
    expect(await other.locks.acquire('stock')).toBeUndefined();
    await cluster.advance('1s');
    expect(await other.locks.acquire('stock')).toBeDefined();
  });

  it('refuses an app of another cluster', async () => {
    const { app } = await boot([], { cluster: createCluster() });

    expect(() => createCluster().crash(app)).toThrow(/an app that this cluster booted/);
  });
});
