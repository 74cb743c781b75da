import { describe, expect, it } from 'vitest';
import { SchedulingHealthIndicator } from '../../lib/health/index.js';
import { SCHEDULER } from '../../lib/nest/tokens.js';
import { createFleet } from '../support/fleet.js';

/** Ten minutes of work at noon, which may be resumed once. */
function billing() {
  const fleet = createFleet((schedule, { work }) => {
    schedule
      .call('bill', ({ signal }) => work('10m', signal))
      .dailyAt('12:00')
      .resumable({ max: 1 });
  });
  return { ...fleet, runner: () => fleet.replicas[fleet.cluster.runs()[0].replica] };
}

const healthOf = async ({ app }) =>
  (await new SchedulingHealthIndicator(app.get(SCHEDULER)).isHealthy()).scheduling;

describe('the reports of a resumable run', () => {
  it('follow it from its interruption to its end', async () => {
    const { cluster, join, stop } = billing();
    const first = await join();
    await cluster.advance('1m');

    await stop(first);
    expect(cluster.runs()).toMatchObject([{ status: 'interrupted', replica: 0 }]);
    expect(first.logs).toContainEqual(expect.stringContaining('cut short (shutdown)'));

    const second = await join();
    await cluster.advance('11m');
    expect(cluster.runs()).toMatchObject([{ status: 'succeeded', replica: 1, resumed: 1 }]);
    expect(second.logs).toContainEqual(expect.stringContaining('0 of its 1 resumptions'));
    expect([...first.errors, ...second.errors]).toEqual([]);
  });

  it('say that it is given up after a second kill', async () => {
    const fleet = billing();
    const { cluster, join, replicas, runner } = fleet;
    await Promise.all([join(), join(), join()]);
    const gone = [];
    await cluster.advance('1m');
    while (gone.length < 2) {
      gone.push(runner());
      await fleet.kill(runner());
      await cluster.advance('1m');
    }
    await cluster.advance('5m');

    const survivor = replicas.find((replica) => !gone.includes(replica));
    expect(cluster.runs()).toMatchObject([{ status: 'abandoned', resumed: 1 }]);
    expect(await survivor.registry.history('bill')).toMatchObject([
      { status: 'abandoned', givenUp: true },
    ]);
    const logs = replicas.flatMap((replica) => replica.logs);
    expect(logs.filter((line) => line.includes('"max" of resumable()'))).toHaveLength(1);
    expect(await healthOf(survivor)).toMatchObject({ status: 'down', overdue: ['bill'] });
  });

  it('raise no alarm for a long run that a deploy moves', async () => {
    const { cluster, join, stop, replicas, runner } = billing();
    await Promise.all([1, 2, 3].map(() => join({ concurrency: 1 })));
    const alarms = replicas.map((replica) => replica.heard('TaskOverdue'));
    await cluster.advance('8m');

    const stopped = runner();
    const watcher = replicas.find((replica) => replica !== stopped);
    // Without room the run stays between two replicas for as long as the test needs.
    const slots = replicas.map(({ app }) => app.get(SCHEDULER).slots.takeAnyway());
    await stop(stopped);
    expect(cluster.runs()).toMatchObject([{ status: 'interrupted' }]);
    expect(await healthOf(watcher)).toEqual({ status: 'up' });
    for (const slot of slots) slot.release();
    await cluster.advance('5s');

    expect(runner()).not.toBe(stopped);
    expect(await healthOf(runner())).toEqual({ status: 'up' });
    expect(alarms.flat()).toEqual([]);
  });

  it('call it overdue while no replica is there to resume it', async () => {
    const { cluster, join, stop } = billing();
    const [worker, api] = [await join(), await join({ enabled: false })];
    await cluster.advance('8m');

    await stop(worker);

    expect(await healthOf(api)).toMatchObject({ status: 'down', overdue: ['bill'] });
  });

  it('tell a process that asked for the run that another replica has it now', async () => {
    const { cluster, join, kill, runner } = billing();
    await Promise.all([join(), join()]);
    const api = await join(() => {});
    const result = api.registry.run('bill');
    await cluster.advance('10s', { awaitRuns: false });

    kill(runner());
    await cluster.advance('1m', { awaitRuns: false });

    expect(await result).toEqual({ status: 'interrupted' });
    expect(cluster.runs()).toMatchObject([{ status: 'running', resumed: 1 }]);
  });
});

it('records and logs a run that was replaced', async () => {
  const { cluster, join } = createFleet((schedule, { work }) => {
    schedule
      .call('sync', ({ signal }) => work('5m', signal))
      .everyMinute()
      .whenOverlapping('replace');
  });
  const { logs } = await join();
  await cluster.advance('100s');

  expect(cluster.runs()).toMatchObject([{ status: 'replaced' }, { status: 'running' }]);
  expect(logs).toContainEqual(expect.stringContaining('12:00:00.000Z was replaced'));
});
