import { describe, expect, it } from 'vitest';
import { times } from '../support/app.js';
import { createFleet } from '../support/fleet.js';

/** A task of every minute. Its first run takes 150 seconds, and ten more to wind up if aborted. */
function syncing(mode) {
  const log = [];
  const fleet = createFleet((schedule, { work }) => {
    const note = (what) =>
      log.push(`${what} ${times([{ scheduledAt: fleet.cluster.clock.now() }])}`);
    const sync = async ({ signal }) => {
      note('start');
      if (log.length === 1) await work('150s', signal);
      if (signal.aborted) await work('10s');
      note(signal.reason?.code ?? 'end');
    };
    schedule.call('sync', sync).everyMinute().whenOverlapping(mode);
  });
  return { ...fleet, log };
}

describe("whenOverlapping('queue')", () => {
  it('runs the latest skipped occurrence as soon as the run ends', async () => {
    const { cluster, join, log } = syncing(' Queue ');
    const [{ registry }] = await Promise.all([join(), join()]);

    await cluster.advance('160s');
    expect(await registry.get('sync')).toMatchObject({ queuedAt: '2027-03-01T12:02:00.000Z' });
    await cluster.advance('30s');

    expect(log).toEqual(['start 12:00:00', 'end 12:02:30', 'start 12:02:30', 'end 12:02:30']);
    expect(times(cluster.runs())).toEqual(['12:00:00', '12:02:00']);
    expect(times(cluster.skips())).toEqual(['12:01:00']);
    expect(await registry.history('sync')).toMatchObject([
      { status: 'succeeded' },
      { status: 'skipped', reason: 'overlap', count: 1 },
      { status: 'succeeded' },
    ]);
  });

  it('runs it on another replica if the holder dies', async () => {
    const { cluster, join, kill, replicas } = syncing('queue');
    await Promise.all([join(), join()]);
    await cluster.advance('95s');

    kill(replicas[cluster.runs()[0].replica]);
    await cluster.advance('35s');

    expect(times(cluster.runs())).toEqual(['12:00:00', '12:01:00']);
  });

  it('drops it on a pause', async () => {
    const { cluster, join } = syncing('queue');
    const { registry } = await join();
    await cluster.advance('155s');

    await registry.pause('sync');
    await cluster.advance('5s');
    await registry.resume('sync');
    await cluster.advance('45s');

    expect(times(cluster.runs())).toEqual(['12:00:00']);
    expect(cluster.skips().at(-1)).toMatchObject({ reason: 'paused' });
  });
});

describe("whenOverlapping('replace')", () => {
  it('aborts the run, and starts once it has ended', async () => {
    const { cluster, join, log } = syncing('replace');
    const { registry, errors } = await join();

    await cluster.advance('2m');

    expect(log).toEqual([
      'start 12:00:00',
      'RUN_REPLACED 12:01:10',
      'start 12:01:10',
      'end 12:01:10',
    ]);
    expect(errors).toEqual([]);
    expect(await registry.history('sync')).toMatchObject([
      { status: 'succeeded', scheduledAt: '2027-03-01T12:01:00.000Z' },
      { status: 'skipped', reason: 'replaced', durationMs: 70_000 },
    ]);
  });

  it('reaches a run on another replica', async () => {
    const { cluster, join, log } = syncing('replace');
    await join();
    const operator = await join({ enabled: false });
    await cluster.advance('1s');
    const byHand = operator.registry.run('sync');

    await cluster.advance('50s');

    expect(await byHand).toEqual({ status: 'skipped', reason: 'replaced' });
    expect(log.slice(0, 2)).toEqual(['start 11:59:31', 'RUN_REPLACED 12:00:11']);
    expect(log[2]).toMatch(/^start 12:00:1[12]$/);
  });
});
