import { expect, it } from 'vitest';
import { fleetOf } from '../finishing/fleet.js';
import { times } from '../support/app.js';

// What only long runs of the simulation brought to light.

it('does not resume a parallel run again that another replica has finished', async () => {
  const starts = [];
  const { cluster, join, replicas } = fleetOf((schedule, { work, number }) =>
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

it('does not start an occurrence that has been reported as missed', async () => {
  const { cluster, join } = fleetOf((schedule, { work }) =>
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
  const { cluster, join, stores } = fleetOf((schedule, { work }) =>
    schedule.call('bill', () => work('10s')).daily(),
  );
  const { registry } = await join();
  await registry.backfill('bill', { from: new Date('2027-02-01'), to: new Date('2027-02-20') });
  await cluster.advance('25s');

  stores.loseData();
  await cluster.advance('5m');

  expect(cluster.runs()).toHaveLength(3);
  expect((await registry.get('bill')).backfills).toMatchObject([{ status: 'cancelled' }]);
});

it('misses no occurrence while replicas join a large fleet', async () => {
  const { cluster, join } = fleetOf((schedule) => schedule.call('poll', () => {}).every('500ms'));

  for (let count = 0; count < 16; count++) {
    await join();
    await cluster.advance('4570ms');
  }

  expect(cluster.missed()).toEqual([]);
  expect(cluster.runs().length).toBeGreaterThan(140);
});
