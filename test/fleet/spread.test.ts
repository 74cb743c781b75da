import { describe, expect, it } from 'vitest';
import { boot, createCluster } from '../support/app.js';
import { createFleet, nothing, on, task } from '../support/fleet.js';

const many = (count, expression) => (schedule) => {
  for (let index = 0; index < count; index++) {
    schedule.call(`task-${index}`, nothing).cron(expression);
  }
};
const shares = ({ replicas, starts }) =>
  replicas.map(
    ({ number }) => starts.filter((run) => run.replica === number).length / starts.length,
  );

describe('work is spread', () => {
  it.each([
    [600, 3, 0.25, 0.42],
    [500, 10, 0.05, 0.15],
  ])('%i tasks over %i replicas', async (tasks, replicas, least, most) => {
    const fleet = createFleet();
    await fleet.joinMany(replicas, many(tasks, '* * * * *'));
    await fleet.cluster.advance('40s');

    expect(fleet.starts).toHaveLength(tasks);
    expect(Math.min(...shares(fleet))).toBeGreaterThanOrEqual(least);
    expect(Math.max(...shares(fleet))).toBeLessThanOrEqual(most);
  });

  it('also when some replicas are far from the store', async () => {
    const fleet = createFleet();
    const [, far] = await fleet.joinMany(2, many(60, '* * * * *'));
    far.store.faults.roundTripMs = 100;
    await fleet.until('12:00:10');

    expect(Math.min(...shares(fleet))).toBeGreaterThan(0.3);
  });

  it.each([
    ['kill', 1],
    ['kill', 2],
    ['close', 4],
  ])('a run starts within a second of the %s of %i of 5 replicas', async (end, count) => {
    const fleet = createFleet();
    const replicas = await fleet.joinMany(5, many(20, '* * * * *'));
    await fleet.until('11:59:59.900');
    for (const replica of replicas.slice(0, count)) {
      await (end === 'kill' ? fleet.kill(replica) : replica.close());
    }
    await fleet.until('12:00:01');

    expect(fleet.starts).toHaveLength(20);
  });

  it('a run is late but not lost when most of the fleet has just died', async () => {
    const fleet = createFleet();
    const replicas = await fleet.joinMany(6, many(20, '* * * * *'));
    await fleet.until('11:59:59.900');
    for (const replica of replicas.slice(0, 4)) fleet.kill(replica);
    await fleet.until('12:00:20');

    expect([fleet.starts.length, fleet.missed()]).toEqual([20, 0]);
  });

  it.each(['1s', '500ms'])('a task every %s loses no run when its replica dies', async (period) => {
    const fleet = createFleet();
    const replicas = await fleet.joinMany(
      4,
      task((t) => t.every(period)),
    );
    fleet.setForAll({ roundTripMs: 20 });
    await fleet.advance('5400ms');
    fleet.kill(replicas[fleet.starts.at(-1).replica]);
    await fleet.advance('25s');

    const instants = fleet.starts.map(({ scheduledAt }) => scheduledAt.getTime());
    const steps = instants.slice(1).map((instant, index) => instant - instants[index]);
    expect(new Set(steps)).toEqual(new Set([period === '1s' ? 1000 : 500]));
    expect(fleet.ran().at(-1)).toBe('12:00:00');
  });

  it.each([0, 1, 2, 3, 4, 5])('the filter of replica %i alone can say yes', async (willing) => {
    const fleet = createFleet();
    for (let number = 0; number < 6; number++) {
      await fleet.join(task((t) => t.everyMinute().when(() => number === willing)));
    }
    await fleet.until('12:01:01');

    expect(fleet.starts.map(({ replica }) => replica)).toEqual([willing, willing]);
    const history = await fleet.replicas[0].registry.history('task');
    expect(history.map(({ status }) => status)).toEqual(['succeeded', 'succeeded']);
  });

  it('a replica without the filter says yes for those that have it', async () => {
    const fleet = createFleet();
    const tasks = (configure) => (schedule) => {
      for (let index = 0; index < 12; index++) {
        configure(schedule.call(`t${index}`, nothing).everyMinute());
      }
    };
    await fleet.joinMany(
      5,
      tasks((t) => t.when(() => false)),
    );
    await fleet.join(tasks((t) => t));
    await fleet.until('12:00:01');

    expect(fleet.starts).toHaveLength(12);
  });

  it('onEveryServer() has every run on 20 replicas at 50 ms', async () => {
    const fleet = createFleet();
    await fleet.joinMany(
      20,
      task((t) => t.everySecond().onEveryServer()),
    );
    fleet.setForAll({ roundTripMs: 50 });
    await fleet.advance('15900ms');

    expect([fleet.starts.length, fleet.missed()]).toEqual([300, 0]);
  });

  it('allowOverlapping() has every run at 50 ms, and none loses its lease', async () => {
    const fleet = createFleet();
    const signals = [];
    const slow = ({ signal }) => (signals.push(signal), fleet.clock.sleep('50s'));
    await fleet.joinMany(3, (s) => s.call('task', slow).everySecond().allowOverlapping());
    fleet.setForAll({ roundTripMs: 50 });
    await fleet.advance('60900ms');

    expect(signals.map(({ aborted }) => aborted)).toEqual(Array(60).fill(false));
  });
});

