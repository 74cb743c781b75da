import { describe, expect, it } from 'vitest';
import { times } from '../support/app.js';
import { createFleet } from '../support/fleet.js';
import { fail, nothing } from '../tasks/helpers.js';

const minutely = (configure = (task, _replica) => task) =>
  createFleet((schedule, replica) =>
    configure(schedule.call('sync', nothing).everyMinute(), replica),
  );

/** The history, oldest first, as lines such as `12:01-12:03 3 missed no-replica`. */
async function storyOf({ registry }) {
  const rows = await registry.history('sync');
  return rows
    .toReversed()
    .map(({ status, reason, cause, count, scheduledAt, firstScheduledAt }) => {
      const [from, to] = [firstScheduledAt, scheduledAt].map((at) => at?.slice(11, 16));
      const stretch = count > 1 ? `${from}-${to} ${count}` : to;
      return [stretch, reason ?? status, cause].filter(Boolean).join(' ');
    });
}

describe('an occurrence that ran', () => {
  it.each([
    ['when()', (task, { number }) => task.when(() => number === 1)],
    ['environments()', (task, { number }) => task.environments(number ? 'test' : 'elsewhere')],
  ])('is not also skipped where %s holds on one of two replicas', async (_, configure) => {
    const { cluster, join } = minutely(configure);
    const [first] = [await join(), await join()];

    await cluster.advance('2m');

    expect(await storyOf(first)).toEqual(['12:00 succeeded', '12:01 succeeded']);
  });

  it('is not also skipped if the yes comes after a run by hand has stored the no', async () => {
    const { cluster, join } = minutely((task, { number, work }) =>
      task.when(async ({ scheduledAt }) => {
        if (number === 1) await work('20s');
        return number === 1 && scheduledAt.getUTCMinutes() === 2;
      }),
    );
    const [first] = [await join(), await join()];
    await cluster.advance('155s');

    await first.registry.run('sync');
    await cluster.advance('30s');

    expect(await storyOf(first)).toEqual([
      '12:00-12:01 2 filter',
      '12:02 succeeded',
      '12:02 succeeded',
    ]);
  });

  it('names the server that skipped it under onEveryServer()', async () => {
    const { cluster, join } = minutely((task, { number }) =>
      task.onEveryServer().when(() => number),
    );
    const [{ registry }] = [await join(), await join()];

    await cluster.advance('1m');

    const rows = await registry.history('sync');
    expect(rows.find(({ reason }) => reason === 'filter')).toMatchObject({ pid: process.pid });
  });
});

describe('downtime', () => {
  const byName = { hold: (r) => r.pause('sync'), lift: (r) => r.resume('sync'), as: 'paused' };
  const holds = [
    ['pause(name)', byName],
    ['pauseAll()', { hold: (r) => r.pauseAll(), lift: (r) => r.resumeAll(), as: 'paused' }],
    [
      'maintenance',
      { hold: (r) => r.enterMaintenance(), lift: (r) => r.leaveMaintenance(), as: 'maintenance' },
    ],
  ] as const;

  it.each(holds)('in the middle of %s leaves each occurrence counted', async (_, { hold, as }) => {
    const { cluster, join, kill } = minutely();
    const first = await join();
    await hold(first.registry);
    await cluster.advance('2m');
    kill(first);
    await cluster.advance('15m');

    const second = await join();
    await cluster.advance('2m');

    expect(await storyOf(second)).toEqual([`12:00-12:18 19 ${as}`]);
  });

  describe.each([
    ['a task', (task) => task],
    ['an onEveryServer() task', (task) => task.onEveryServer()],
  ])('of %s', (_, configure) => {
    it.each(holds)('is told apart from a %s that lies within it', async (_, { hold, lift, as }) => {
      const { cluster, join, stop } = createFleet((schedule) =>
        configure(schedule.call('sync', nothing).everyMinute().startWithin('5s')),
      );
      const first = await join();
      const api = await join({ enabled: false });
      await cluster.advance('1m');
      await stop(first);
      await cluster.advance('2m');
      await hold(api.registry);
      await cluster.advance('3m');
      await lift(api.registry);
      await cluster.advance('2m');

      await Promise.all([join(), join()]);
      await cluster.advance('1m');

      const story = await storyOf(api);
      expect(story.filter((line) => !line.endsWith('succeeded')).sort()).toEqual([
        '12:01-12:07 4 missed no-replica',
        `12:03-12:05 3 ${as}`,
      ]);
    });
  });

  it('of an onEveryServer() task counts once, though the dead server seemed alive at first', async () => {
    const { cluster, join, kill } = createFleet((schedule) =>
      schedule.call('sync', nothing).everyFiveSeconds().onEveryServer(),
    );
    const first = await join();
    await cluster.advance('6s');
    kill(first);
    await cluster.advance('10s');

    const second = await join();
    await cluster.advance('30s');
    await join();
    await cluster.advance('30s');

    const rows = await second.registry.history('sync');
    expect(rows.filter(({ status }) => status === 'missed')).toMatchObject([
      { count: 2, scheduledAt: '2027-03-01T11:59:45.000Z', cause: 'no-replica' },
    ]);
    expect(times(rows)).toEqual(times(rows).sort().reverse());
  });

  it('is none for an onEveryServer() task while any server is left', async () => {
    const { cluster, join, stop } = minutely((task) => task.onEveryServer());
    const [first, second] = [await join(), await join()];
    await cluster.advance('1m');
    await stop(first);
    await cluster.advance('3m');
    await join();
    await stop(second);
    await cluster.advance('2m');

    expect(cluster.missed()).toEqual([]);
    expect(cluster.runs()).toHaveLength(7);
  });

  it('promises no next run', async () => {
    const { cluster, join, kill } = minutely();
    const [worker, { registry }] = [await join(), await join({ enabled: false })];
    await cluster.advance('5s');
    const before = await registry.get('sync');

    kill(worker);
    await cluster.advance('20s');

    expect(before).toMatchObject({ scheduled: true, nextRunAt: '2027-03-01T12:00:00.000Z' });
    expect(await registry.get('sync')).toMatchObject({ scheduled: false, nextRunAt: null });
  });
});

