import { setImmediate as nextTurn } from 'node:timers/promises';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { DebounceFor } from '../../lib/index.js';
import { repair } from '../../lib/tasks/state/repair.js';
import { NEW_STATE, withGap } from '../../lib/tasks/state/task-state.js';
import { useRedis } from '../jobs/support/backends.js';
import { byId, drained, queueWith } from '../jobs/support/queue-app.js';
import { boot, createCluster, times } from '../support/app.js';
import { createFleet } from '../support/fleet.js';
import { loseNextReply, unreliableStore } from '../support/unreliable-store.js';

const hourly = (run) => (schedule) => void schedule.call('invoices', run).hourly();

describe('a run whose process died', () => {
  /** The run for noon hangs on a replica that is then cut off for good. Another one looks on. */
  async function abandonRun() {
    const cluster = createCluster();
    const data = unreliableStore(cluster.clock);
    const [doomed, store] = [data.link(), data.link()];
    const untilAborted = ({ signal }) =>
      new Promise((end) => signal.addEventListener('abort', end));
    await boot(hourly(untilAborted), { cluster, store: doomed });
    await cluster.advance('31s', { awaitRuns: false });
    doomed.faults.isDown = true;
    const survivor = await boot(hourly(untilAborted), { cluster, store });
    return { cluster, store, ...survivor, abandoned: survivor.heard('TaskAbandoned') };
  }

  it('is reported although the reply to its eviction is lost', async () => {
    const { cluster, store, registry, abandoned } = await abandonRun();

    loseNextReply(store);
    await cluster.advance('1m', { awaitRuns: false });

    expect(abandoned).toHaveLength(1);
    expect(await registry.history('invoices')).toMatchObject([{ status: 'abandoned' }]);
  });

  it('stays in the history although the store fails right after its eviction', async () => {
    const { cluster, store, registry, abandoned } = await abandonRun();

    store.faults.afterSwap = () =>
      Object.assign(store.faults, { isDown: true, afterSwap: undefined });
    await cluster.advance('1m', { awaitRuns: false });
    store.faults.isDown = false;
    expect(await registry.history('invoices')).toMatchObject([{ status: 'abandoned' }]);

    await cluster.advance('1m', { awaitRuns: false });
    expect(abandoned).toHaveLength(1);
  });
});

it('writes a run into the history again if only that write failed', async () => {
  const cluster = createCluster();
  const link = unreliableStore(cluster.clock).link();
  let failures = 1;
  const write = (...args) =>
    failures-- > 0 ? Promise.reject(new Error('ECONNRESET')) : link.write(...args);
  const { registry } = await boot(
    hourly(() => undefined),
    { cluster, store: { ...link, write } },
  );

  await cluster.advance('61m');

  expect(await registry.history('invoices')).toMatchObject([
    { status: 'succeeded' },
    { status: 'succeeded' },
  ]);
});

it('counts an occurrence on every server as run although the reply to its claim was lost', async () => {
  const cluster = createCluster();
  const store = unreliableStore(cluster.clock).link();
  const runs = [];
  const { heard } = await boot(
    (schedule) =>
      void schedule
        .call('sweep', (run) => runs.push(run))
        .hourly()
        .onEveryServer(),
    { cluster, store },
  );
  const missed = heard('TaskMissed');

  loseNextReply(store);
  await cluster.advance('61m');

  expect(times(runs)).toEqual(['12:00:00', '13:00:00']);
  expect(missed).toEqual([]);
});

it('runs an occurrence of a task that catches up although another replica declined it', async () => {
  const cluster = createCluster();
  const data = unreliableStore(cluster.clock);
  const runs = [];
  const tasks = (isPrimary) => (schedule) =>
    void schedule
      .call('invoices', (run) => runs.push(run))
      .hourly()
      .catchUp('all', { within: '1d' })
      .when(() => isPrimary);
  const near = data.link();
  const read = (keys) => nextTurn().then(() => near.read(keys));
  await boot(tasks(false), { cluster, store: data.link() });
  await boot(tasks(true), { cluster, store: { ...near, read } });

  await cluster.advance('31s');

  await vi.waitFor(() => expect(times(runs)).toEqual(['12:00:00']));
});

