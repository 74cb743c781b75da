import { Cron, CronExpression } from '@nestjs/schedule';
import { CronJob, CronTime } from 'cron';
import fc from 'fast-check';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { CalendarPool } from '../../lib/calendar/calendar-pool.js';
import { specOf } from '../../lib/nest/cron/cron-time.js';
import { createCluster, times } from '../support/app.js';
import { decorated, replica } from './support.js';

function expectSameRuns(source: string) {
  const theirs = new CronTime(source, 'UTC');
  const ours = new CalendarPool().fromSpec(specOf({ source, timeZone: 'UTC' }));
  let at = Date.now();
  for (let count = 0; count < 4; count++) {
    const expected = theirs.getNextDateFrom(new Date(at), 'UTC').toMillis();
    expect(new Date(ours.nextAfter(at)), source).toEqual(new Date(expected));
    at = expected;
  }
}

function field(min: number, max: number) {
  const value = fc.integer({ min, max });
  const range = fc.tuple(value, value).map((ends) => ends.sort((a, b) => a - b).join('-'));
  const base = fc.oneof(fc.constantFrom('*', `${min}-${max}`), value.map(String), range);
  const step = fc.integer({ min: 1, max: max + 5 });
  const item = fc.oneof(
    base,
    fc.tuple(base, step).map((parts) => parts.join('/')),
  );
  return fc.array(item, { minLength: 1, maxLength: 2 }).map((items) => items.join());
}

describe('the time of a guarded @Cron', () => {
  it('is what cron makes of every CronExpression, preset and oddity', () => {
    const presets = ['@yearly', '@weekly', '@secondly', '@weekdays', '@weekends'];
    const oddities = [
      '0 0 1-31 * mon',
      '0 0 */1 * 1',
      '0 0 5 * 1-7',
      '*/90 * * * *',
      '0 mon * tue feb',
      '0 0 * */mar */tue',
      '0 0 * jan/20 *',
    ];
    for (const source of [...Object.values(CronExpression), ...presets, ...oddities]) {
      expectSameRuns(source);
    }
  });

  it('is what cron makes of any expression', () => {
    const days = fc.oneof(field(1, 28), fc.constant('1-31'));
    const fields = fc.tuple(
      field(0, 59),
      field(0, 59),
      field(0, 23),
      days,
      field(1, 12),
      field(0, 7),
    );
    const property = fc.property(fields, (parts) => expectSameRuns(parts.join(' ')));
    fc.assert(property, { seed: 7, numRuns: 300 });
  });

  it.each([
    [{ timeZone: 'Asia/Tokyo' }, '00:00:00'],
    [{ timeZone: 'UTC+3' }, '06:00:00'],
    [{ utcOffset: 330 }, '03:30:00'],
    [{ utcOffset: -30 }, '09:30:00'],
    [{ utcOffset: 0 }, '09:00:00'],
  ])('is in the zone of %j', async (options, expected) => {
    const cluster = createCluster();
    await replica([decorated([Cron('0 9 * * *', options)])], { cluster, guardCron: true });
    await cluster.advance('24h');
    expect(times(cluster.runs())).toEqual([expected]);
  });

  it.each<object>([
    { utcOffset: '120' },
    { utcOffset: ' -210 ' },
    { utcOffset: '' },
    { utcOffset: 1200 },
    { utcOffset: null },
    { timeZone: null, utcOffset: '60' },
    { timeZone: '' },
    { timeZone: 'PST' },
    { timeZone: 'EST' },
    { timeZone: 'IST' },
    { timeZone: 'utc-03:30' },
    { timeZone: 'Local' },
    { timeZone: 120 },
    { timeZone: new CronTime('@daily', 'Asia/Tokyo').sendAt().zone },
  ])('runs when cron would with %j, in a process that is not in UTC', (options) => {
    vi.stubEnv('TZ', 'America/Chicago');
    onTestFinished(() => void vi.unstubAllEnvs());
    const source = '0 9 1 7 *';
    const theirs = CronJob.from({ cronTime: source, onTick() {}, ...options }).nextDate();
    const ours = new CalendarPool().fromSpec(specOf({ source, ...options }));

    expect(ours.nextAfter(Date.now())).toBe(theirs.toMillis());
  });

  it.each(['+02:00', 5.5] as number[])(
    'refuses the utcOffset %j, as cron does',
    async (utcOffset) => {
      expect(() => new CronTime('0 9 * * *', null, utcOffset).sendAt()).toThrow();
      await expect(
        replica([decorated([Cron('0 9 * * *', { utcOffset })])], { guardCron: true }),
      ).rejects.toThrow('Task "Tasks.handle": The utcOffset of its @Cron must be whole minutes');
    },
  );

  it.each(['0 0 */2 * 1', '0 0 1-7 * 3', '0 0 8 13 * FRI'])(
    'is %s as cron reads it, though our own cron() finds that ambiguous',
    async (source) => {
      const cluster = createCluster();
      const Tasks = decorated([Cron(source, { timeZone: 'UTC' })]);
      const { registry } = await replica([Tasks], { cluster, guardCron: true });
      const [first, ...rest] = registry.nextRuns('Tasks.handle', { count: 12 });
      const theirs = new CronTime(source, 'UTC');

      expect(rest).toHaveLength(11);
      expect(rest).toEqual(
        [first, ...rest.slice(0, -1)].map((run) => theirs.getNextDateFrom(run, 'UTC').toJSDate()),
      );
    },
  );

  it('may be a date that never comes only while it is disabled', async () => {
    const never = (disabled: boolean) =>
      replica([decorated([Cron('0 0 31 2 *', { disabled })])], { guardCron: true });

    expect((await never(true)).registry.nextRuns('Tasks.handle')).toEqual([]);
    await expect(never(false)).rejects.toThrow('never due');
  });

  it("stays in the process's zone, whatever the module's is", async () => {
    const options = { cluster: createCluster(), guardCron: true, timezone: 'Pacific/Chatham' };
    const { registry } = await replica([decorated([Cron('0 9 * * *')])], options);
    expect(registry.nextRuns('Tasks.handle')[0].getHours()).toBe(9);
  });

  it('can be a date, at which it runs once among the replicas', async () => {
    const cluster = createCluster();
    const Tasks = decorated([Cron(new Date('2027-03-01T12:34:56.789Z'), { name: 'launch' })]);
    await replica([Tasks], { cluster, guardCron: true });
    await cluster.advance('1h');
    const { registry, timers } = await replica([Tasks], { cluster, guardCron: true });
    await cluster.advance('24h');
    expect(times(cluster.runs())).toEqual(['12:34:56']);
    expect(timers.getCronJob('launch').isActive).toBe(false);
    expect(await registry.get('launch')).toMatchObject({ nextRunAt: null, overdueSince: null });
  });
});
