import { describe, expect, it } from 'vitest';
import { boot, createCluster } from '../support/app.js';

async function setup(configure) {
  const cluster = createCluster();
  const state = { isBroken: false, duration: '1s' };
  const work = async () => {
    await cluster.clock.sleep(state.duration);
    if (state.isBroken) throw new Error('boom');
  };
  const tasks = (schedule) => configure(schedule.call('bill', work));
  const options = { cluster, shutdownTimeout: '1s' };
  const replicas = [await boot(tasks, options), await boot(tasks, options)];
  const heard = replicas.map((replica) => replica.heard('TaskOverdue'));
  return { cluster, state, alerts: () => heard.flat(), registry: replicas[0].registry };
}

describe('TaskOverdue', () => {
  it('fires once across the cluster for each spell of failures', async () => {
    const { cluster, state, alerts, registry } = await setup((task) => task.everyMinute());

    state.isBroken = true;
    await cluster.advance('5m');
    expect(alerts()).toEqual([]);
    await cluster.advance('1h');
    expect(alerts()).toEqual([{ name: 'bill', dueAt: new Date('2027-03-01T12:00:00Z') }]);
    expect((await registry.get('bill')).overdueSince).toBe('2027-03-01T12:00:00.000Z');

    state.isBroken = false;
    await cluster.advance('1m');
    expect((await registry.get('bill')).overdueSince).toBeNull();
    state.isBroken = true;
    await cluster.advance('10m');
    expect(alerts()).toHaveLength(2);
  });

  it('does not wait for the next occurrence of a nightly task', async () => {
    const { cluster, state, alerts } = await setup((t) => t.dailyAt('12:00').overdueAfter('30s'));

    state.isBroken = true;
    await cluster.advance('70s');

    expect(alerts()).toHaveLength(1);
  });

  it('leaves a long run alone until it holds up the next occurrence', async () => {
    const { cluster, state, alerts } = await setup((task) => task.hourly());

    state.duration = '3h';
    await cluster.advance('1h');
    expect(alerts()).toEqual([]);
    await cluster.advance('1m');

    expect(alerts()).toHaveLength(1);
  });

  it('stays quiet for a task that is declined or paused', async () => {
    const { cluster, alerts, registry } = await setup((task) => task.everyMinute().when(false));

    await cluster.advance('1h');
    await registry.pauseAll();
    await cluster.advance('1h');

    expect(alerts()).toEqual([]);
    expect((await registry.get('bill')).overdueSince).toBeNull();
  });
});