describe('an occurrence is either run or reported as skipped', () => {
  const instants = (items) => items.map(({ scheduledAt }) => +scheduledAt);
  const ranAndSkipped = (cluster) =>
    instants(cluster.runs()).filter((instant) => instants(cluster.skips()).includes(instant));

  it('if the lock is free again by the time a backup looks', async () => {
    const cluster = createCluster();
    const data = unreliableStore(cluster.clock);
    const tasks = (schedule) =>
      schedule.call('poll', () => cluster.clock.sleep('200ms')).every('500ms');
    const replicas = [];
    while (replicas.length < 2) replicas.push(await boot(tasks, { cluster, store: data.link() }));
    await cluster.advance('5400ms');

    // One of the two is the backup, and its run by hand is in the preferred replica's way.
    for (const { registry } of replicas) {
      const byHand = registry.run('poll');
      await cluster.advance('2s');
      expect(await byHand).toEqual({ status: 'succeeded' });
    }

    expect(ranAndSkipped(cluster)).toEqual([]);
  });

  it('if a run that has lost its lock goes on in the preferred replica', async () => {
    const cluster = createCluster();
    const data = unreliableStore(cluster.clock);
    const links = [data.link(), data.link()];
    const lengths = ['150s'];
    const tasks = (schedule) =>
      schedule.call('poll', () => cluster.clock.sleep(lengths.shift() ?? '1s')).everyMinute();
    for (const store of links) await boot(tasks, { cluster, store });
    await cluster.advance('31s');

    const { faults } = links[cluster.runs()[0].replica];
    faults.isDown = true;
    await cluster.advance('40s');
    faults.isDown = false;
    await cluster.advance('3m');

    expect(cluster.skips()).not.toEqual([]);
    expect(ranAndSkipped(cluster)).toEqual([]);
  });
});

describe.each([
  ['a pause', (registry) => registry.pause('invoices'), (registry) => registry.resume('invoices')],
  ['a pause of all', (registry) => registry.pauseAll(), (registry) => registry.resumeAll()],
  ['maintenance', (one) => one.enterMaintenance(), (one) => one.leaveMaintenance()],
])('what was outstanding when %s began', (_name, hold, lift) => {
  /** The only scheduler is cut off after noon, and the hold lasts from 14:45 to 16:45. */
  async function missedAround({ isBackInTime }) {
    const cluster = createCluster();
    const data = unreliableStore(cluster.clock);
    const store = data.link();
    const tasks = hourly(() => undefined);
    await boot(tasks, { cluster, store });
    const { registry } = await boot(tasks, { cluster, store: data.link(), enabled: false });
    await cluster.advance('45m');
    store.faults.isDown = true;
    await cluster.advance('2h');
    await hold(registry);
    store.faults.isDown = !isBackInTime;
    await cluster.advance('2h');
    await lift(registry);
    store.faults.isDown = false;
    await cluster.advance('1m');
    await hold(registry);
    await lift(registry);
    await cluster.advance('1m');
    return (await registry.history('invoices')).filter(({ status }) => status === 'missed');
  }

  it.each([true, false])(
    'is missed, and nothing else is (back in time: %s)',
    async (isBackInTime) => {
      expect(await missedAround({ isBackInTime })).toMatchObject([
        {
          count: 2,
          firstScheduledAt: expect.stringContaining('T13:00'),
          scheduledAt: expect.stringContaining('T14:00'),
        },
      ]);
    },
  );
});

describe('a resumable run that may overlap', () => {
  const untilLater = { awaitRuns: false };

  it('starts once although its claim is taken back while another replica resumes it', async () => {
    const starts = [];
    const { cluster, join } = createFleet((schedule, { work }) => {
      const run = ({ resumed, signal }) => (starts.push(resumed), work('5m', signal));
      schedule.call('export', run).hourly().allowOverlapping().resumable();
    });
    const { faults } = (await join()).store;
    faults.afterSwap = (_key, _expected, next) => {
      if (!next.includes('"parallel"')) return;
      Object.assign(faults, { isDown: true, afterSwap: undefined });
      throw new Error('ECONNRESET');
    };
    await cluster.advance('31s', untilLater);
    await join();
    await cluster.advance('40s', untilLater);
    expect(starts).toEqual([1]);

    faults.isDown = false;
    await cluster.advance('1m', untilLater);

    expect(starts).toEqual([1]);
  });

  it('gets its turn in a process that is always full', async () => {
    const starts = [];
    const { cluster, join, kill } = createFleet(
      (schedule, { work, number }) => {
        const run = ({ resumed, signal }) => (starts.push(resumed), work('10s', signal));
        schedule.call('export', run).hourly().allowOverlapping().resumable();
        if (number === 0) return;
        for (const name of ['a', 'b']) schedule.call(name, () => work('3s')).everySecond();
      },
      { concurrency: 1 },
    );
    const doomed = await join();
    await cluster.advance('31s', untilLater);
    kill(doomed);
    await join();

    await cluster.advance('1m', untilLater);

    expect(starts).toEqual([0, 1]);
  });
});

