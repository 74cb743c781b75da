import { expect, it } from 'vitest';
import { times } from '../support/app.js';
import { createFleet } from '../support/fleet.js';

// What only long runs of the simulation brought to light.

it('does not resume a parallel run again that another replica has finished', async () => {
  const starts = [];
  const { cluster, join, replicas } = createFleet((schedule, { work, number }) =>
    schedule
      .call('bill', async ({ resumed, saveCheckpoint }) => {
        starts.push({ resumed, number });
        if (resumed > 0) return;
        await work('2m');
        await saveCheckpoint(1);
      })
      .daily()
      .at('12:00')
      .allowOverlapping()
      .resumable(),
  );
  await join();
  await join();
  await cluster.advance('31s');

  const { store, heard } = replicas[starts[0].number];
  const [{ faults }, handedOver] = [store, heard('TaskInterrupted')];
  faults.isDown = true;
  await cluster.advance('90s');
  faults.isDown = false;
  await cluster.advance('5m');

  expect(starts.map(({ resumed }) => resumed)).toEqual([0, 1]);
  expect(handedOver).toEqual([]);
});

it('resumes a parallel run that another replica took for ended when the store lost its data', async () => {
  const finished = [];
  const { cluster, join, loseData, replicas, starts } = createFleet((schedule, { work }) =>
    schedule
      .call('bill', async ({ resumed, signal }) => {
        if (resumed === 0) await work('10m', signal).catch(() => {});
        signal.throwIfAborted();
        finished.push(resumed);
      })
      .dailyAt('12:00')
      .allowOverlapping()
      .resumable(),
  );
  await join();
  await join();
  await cluster.advance('35s');
  const { faults } = replicas[starts[0].replica].store;

  faults.isDown = true;
  loseData();
  await cluster.advance('6s');
  faults.isDown = false;
  await cluster.advance('2m');

  expect(finished).toEqual([1]);
});

it('ends a wait for a lock on time although a call is under way, and frees a late grant', async () => {
  const { join, advance } = createFleet();
  const [holder, waiter] = [await join(), await join()];
  const held = await holder.locks.acquire('ledger');
  const answers = [];
  void waiter.locks.acquire('ledger', { wait: '1s' }).then((lock) => answers.push(lock));
  await advance('500ms');

  waiter.store.faults.roundTripMs = 2000;
  await held.release();
  await advance('510ms');
  expect(answers).toEqual([undefined]);

  await advance('10s');
  expect(await holder.locks.acquire('ledger')).toBeDefined();
});

it('ends a wait on time for a caller whose turn comes while a call is under way', async () => {
  const { join, advance } = createFleet();
  const [holder, waiter] = [await join(), await join()];
  const held = await holder.locks.acquire('ledger');
  const answers = [];
  for (const wait of ['1s', '1200ms']) {
    void waiter.locks.acquire('ledger', { wait }).then((lock) => answers.push(lock));
  }
  await advance('500ms');

  waiter.store.faults.roundTripMs = 2000;
  await held.release();
  await advance('710ms');
  expect(answers).toEqual([undefined, undefined]);

  await advance('30s');
  expect(await holder.locks.acquire('ledger')).toBeDefined();
});

it('does not call runs missed that it never followed, when a loss of data changes its role', async () => {
  const { cluster, joinMany, loseData, missed } = createFleet((schedule) => {
    for (let n = 0; n < 12; n++) schedule.call(`poll-${n}`, () => {}).every('5m');
  });
  await joinMany(7);
  await cluster.advance('6m');

  // Those that join the empty store shift the roles, before the others have read any task again.
  loseData();
  await joinMany(2);
  await cluster.advance('1m');

  expect(missed()).toBe(0);
});

it('does not start an occurrence that has been reported as missed', async () => {
  const { cluster, join } = createFleet((schedule, { work }) =>
    schedule
      .call('poll', () => {})
      .every('10s')
      .when(({ scheduledAt }) => scheduledAt.getUTCSeconds() === 0 && work('15s').then(() => true)),
  );
  await join();

  await cluster.advance('50s');

  expect(times(cluster.missed().map(({ to }) => ({ scheduledAt: to })))).toEqual(['12:00:00']);
  expect(cluster.runs()).toEqual([]);
});

it('cancels a backfill when the store loses its data, and repeats none of its runs', async () => {
  const { cluster, join, loseData } = createFleet((schedule, { work }) =>
    schedule.call('bill', () => work('10s')).daily(),
  );
  const { registry } = await join();
  await registry.backfill('bill', { from: new Date('2027-02-01'), to: new Date('2027-02-20') });
  await cluster.advance('25s');

  loseData();
  await cluster.advance('5m');

  expect(cluster.runs()).toHaveLength(3);
  expect((await registry.get('bill')).backfills).toMatchObject([{ status: 'cancelled' }]);
});

it('misses no occurrence while replicas join a large fleet', async () => {
  const { cluster, join } = createFleet((schedule) =>
    schedule.call('poll', () => {}).every('500ms'),
  );

  for (let count = 0; count < 16; count++) {
    await join();
    await cluster.advance('4570ms');
  }

  expect(cluster.missed()).toEqual([]);
  expect(cluster.runs().length).toBeGreaterThan(140);
});

it('does not bring back a pause that has ended, from a process that only saw it begin', async () => {
  const { cluster, join, loseData, kill } = createFleet((schedule) =>
    schedule.call('poll', () => {}).everyMinute(),
  );
  const [worker, api] = [await join(), await join([], { enabled: false })];
  await worker.registry.pause('poll');
  expect(await api.registry.get('poll')).toMatchObject({ paused: true });
  await cluster.advance('5s');
  await worker.registry.resume('poll');
  await cluster.advance('5s');

  kill(worker);
  loseData();
  await cluster.advance('5s');
  await join();
  await cluster.advance('2m');

  expect(cluster.runs()).not.toEqual([]);
});

it('counts every missed occurrence around one that waited for room', async () => {
  const { cluster, join } = createFleet(
    (schedule, { work }) => {
      schedule.call('long', () => work('200s')).dailyAt('11:59:40');
      schedule
        .call('poll', () => {})
        .every('10s')
        .between('12:00', '13:00');
    },
    { concurrency: 1, lease: '2m' },
  );
  const { store, registry } = await join();
  for (const [isDown, duration] of [
    [false, '25s'],
    [true, '30s'],
    [false, '4s'],
    [true, '30s'],
    [false, '3m'],
  ]) {
    store.faults.isDown = isDown;
    await cluster.advance(duration);
  }

  const missed = (rows) => rows.reduce((sum, { count }) => sum + count, 0);
  const rows = (await registry.history('poll')).filter(({ status }) => status === 'missed');
  expect(missed(rows)).toBe(missed(cluster.missed('poll')));
  expect(missed(rows)).toBeGreaterThan(2);
});

it('puts its schedule back in force when it returns from being taken for dead', async () => {
  const hours = ['13:00', '14:00'];
  const { cluster, join, kill } = createFleet((schedule, { number }) =>
    schedule.call('bill', () => {}).dailyAt(hours[number]),
  );
  const [older, newer] = [await join(), await join()];
  await cluster.advance('10s');
  newer.store.faults.isDown = true;
  await cluster.advance('30s');
  // The newer replica has not yet seen the older one go, so to it nothing has changed.
  kill(older);
  newer.store.faults.isDown = false;
  await cluster.advance('3s');

  const [latest] = await newer.registry.history('bill');

  expect(latest).toMatchObject({ status: 'rescheduled', schedule: '0 14 * * * (UTC)' });
});