describe('store traffic', () => {
  /** What `tasks` add to a fleet's calls in two minutes. */
  async function callsFor(replicas, tasks) {
    const counts = [];
    for (const expression of ['* * * * *', '0 0 1 1 *']) {
      const fleet = createFleet();
      await fleet.joinMany(replicas, tasks(expression));
      await fleet.cluster.advance('40s');
      const before = fleet.calls();
      await fleet.cluster.advance('2m');
      counts.push(fleet.calls() - before);
    }
    return counts[0] - counts[1];
  }

  it('for a run is the same on 20 replicas as on 3, and on 2 but for the read of one backup', async () => {
    const counts = [];
    for (const replicas of [2, 3, 20]) counts.push((await callsFor(replicas, on)) / 2);

    expect(counts[2]).toBe(counts[1]);
    expect(counts[2]).toBeLessThanOrEqual(counts[0] + 1);
  });

  it('of an idle replica is small, whatever its number of tasks', async () => {
    const costs = [];
    for (const count of [1, 2000]) {
      const fleet = createFleet();
      await fleet.join(many(count, '0 0 1 1 *'));
      await fleet.cluster.advance('10s');
      const [calls, traffic] = [fleet.calls(), fleet.traffic()];
      await fleet.cluster.advance('2m');
      costs.push({ calls: fleet.calls() - calls, size: fleet.traffic() - traffic });
    }

    expect(costs[1].calls).toBe(costs[0].calls);
    // A heartbeat sends its write and its read together, every four seconds.
    expect(costs[1].calls).toBeLessThanOrEqual(2 * 30 + 3);
    expect(costs[1].size).toBeLessThan(30 * 1500);
  });

  it('of a catch-up grows in step with its length', async () => {
    const costs = [];
    for (const limit of [200, 2000]) {
      const fleet = createFleet({ at: '10:00:00' });
      const tasks = task((t) => t.everySecond().catchUp('all', { limit }));
      await (await fleet.join(tasks)).close();
      fleet.skipTo('11:00:00');
      await fleet.join(tasks);
      await fleet.cluster.advance('0s');
      expect(fleet.ran()).toHaveLength(limit);
      costs.push(fleet.traffic() / limit);
    }

    expect(costs[1]).toBeLessThan(costs[0] * 1.2);
  });

  it('of overlapping runs grows in step with their number', async () => {
    const costs = [];
    for (const open of [30, 300]) {
      const fleet = createFleet();
      const holds = () => fleet.clock.sleep('20s');
      const [{ registry }] = await fleet.joinMany(2, (s) =>
        s.call('task', holds).yearly().allowOverlapping(),
      );
      for (let index = 0; index < open; index++) {
        void registry.run('task');
        await fleet.advance('10ms');
      }
      await fleet.advance('25s');
      expect(fleet.cluster.runs().filter(({ status }) => status === 'succeeded')).toHaveLength(
        open,
      );
      costs.push(fleet.traffic() / open);
    }

    expect(costs[1]).toBeLessThan(costs[0] * 1.2);
  });
});

it('runs each hour of a month once on three replicas of a TestCluster', async () => {
  const cluster = createCluster();
  for (let count = 0; count < 3; count++) await boot(on('0 * * * *'), { cluster });

  await cluster.advance('30d');

  expect(cluster.runs()).toHaveLength(720);
});
