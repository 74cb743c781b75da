import { expect, it } from 'vitest';
import { OnSchedule, StoredSchedules } from '../../lib/index.js';
import { createFleet } from '../support/fleet.js';
import { nothing } from '../tasks/helpers.js';

it('tells a process with no tasks what each replica is running', async () => {
  const { cluster, join } = createFleet((schedule, { work }) => {
    schedule.call('bill', () => work('10m')).dailyAt('12:00');
    schedule
      .call('warm', () => work('10m'))
      .dailyAt('12:00')
      .onEveryServer();
  });
  await join();
  await join();
  const { registry } = await join([], { enabled: false });

  await cluster.advance('40s');

  const rows = await registry.replicas();
  const [bill] = cluster.runs('bill');
  expect(rows.map(({ running }) => running.map(({ name }) => name).sort())).toEqual([
    ...[0, 1].map((number) => (number === bill.replica ? ['bill', 'warm'] : ['warm'])),
    [],
  ]);
  expect(rows[bill.replica].running).toContainEqual({
    name: 'bill',
    runId: bill.runId,
    trigger: 'schedule',
    scheduledAt: '2027-03-01T12:00:00.000Z',
    startedAt: '2027-03-01T12:00:00.000Z',
  });
  expect(rows.flatMap(({ disagreements }) => disagreements)).toEqual([]);
});

it('lists the first runs of stored schedules on any replica, and counts them all', async () => {
  const { cluster, join } = createFleet();
  class Digests {
    @OnSchedule('digest', (s) => s.concurrency(50))
    send() {
      return cluster.clock.sleep('1m');
    }
  }
  const worker = await join([Digests]);
  const api = await join([], { enabled: false });
  const timers = Array.from({ length: 25 }, (_, id) => ({ id, at: '2027-03-01T12:00:00Z' }));
  await api.app.get(StoredSchedules).setMany('digest', timers);

  await cluster.advance('40s');

  for (const { registry } of [worker, api]) {
    const [row, idle] = await registry.replicas();
    expect([row.runningCount, row.running.length, idle.runningCount]).toEqual([25, 20, 0]);
    const { id, runId } = cluster.runs('digest')[0];
    expect(row.running[0]).toMatchObject({ name: 'digest', id, runId });
  }

  await cluster.advance('1m');

  expect(await api.registry.replicas()).toMatchObject(
    Array(2).fill({ running: [], runningCount: 0 }),
  );
});

it('says where an older replica differs from a newer one', async () => {
  const { cluster, join } = createFleet((schedule, { number: isNew }) => {
    schedule.call('bill', nothing).dailyAt(isNew ? '03:00' : '02:00');
    const sync = schedule.call('sync', nothing).hourly();
    if (isNew) sync.resumable().when(() => true);
    if (isNew) schedule.call('audit', nothing).daily();
  });
  const { registry } = await join();
  await cluster.advance('5s');
  await join();

  const [older, newer] = await registry.replicas();

  expect(newer.disagreements).toEqual([]);
  expect(older.disagreements).toMatchObject([
    {
      kind: 'schedule',
      task: 'bill',
      message: expect.stringMatching(/for 0 2 \* \* \* \(UTC\), .* in force is 0 3 \* \* \*/),
    },
    { kind: 'settings', message: expect.stringContaining('resumable(), when() or skip()') },
    { kind: 'missing', task: 'audit' },
  ]);
});

it('says that staging stands back for production', async () => {
  const { join } = createFleet((schedule) => schedule.call('bill', nothing).daily());
  const { registry } = await join({ environment: 'production' });
  await join({ environment: 'staging' });

  expect(await registry.replicas()).toMatchObject([
    { disagreements: [] },
    { disagreements: [{ kind: 'environment', task: null }] },
  ]);
});