it('starts a run that may overlap once although the reply to its withdrawal is lost', async () => {
  const { cluster, join } = createFleet((schedule, { work }) =>
    schedule
      .call('export', ({ signal }) => work('5m', signal))
      .hourly()
      .allowOverlapping(),
  );
  const { faults } = (await join()).store;
  faults.afterSwap = (_key, _expected, next) => {
    if (next.includes('"withdrawn"')) Object.assign(faults, { isDown: true, afterSwap: undefined });
    if (next.includes('"parallel"') || faults.isDown) throw new Error('ECONNRESET');
  };
  await cluster.advance('31s', { awaitRuns: false });
  await join();
  await cluster.advance('2s', { awaitRuns: false });

  faults.isDown = false;
  await cluster.advance('30s', { awaitRuns: false });

  expect(times(cluster.runs())).toEqual(['12:00:00']);
});

it('heeds a pause of all while its own note of a change waits for a reply', async () => {
  const { cluster, join } = createFleet((schedule) => {
    schedule.call('poll', () => {}).everySecond();
    schedule.call('other', () => {}).yearly();
  });
  const [worker, api] = [await join(), await join({ enabled: false })];
  const { faults } = worker.store;
  faults.afterSwap = (key) => (key.includes(':switches:') ? cluster.clock.sleep('4s') : undefined);
  void worker.registry.pause('other');
  await cluster.advance('100ms', { awaitRuns: false });

  await api.registry.pauseAll();
  await cluster.advance('10s', { awaitRuns: false });

  expect(times(cluster.runs())).toEqual([]);
});

it('tells listeners of the overlaps that no replica was there to see', async () => {
  const { cluster, join, kill } = createFleet((schedule, { work }) =>
    schedule.call('poll', ({ signal }) => work('1m', signal)).every('5s'),
  );
  const holder = await join();
  await cluster.advance('6s', { awaitRuns: false });
  kill(holder);
  await cluster.advance('15s', { awaitRuns: false });

  await join();
  await cluster.advance('1s', { awaitRuns: false });

  expect(times(cluster.skips())).toEqual(['11:59:40', '11:59:45', '11:59:50']);
});

it('loses no run to a schedule that is in force too briefly to have one', async () => {
  const at = (minute) => (schedule) => void schedule.call('invoices', () => {}).hourlyAt(minute);
  const { cluster, join } = createFleet();
  await join(at(0));
  await cluster.advance('56m');
  await join(at(30));
  await cluster.advance('10m');

  await join(at(0));
  await cluster.advance('1m');

  expect(times(cluster.runs())).toEqual(['12:00:00', '13:00:00']);
});

it('does not bring back a pause that has ended when the store loses its data', () => {
  const memory = (changes) => ({
    known: { ...NEW_STATE, ...changes },
    isCurrent: true,
    leaseMs: 1,
  });
  const afresh = { ...NEW_STATE, fence: 9 };

  const resumed = repair(afresh, memory({ mode: 'active', modeSince: 200 }), 300);

  expect(repair(resumed, memory({ mode: 'paused', modeSince: 100 }), 300).mode).toBe('active');
});

it('spans all of a row of skips although the earliest is dropped last', () => {
  const skipAt = (at) => ({ reason: 'overlap', count: 1, from: at, to: at }) as const;

  const gaps = [200, 300, 100].map(skipAt).reduce(withGap, []);

  expect(gaps).toEqual([{ reason: 'overlap', count: 3, from: 100, to: 300 }]);
});

describe('a job whose queue fails before its handler starts', () => {
  const backend = useRedis();
  const broken = new Error('Connection terminated unexpectedly');

  it.each([
    ['is put back', (move) => move()],
    ['is left to come back as stalled if it cannot even be put back', () => Promise.reject(broken)],
  ])('%s, and keeps the last debounced payload', async (_story, putBack) => {
    const worker = { lockDuration: 1000, stalledInterval: 250, maxStalledCount: 100 };
    const jobs = queueWith(backend, [DebounceFor('10ms', { id: byId, via: 'side' })], { worker });
    const { queue, worker: started } = await jobs.worker();
    const { moveToDelayed } = backend.Job.prototype;
    const lookUp = vi.spyOn(backend.Queue.prototype, 'getJob');
    started.once('active', () => lookUp.mockRejectedValue(broken));
    const move = vi.spyOn(backend.Job.prototype, 'moveToDelayed');
    onTestFinished(() => void vi.restoreAllMocks());
    move.mockImplementationOnce(function (...args) {
      lookUp.mockRestore();
      return putBack(() => moveToDelayed.apply(this, args));
    });

    await (await jobs.producer()).queue.add('reindex', { id: 1 });
    await drained(queue);

    expect(move).toHaveBeenCalled();
    expect(jobs.failed).toEqual([]);
    // On a busy machine so short a lock can lapse once more, and the job then runs again.
    expect(jobs.finished).toContainEqual({ id: 1 });
  });
});
