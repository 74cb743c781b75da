import { expect, it } from 'vitest';
import { StoredSchedules } from '../../lib/index.js';
import { boot, createCluster, defining } from '../support/app.js';
import { loseNextReply } from '../support/unreliable-store.js';
import { handling, many, storedFleet } from './digests.js';

const AT_NOON = { cron: '0 12 * * *' };
const COLLECTION = 'scheduling:nestjs-scheduling:stored:digest';
const distinct = (calls) => new Set(calls.map(({ id }) => id)).size;

/** A handler that takes `duration`, and the most of its runs that there have been at once. */
function counting(duration) {
  const runs = { now: 0, most: 0 };
  const handle = async (_context, work) => {
    runs.most = Math.max(runs.most, ++runs.now);
    await work(duration);
    runs.now--;
  };
  return { runs, handle };
}

it('spreads a crowd over the replicas, twenty at a time on each, with no racing', async () => {
  const { runs, handle } = counting('100ms');
  const { cluster, calls, worker } = storedFleet({ handle });
  const replicas = [await worker(), await worker(), await worker()];
  await replicas[0].schedules.setMany('digest', many(1500, AT_NOON));

  await cluster.advance('1m');

  expect([calls.length, distinct(calls), runs.most]).toEqual([1500, 1500, 60]);
  for (const { number } of replicas) {
    expect(calls.filter(({ replica }) => replica === number).length).toBeGreaterThan(375);
  }
});

it('takes over the share of a replica that has died, within a second', async () => {
  const { cluster, calls, worker, kill } = storedFleet();
  const replicas = [await worker(), await worker(), await worker()];
  await replicas[0].schedules.setMany('digest', many(100, AT_NOON));
  await cluster.advance('29s');

  kill(replicas[1]);
  await cluster.advance('2s');

  expect([calls.length, distinct(calls)]).toEqual([100, 100]);
});

it('loses none for having waited, even through a deploy in the middle of the backlog', async () => {
  const configure = (s) => s.concurrency(1).startWithin('1m');
  const { cluster, calls, worker, stop } = storedFleet({
    handle: (_, work) => work('10s'),
    configure,
    shutdownTimeout: '20s',
  });
  const old = await worker();
  await old.schedules.setMany('digest', many(60, AT_NOON));
  await cluster.advance('5m');

  await stop(old);
  await cluster.advance('2m');
  await worker();
  await cluster.advance('10m');

  expect([calls.length, distinct(calls), cluster.missed()]).toEqual([60, 60, []]);
});

it('holds up neither a declared task nor another handler, under a cap on runs', async () => {
  const { cluster, calls, worker } = storedFleet({
    handle: (_, work) => work('20s'),
    concurrency: 8,
  });
  const providers = [
    handling('remind', () => {}),
    defining((s) => s.call('tick', () => {}).everyMinute()),
  ];
  const { schedules, heard } = await worker({ providers });
  const started = heard('TaskStarted');
  await schedules.setMany('digest', many(500, AT_NOON));
  await schedules.set('remind', 'a', { at: '2027-03-01 12:01:05' });

  await cluster.advance('3m');

  const lateness = (name) =>
    started.filter((run) => run.name === name).map((run) => run.latenessMs);
  expect(calls.length).toBeLessThan(60);
  expect(lateness('tick')).toEqual([0, 0, 0]);
  expect(lateness('remind')).toEqual([15_000]);
});

it('lets the event loop turn while it drains a store in memory', async () => {
  const cluster = createCluster();
  let [sinceTurn, longest] = [0, 0];
  const handle = () => {
    if (sinceTurn++ === 0) setImmediate(() => (sinceTurn = 0));
    longest = Math.max(longest, sinceTurn);
  };
  const { app } = await boot([handling('digest', handle)], { cluster });
  await app.get(StoredSchedules).setMany('digest', many(2000, AT_NOON));

  await cluster.advance('1m');

  expect(cluster.runs()).toHaveLength(2000);
  expect(longest).toBeLessThan(400);
});

it('has the same idle traffic for 10 schedules as for 3,000', async () => {
  const traffic = [];
  for (const count of [10, 3000]) {
    const { cluster, worker } = storedFleet();
    const { schedules, store } = await worker();
    await schedules.setMany('digest', many(count, { cron: '0 3 * * *' }));
    await cluster.advance('10s');
    const [size, scans] = [store.traffic.size, store.calls.scan];
    await cluster.advance('1m');
    traffic.push([store.traffic.size - size, store.calls.scan - scans]);
  }

  expect(traffic[1]).toEqual(traffic[0]);
  expect(traffic[0][1]).toBe(30);
});

it('never touches the index in an app that uses none', async () => {
  const { cluster, api } = storedFleet();
  const { store } = await api({ enabled: true });
  store.index = new Proxy({}, { get: () => (touches++, undefined) });
  let touches = 0;

  await cluster.advance('10m');

  expect(touches).toBe(0);
});

it('runs each once after an outage, and after a claim whose reply was lost', async () => {
  const { cluster, calls, worker } = storedFleet();
  const { schedules, store } = await worker();
  await schedules.setMany('digest', many(50, AT_NOON));
  await cluster.advance('29s');

  store.faults.isDown = true;
  await cluster.advance('2m');
  store.faults.isDown = false;
  loseNextReply(store);
  await cluster.advance('10s');

  expect([calls.length, distinct(calls)]).toEqual([50, 50]);
});

it('leaves an entry that it cannot read as it is, says so, and runs those behind it', async () => {
  const { cluster, calls, worker } = storedFleet();
  const { schedules, store, errors } = await worker();
  const value = '{"v":9}';
  for (const { id } of many(300, {})) {
    await store.index.swap(COLLECTION, `new-${id}`, undefined, { value, score: 1 });
  }
  await schedules.set('digest', 'a', AT_NOON);

  await cluster.advance('1m');

  expect(calls).toMatchObject([{ id: 'a' }]);
  expect(errors).toMatchObject(
    Array(300).fill({ name: 'digest', error: { code: 'UNREADABLE_RECORD' } }),
  );
  expect(new Set(errors.map(({ id }) => id)).size).toBe(300);
  expect((await store.index.read(COLLECTION, ['new-tenant-0'])).values).toEqual([value]);
});

it('keeps staging from running or editing the schedules of production', async () => {
  const { cluster, calls, worker } = storedFleet();
  const production = await worker({ environment: 'production' });
  const staging = await worker({ environment: 'staging' });
  await production.schedules.setMany('digest', many(50, AT_NOON));

  await cluster.advance('1m');

  expect(calls.map(({ replica }) => replica)).toEqual(Array(50).fill(production.number));
  expect(staging.errors).toMatchObject([{ error: { code: 'NAMESPACE_CONFLICT' } }]);
  const refusal = { code: 'NAMESPACE_CONFLICT' };
  await expect(staging.schedules.set('digest', 'tenant-1', AT_NOON)).rejects.toMatchObject(refusal);
  await expect(staging.schedules.pause('digest', 'tenant-1')).rejects.toMatchObject(refusal);
  await expect(staging.schedules.delete('digest', 'tenant-1')).rejects.toMatchObject(refusal);
});
