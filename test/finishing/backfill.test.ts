import { describe, expect, it } from 'vitest';
import { times } from '../support/app.js';
import { createFleet } from '../support/fleet.js';

const range = (from, to) => ({
  from: new Date(`2027-02-01T${from}Z`),
  to: new Date(`2027-02-01T${to}Z`),
});
const hours = (count) =>
  Array.from({ length: count }, (_, hour) => `${String(hour).padStart(2, '0')}:00:00`);
const isPast = ({ scheduledAt }) => scheduledAt.getUTCMonth() === 1;

function reporting(duration = '1s', configure = (task) => task) {
  let active = 0;
  const peaks = [];
  const fleet = createFleet((schedule, { work }) => {
    const report = async () => {
      peaks.push(++active);
      await work(duration);
      active--;
    };
    configure(schedule.call('report', report).hourly());
  });
  return { ...fleet, peaks, backfilled: () => times(fleet.cluster.runs().filter(isPast)) };
}

describe('backfill', () => {
  it.each([
    ['', (task) => task],
    [' where overlap is allowed', (task) => task.allowOverlapping()],
  ])('runs each occurrence once, oldest first and one at a time%s', async (_, configure) => {
    const { cluster, join, backfilled, peaks } = reporting('1s', configure);
    await Promise.all([join(), join(), join()]);
    const { registry } = await join([]);

    const stored = await registry.backfill('report', range('00:00', '09:00'));
    await cluster.advance('25s');

    expect(stored).toMatchObject({ status: 'waiting', total: 10, done: 0 });
    expect(backfilled()).toEqual(hours(10));
    expect(Math.max(...peaks)).toBe(1);
    expect(await registry.get('report')).toMatchObject({
      backfills: [{ id: stored.id, status: 'finished', done: 10, failed: 0 }],
      lastRun: { trigger: 'backfill' },
    });
  });

  it.each([
    ['', (task) => task],
    [' of a task that catches up', (task) => task.catchUp('all')],
  ])('lets the live schedule%s in between its runs', async (_, configure) => {
    const { cluster, join, backfilled, peaks } = reporting('25m', configure);
    const [{ registry }] = await Promise.all([join(), join()]);

    await registry.backfill('report', range('00:00', '04:00'));
    await cluster.advance('4h');

    const live = cluster.runs().filter((run) => !isPast(run));
    expect(times(live)).toEqual(['12:00:00', '13:00:00', '14:00:00', '15:00:00']);
    expect(backfilled()).toEqual(hours(5));
    expect(Math.max(...peaks)).toBe(1);
    expect([...cluster.skips(), ...cluster.missed()]).toEqual([]);
  });

  it('survives a kill, a restart and a change of schedule', async () => {
    const { cluster, join, kill, backfilled } = reporting('2s');
    const first = await join();
    await first.registry.backfill('report', range('00:00', '09:00'));
    await cluster.advance('5s');

    kill(first);
    await cluster.advance('10m');
    const { registry } = await join((s) => s.call('report', () => {}).daily());
    await cluster.advance('1m');

    expect(backfilled()).toEqual(hours(10));
    expect((await registry.get('report')).backfills).toMatchObject([{ done: 10, failed: 1 }]);
  });

  it('asks the filters, waits out a pause, and can be cancelled', async () => {
    const isEven = ({ scheduledAt }) => scheduledAt.getUTCHours() % 2 === 0;
    const { cluster, join, backfilled } = reporting('2s', (task) => task.when(isEven));
    const { registry } = await join();
    await registry.pauseAll();
    await registry.backfill('report', range('00:00', '23:00'));
    await cluster.advance('10s');
    expect(backfilled()).toEqual([]);

    await registry.resumeAll();
    await cluster.advance('7s');
    expect(await registry.cancelBackfill('report')).toBe(true);
    await cluster.advance('10s');

    expect(backfilled()).toEqual(['00:00:00', '02:00:00', '04:00:00']);
    expect((await registry.get('report')).backfills).toMatchObject([
      { status: 'cancelled', done: 5, skipped: 2 },
    ]);
    expect(await registry.cancelBackfill('report')).toBe(false);
  });

  it('takes a repeated request for the first, and lines up one for another range', async () => {
    const { cluster, join, backfilled } = reporting();
    const { registry } = await join();

    const first = await registry.backfill('report', range('00:00', '04:00'));
    const again = await registry.backfill('report', range('00:00', '04:00'));
    await registry.backfill('report', range('05:00', '06:00'));
    await expect(registry.backfill('report', range('03:00', '08:00'))).rejects.toThrow('overlaps');
    await cluster.advance('20s');

    expect(again.id).toBe(first.id);
    expect(backfilled()).toEqual(hours(7));
  });

  it.each([
    [range('09:00', '08:00'), 'before it begins'],
    [range('09:10', '09:50'), 'has no occurrence'],
    [{ from: new Date('2027-03-01'), to: new Date('2027-03-02') }, 'in the future'],
    [{ from: new Date('2020-01-01'), to: new Date('2027-01-01') }, 'the most is 10000'],
    [{ from: new Date('nonsense'), to: new Date() }, 'from must be a valid Date'],
    [{ since: new Date() }, 'has no option "since"'],
  ])('refuses %o', async (given, message) => {
    const { registry } = await reporting().join();

    const asking = registry.backfill('report', given);

    await expect(asking).rejects.toThrow(message);
    await expect(asking).rejects.toThrow('The backfill of "report"');
  });
});
