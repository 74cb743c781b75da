import { describe, expect, it } from 'vitest';
import { memoryStore } from '../../lib/index.js';
import { boot, createCluster, times } from '../support/app.js';

const nothing = () => {};

describe('once per occurrence', () => {
  it('runs each tick once on three replicas, and they do not race for it', async () => {
    const cluster = createCluster();
    const tasks = (schedule) => schedule.call('tick', nothing).everySecond();
    const skips = [];
    for (let count = 0; count < 3; count++) {
      skips.push((await boot(tasks, { cluster })).heard('TaskSkipped'));
    }

    await cluster.advance('20s');

    expect(new Set(times(cluster.runs())).size).toBe(20);
    expect(cluster.runs()).toHaveLength(20);
    expect(skips.flat()).toEqual([]);
  });

  it('aligns intervals to the epoch, however far apart the replicas started', async () => {
    const cluster = createCluster('2027-03-01T12:00:05Z');
    const tasks = (schedule) => schedule.call('sync', nothing).every('90s');
    await boot(tasks, { cluster });
    await cluster.advance('20s');
    await boot(tasks, { cluster });

    await cluster.advance('5m');

    expect(times(cluster.runs())).toEqual(['12:01:30', '12:03:00', '12:04:30']);
  });

  it.each([
    ['a day ahead', 86_400_000],
    ['three seconds behind', -3000],
    ['a day behind', -86_400_000],
  ])('follows the store when the only replica is %s', async (_, skew) => {
    const cluster = createCluster();
    const { clock: right } = cluster;
    const clock = {
      now: () => right.now() + skew,
      monotonic: () => right.monotonic(),
      setTimer: (callback, delay) => right.setTimer(callback, delay),
    };
    const startedAt = [];
    const note = () => startedAt.push({ scheduledAt: right.now() });
    await boot((schedule) => schedule.call('noon', note).dailyAt('12:00'), { cluster, clock });

    await cluster.advance('1h');

    expect(times(startedAt)).toEqual(['12:00:00']);
  });

  it('does not repeat an occurrence when the clock steps back, or a timer wakes early', async () => {
    const cluster = createCluster();
    let step = 0;
    const store = memoryStore({ clock: { now: () => cluster.clock.now() + step } });
    const tasks = (schedule) => schedule.call('tick', nothing).everyMinute();
    await boot(tasks, { cluster, store });
    await cluster.advance('31s');

    step = -10_000;
    await boot(tasks, { cluster, store });
    await cluster.advance('65s');
    expect(times(cluster.runs())).toEqual(['12:00:00']);

    await cluster.advance('5s');
    expect(times(cluster.runs())).toEqual(['12:00:00', '12:01:00']);
  });

  it('keeps one run per occurrence across fifty restarts', async () => {
    const cluster = createCluster();
    for (let restart = 0; restart < 50; restart++) {
      const { app } = await boot((s) => s.call('tick', nothing).everySecond(), { cluster });
      await cluster.advance('400ms');
      await app.close();
    }

    expect(new Set(times(cluster.runs())).size).toBe(20);
    expect(cluster.runs()).toHaveLength(20);
  });

  it('runs on each replica with onEveryServer, each under its own overlap lock', async () => {
    const cluster = createCluster();
    const slow = () => cluster.clock.sleep('90s');
    const tasks = (schedule) => schedule.call('local', slow).everyMinute().onEveryServer();
    await boot(tasks, { cluster });
    await boot(tasks, { cluster });

    await cluster.advance('3m');

    expect(times(cluster.runs())).toEqual(['12:00:00', '12:00:00', '12:02:00', '12:02:00']);
    expect(
      cluster
        .skips()
        .map(({ replica }) => replica)
        .sort(),
    ).toEqual([0, 1]);
  });

  it('keeps the apps of two namespaces apart', async () => {
    const cluster = createCluster();
    const tasks = (schedule) => schedule.call('tick', nothing).everyMinute();
    await boot(tasks, { cluster, namespace: 'shop' });
    await boot(tasks, { cluster, namespace: 'shop: {staging}' });

    await cluster.advance('1m');

    expect(cluster.runs().map(({ replica }) => replica)).toEqual([0, 1]);
  });

  it('runs a schedule that is months away', async () => {
    const cluster = createCluster();
    await boot((schedule) => schedule.call('summer', nothing).yearlyOn(6, 1, '9:00'), { cluster });

    await cluster.advance('100d');

    expect(cluster.runs().map((run) => run.scheduledAt)).toEqual([new Date('2027-06-01T09:00Z')]);
  });
});
