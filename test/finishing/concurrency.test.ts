import { describe, expect, it } from 'vitest';
import { hashOf } from '../../lib/coordination/keys.js';
import { times } from '../support/app.js';
import { createFleet } from '../support/fleet.js';

function crowd(count, duration, options, configure = (task) => task.dailyAt('12:00')) {
  const active = [];
  const peaks = [];
  const fleet = createFleet((schedule, { work, number }) => {
    const run = async () => {
      active[number] = (active[number] ?? 0) + 1;
      peaks[number] = Math.max(peaks[number] ?? 0, active[number]);
      await work(duration);
      active[number]--;
    };
    for (let n = 0; n < count; n++) configure(schedule.call(`task-${n}`, run));
  }, options);
  const succeeded = () => fleet.cluster.runs().filter(({ status }) => status === 'succeeded');
  return { ...fleet, peaks, succeeded };
}

describe('concurrency', () => {
  it('makes 2,000 tasks take turns, and loses none that waits past its start limit', async () => {
    const { cluster, join, peaks, succeeded } = crowd(2000, '1m', { concurrency: 10 });
    await Promise.all([join(), join()]);

    await cluster.advance('102m');

    expect(peaks).toEqual([10, 10]);
    expect(new Set(succeeded().map(({ name }) => name)).size).toBe(2000);
    expect(cluster.runs()).toHaveLength(2000);
    expect(cluster.missed()).toEqual([]);
  });

  it('sends work to a replica with room within a second', async () => {
    const { cluster, join, peaks } = crowd(20, '1m');
    await join({ concurrency: 1 });
    await join();

    await cluster.advance('31s');

    expect(peaks).toEqual([1, 19]);
  });

  it('reaches the room of replicas that do not follow the task', async () => {
    const { cluster, join } = createFleet(
      (schedule, { work }) => {
        // All five prefer the same replica, and so have the same two backups.
        const names = Array.from({ length: 100 }, (_, number) => `task-${number}`);
        for (const name of names.filter((one) => hashOf(one) % 5 === 0).slice(0, 5)) {
          schedule.call(name, () => work('10m')).dailyAt('12:00');
        }
      },
      { concurrency: 1 },
    );
    for (let replica = 0; replica < 5; replica++) await join();

    await cluster.advance('36s');

    expect(
      cluster
        .runs()
        .map(({ replica }) => replica)
        .sort(),
    ).toEqual([0, 1, 2, 3, 4]);
  });

  it('keeps what is waiting through a restart that takes hours', async () => {
    const { cluster, join, stop, succeeded } = crowd(5, '500ms', { concurrency: 1 });
    const first = await join();
    await cluster.advance('30200ms');

    await stop(first);
    await cluster.advance('3h');
    await join();
    await cluster.advance('5s');

    expect(times(succeeded())).toEqual(Array(5).fill('12:00:00'));
  });

  it('is fair to frequent tasks, and skips what falls due while an occurrence waits', async () => {
    const fleet = crowd(3, '50s', { concurrency: 1 }, (task) => task.everyMinute());
    const { cluster, join } = fleet;
    await join();

    await cluster.advance('30m');

    const counts = [0, 1, 2].map((n) => cluster.runs(`task-${n}`).length);
    // There is time for 36 runs. A task also loses a turn that falls due during its own run.
    expect(Math.min(...counts)).toBeGreaterThanOrEqual(11);
    expect(times(cluster.runs()).slice(0, 3)).toEqual(Array(3).fill('12:00:00'));
    expect(cluster.missed()).toEqual([]);
    expect(cluster.runs().length + cluster.skips().length).toBeGreaterThanOrEqual(3 * 29);
  });

  it('does not start a waiting occurrence after a pause', async () => {
    const { cluster, join } = crowd(2, '1m', { concurrency: 1 });
    const { registry } = await join();
    await cluster.advance('40s');

    await registry.pauseAll();
    await cluster.advance('5m');

    expect(cluster.runs()).toHaveLength(1);
    expect(cluster.skips()).toMatchObject([{ reason: 'paused' }]);
  });

  it('holds for runDue, and lets a run by hand through', async () => {
    const { cluster, join, peaks, succeeded } = crowd(4, '1m', { concurrency: 2, enabled: false });
    const { registry } = await join();
    await cluster.advance('35s');

    void registry.runDue();
    await cluster.advance('1s');
    expect(peaks).toEqual([2]);
    void registry.run('task-3');
    await cluster.advance('5m');

    expect(peaks).toEqual([3]);
    expect(succeeded()).toHaveLength(5);
  });
});