describe('the reason', () => {
  it('for a miss is the outage of the store, in the history, the event and the log', async () => {
    const { cluster, join } = minutely();
    const replica = await join();
    replica.store.faults.isDown = true;
    await cluster.advance('3m');

    replica.store.faults.isDown = false;
    await cluster.advance('5s');

    expect(await storyOf(replica)).toEqual([
      '12:00-12:01 2 missed store-unavailable',
      '12:02 succeeded',
    ]);
    expect(cluster.missed()).toMatchObject([{ count: 2, cause: 'store-unavailable' }]);
    expect(replica.logs.join()).toContain('12:01:00.000Z: the store was unavailable.');
  });

  it('changes where a replica boots into an outage', async () => {
    const { cluster, join, stop, link } = minutely();
    await stop(await join());
    await cluster.advance('2m');
    const store = link();
    store.faults.isDown = true;
    const replica = await join({ store });
    await cluster.advance('3m');

    store.faults.isDown = false;
    await cluster.advance('5s');

    expect(await storyOf(replica)).toEqual([
      '12:00-12:01 2 missed no-replica',
      '12:02-12:03 2 missed store-unavailable',
      '12:04 succeeded',
    ]);
  });

  it('for a skip is the pause, even on a replica that asked its filter before it knew', async () => {
    const { cluster, join } = minutely((task) => task.when(() => false));
    const [worker, api] = [await join(), await join({ enabled: false })];
    await cluster.advance('29900ms');

    await api.registry.pause('sync');
    await cluster.advance('70s');

    expect(await storyOf(worker)).toEqual(['12:00-12:01 2 paused']);
  });

  it.each([0, 1])('comes with the error of a filter that throws on replica %i', async (broken) => {
    const { cluster, join } = minutely((task, { number }) =>
      task.when(() => number === broken && fail()),
    );
    const [{ registry }] = [await join(), await join()];

    await cluster.advance('2m');

    expect(await registry.history('sync')).toMatchObject([
      { reason: 'filter-error', count: 2, error: 'boom', failure: { name: 'Error' } },
    ]);
  });
});

describe('releaseLock', () => {
  async function threeRuns() {
    const signals = new Map();
    const fleet = createFleet((schedule, { work }) =>
      schedule
        .call('sync', ({ runId, signal }) => (signals.set(runId, signal), work('1h')))
        .yearly()
        .allowOverlapping(),
    );
    const [first, second] = [await fleet.join(), await fleet.join()];
    for (const { registry } of [first, first, second]) {
      void registry.run('sync');
      await fleet.cluster.advance('1s');
    }
    const aborted = () => [...signals.values()].map((signal) => signal.aborted);
    return { ...fleet, registry: first.registry, ids: [...signals.keys()], aborted };
  }

  it.each([0, 1, 2])('frees only run %i of three, and is safe to send twice', async (index) => {
    const { cluster, registry, ids, aborted } = await threeRuns();
    const runId = ids[index];

    expect(await registry.releaseLock('sync', { runId })).toBe(true);
    expect(await registry.releaseLock('sync', { runId })).toBe(false);
    await cluster.advance('5s');

    expect(aborted()).toEqual(ids.map((id) => id === runId));
    expect(await registry.history('sync', { only: 'failed' })).toMatchObject([
      { runId, status: 'abandoned', error: 'Its lock was released by hand.' },
    ]);
  });

  it('says that it freed a run of this process that ends at once', async () => {
    const { cluster, join } = createFleet((schedule, { work }) =>
      schedule.call('sync', ({ signal }) => work('1h', signal)).everyMinute(),
    );
    const { registry } = await join();
    await cluster.advance('31s');

    expect(await registry.releaseLock('sync', { runId: cluster.runs()[0].runId })).toBe(true);
    expect(await registry.releaseLock('sync')).toBe(false);
  });

  it('frees every run only if it is given no id at all', async () => {
    const { cluster, registry, aborted } = await threeRuns();

    await expect(registry.releaseLock('sync', { runId: undefined })).rejects.toThrow(/"runId"/);
    expect(await registry.releaseLock('sync')).toBe(true);
    await cluster.advance('5s');

    expect(aborted()).toEqual([true, true, true]);
  });
});
