import { SpanStatusCode } from '@opentelemetry/api';
import { expect, it } from 'vitest';
import { DebounceFor, StoredSchedules } from '../../lib/index.js';
import { boot, createCluster, defining } from '../support/app.js';
import { createFleet } from '../support/fleet.js';
import { startSdk } from './sdk.js';

class BillingError extends Error {}

class Search {
  @DebounceFor('1s')
  async reindex(): Promise<void> {}
}

it('reports a span for each run, and metrics for runs, skips and collapsed calls', async () => {
  const { spans, points } = startSdk();
  const cluster = createCluster();
  const tasks = defining((schedule) => {
    schedule.call('slow', () => cluster.clock.sleep('90s')).everyMinute();
    schedule.call('bad', () => Promise.reject(new BillingError('boom'))).hourly();
  });
  const { app } = await boot([tasks, Search], { cluster });

  for (let call = 0; call < 3; call++) void app.get(Search).reindex();
  await cluster.advance('140s');

  expect(spans.getFinishedSpans()).toMatchObject([
    {
      name: 'bad',
      attributes: { 'error.type': 'BillingError' },
      status: { code: SpanStatusCode.ERROR, message: 'boom' },
    },
    { name: 'slow', attributes: { 'task.scheduled_at': '2027-03-01T12:00:00.000Z' } },
  ]);
  expect(cluster.runs('bad')).toMatchObject([{ status: 'failed' }]);
  expect(await points()).toMatchObject({
    'scheduling.task.duration': [
      { attributes: { 'task.name': 'bad', 'task.status': 'failed', 'error.type': 'BillingError' } },
      { attributes: { 'task.name': 'slow', 'task.status': 'succeeded' }, value: { sum: 90 } },
    ],
    'scheduling.task.lateness': [{ value: { count: 1 } }, { value: { count: 1 } }],
    'scheduling.task.skipped': [{ attributes: { 'task.reason': 'overlap' }, value: 1 }],
    'scheduling.job.collapsed': [
      { attributes: { 'job.name': 'Search.reindex', 'job.reason': 'superseded' }, value: 2 },
    ],
  });
});

it('counts a resumed run as neither failed nor late', async () => {
  const { spans, points } = startSdk();
  const { cluster, join, stop } = createFleet((schedule, { work }) => {
    schedule
      .call('bill', ({ signal }) => work('5m', signal))
      .dailyAt('12:00')
      .resumable();
  });
  const first = await join();
  await cluster.advance('2m');
  await stop(first);
  await join();
  await cluster.advance('6m');

  expect(spans.getFinishedSpans()).toMatchObject([
    {
      attributes: { 'task.status': 'interrupted', 'task.resumed': 0 },
      status: { code: SpanStatusCode.UNSET },
    },
    { attributes: { 'task.status': 'succeeded', 'task.resumed': 1 } },
  ]);
  expect(await points()).toMatchObject({
    'scheduling.task.duration': [{ attributes: { 'task.status': 'succeeded' } }],
    'scheduling.task.interrupted': [{ attributes: { 'task.cause': 'shutdown' }, value: 1 }],
    'scheduling.task.resumed': [{ attributes: { 'task.name': 'bill' }, value: 1 }],
    'scheduling.task.lateness': [{ value: { count: 1, sum: 0 } }],
  });
});

it('counts a replaced run as a skip, and a backfill as not late', async () => {
  const { spans, points } = startSdk();
  const { cluster, join } = createFleet((schedule, { work }) => {
    schedule
      .call('sync', ({ signal }) => work('5m', signal))
      .everyMinute()
      .whenOverlapping('replace');
    schedule.call('bill', () => {}).daily();
  });
  const { registry } = await join();
  await registry.backfill('bill', { from: new Date('2027-01-01'), to: new Date('2027-01-01') });
  await cluster.advance('100s');

  expect(spans.getFinishedSpans()).toMatchObject([
    { attributes: { 'task.trigger': 'backfill' } },
    {
      attributes: { 'task.status': 'skipped', 'task.reason': 'replaced' },
      status: { code: SpanStatusCode.UNSET },
    },
  ]);
  expect(await points()).toMatchObject({
    'scheduling.task.skipped': [{ attributes: { 'task.reason': 'replaced' }, value: 1 }],
    'scheduling.task.lateness': [{ attributes: { 'task.name': 'sync' } }],
  });
});

it('reports the stored schedules that are due by handler, and asks the store only to collect', async () => {
  const { points } = startSdk();
  const { cluster, join } = createFleet();
  const { app, store } = await join();
  const schedules = app.get(StoredSchedules);
  const timers = ['a', 'b', 'c'].map((id) => ({ id, at: new Date('2027-03-01T12:00:00Z') }));
  await schedules.setMany('remind', [...timers, { id: 'd', at: new Date('2028-01-01') }]);

  await cluster.advance('50s');

  expect([store.calls.scan, store.calls.count]).toEqual([undefined, undefined]);
  const { 'scheduling.stored.backlog': due, 'scheduling.stored.longest_wait': wait } =
    await points();
  expect(due.map(({ attributes, value }) => [attributes, value])).toEqual([
    [{ 'task.name': 'remind' }, 3],
  ]);
  expect(wait).toMatchObject([{ value: 20 }]);
  for (const { id } of timers) await schedules.delete('remind', id);
  expect((await points())['scheduling.stored.backlog']).toMatchObject([{ value: 0 }]);
});
