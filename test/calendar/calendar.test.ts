import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { CalendarPool } from '../../lib/calendar/calendar-pool.js';
import { CronRecurrence } from '../../lib/calendar/cron-recurrence.js';
import { FrequencyBuilder } from '../../lib/calendar/frequency-builder.js';
import { calendarOf, type Define, instantsAfter, isDue, runsAfter } from './helpers.js';

describe('clock changes', () => {
  const newYork = (expression: string) => calendarOf(expression, 'America/New_York');

  it('runs skipped times once, as the gap ends', () => {
    expect(runsAfter(newYork('0,30 2,3 * * *'), '2027-03-14T00:00Z', 3)).toEqual([
      '2027-03-14T07:00:00Z',
      '2027-03-14T07:30:00Z',
      '2027-03-15T06:00:00Z',
    ]);
  });

  it('finds the second pass of a rare wildcard from within the first', () => {
    expect(runsAfter(newYork('*/30 1 7 11 *'), '2027-11-07T05:45Z', 3)).toEqual([
      '2027-11-07T06:00:00Z',
      '2027-11-07T06:30:00Z',
      '2028-11-07T06:00:00Z',
    ]);
  });

  it('runs in the repeated hour if the hour field names every hour', () => {
    expect(runsAfter(newYork('0 0-23/1 * * *'), '2027-11-07T04:30Z', 3)).toEqual([
      '2027-11-07T05:00:00Z',
      '2027-11-07T06:00:00Z',
      '2027-11-07T07:00:00Z',
    ]);
  });

  it('finds a skipped time from months before', () => {
    expect(runsAfter(newYork('30 2 14 3 *'), '2026-06-01T00:00Z', 1)).toEqual([
      '2027-03-14T07:00:00Z',
    ]);
  });

  it.each(['Europe/Berlin', 'Australia/Lord_Howe', 'America/Santiago'])(
    'runs a daily task exactly once on each date of a year in %s',
    (timeZone) => {
      const dateOf = new Intl.DateTimeFormat('sv', { timeZone }).format;
      for (const time of ['0:00', '1:45', '2:15', '23:30']) {
        const calendar = calendarOf((s) => s.dailyAt(time), timeZone);
        const runs = instantsAfter(calendar, Date.UTC(2027, 0), 366);

        expect(new Set(runs.map((run) => dateOf(run))).size).toBe(366);
        expect(runs[365]! - runs[0]!).toBe(365 * 86_400_000);
      }
    },
  );
});

describe('calendar rules', () => {
  it('lets a window cross midnight', () => {
    const calendar = calendarOf((s) => s.hourly().between('22:00', '03:00'));
    const dueAt = (time: string) => isDue(calendar, `2027-01-15T${time}Z`);

    expect(['23:00', '02:00', '12:00'].map(dueAt)).toEqual([true, true, false]);
  });

  it('reads a window in the zone, whichever is set first', () => {
    const before = calendarOf((s) => s.hourly().timezone('Asia/Tokyo').between('8:00', '9:00'));
    const after = calendarOf((s) => s.hourly().between('8:00', '9:00').timezone('Asia/Tokyo'));

    const expected = ['2027-01-15T23:00:00Z', '2027-01-16T00:00:00Z', '2027-01-16T23:00:00Z'];
    expect(runsAfter(before, '2027-01-15T12:00Z', 3)).toEqual(expected);
    expect(runsAfter(after, '2027-01-15T12:00Z', 3)).toEqual(expected);
  });

  it('works out the last day of each month in the zone', () => {
    const calendar = calendarOf((s) => s.lastDayOfMonth('1:00'), 'Asia/Tokyo');

    expect(runsAfter(calendar, '2027-02-10T00:00Z', 4)).toEqual([
      '2027-02-27T16:00:00Z',
      '2027-03-30T16:00:00Z',
      '2027-04-29T16:00:00Z',
      '2027-05-30T16:00:00Z',
    ]);
  });

  it('finds a date that is forty years away', () => {
    expect(runsAfter(calendarOf('0 0 * 2 1#5', 'Europe/London'), '2072-03-01T00:00Z', 1)).toEqual([
      '2112-02-29T00:00:00Z',
    ]);
  });

  it('aligns an interval to the epoch', () => {
    const calendar = calendarOf((s) => s.every('1m 30s'), 'Asia/Kathmandu');

    expect(calendar.expression).toBe('every 90s');
    expect(instantsAfter(calendar, 1, 2)).toEqual([90_000, 180_000]);
  });
});

describe('nextAfter', () => {
  it('is strictly after, for fractions too, in any order', () => {
    const calendar = calendarOf('* * * * * *');
    const answers = [999.5, 1000, 1000.5, 0, -0.5].map((from) => calendar.nextAfter(from));

    expect(answers).toEqual([1000, 2000, 2000, 1000, 0]);
  });

  it.each([NaN, Infinity, 8.64e15])('has nothing after %d, and recovers', (from) => {
    const calendar = calendarOf('0 0 * * *', 'Europe/Berlin');

    expect(calendar.nextAfter(from)).toBe(Infinity);
    expect(calendar.nextAfter(0)).toBe(Date.parse('1970-01-01T23:00Z'));
  });

  it('jumps over a closed window, and remembers the answer', () => {
    const calendar = calendarOf((s) => s.everySecond().between('23:00', '23:05'));
    const search = vi.spyOn(CronRecurrence.prototype, 'firstFrom');
    onTestFinished(() => search.mockRestore());

    const answers = [0, 5000, 0].map((from) => calendar.nextAfter(from));

    expect(new Set(answers)).toEqual(new Set([23 * 3_600_000]));
    expect(search).toHaveBeenCalledTimes(2);
    search.mockRestore();
  });
});

describe('key', () => {
  it('keeps its format, which stores depend on', () => {
    expect(calendarOf((s) => s.weekdays().at('2:30'), 'Europe/Berlin').key).toMatchInlineSnapshot(
      `"fixed 200000000000020000000800000000000000 4095,0,0,0,0,0,31,31,31,31,31,0 Europe/Berlin 0"`,
    );
    expect(calendarOf((s) => s.every('90s').between('8:00', '17:00')).key).toMatchInlineSnapshot(
      `"every 90000 4095,2147483647,0,0,0 UTC 28800000,61200001"`,
    );
  });

  // Version 0.1 gave these keys, and stored a hash of them.
  it.each([
    [
      '* * * * * *',
      'Etc/UTC',
      'cron ffffffffffffffffffffffffffffffffffff 4095,2147483647,0,0,0 UTC 0',
    ],
    [
      '*/30 9 * * *',
      'Asia/Calcutta',
      'cron 4000800000020000000800000000000000 4095,2147483647,0,0,0 Asia/Calcutta 0',
    ],
    [
      '0,30 9 * * *',
      'asia/kolkata',
      'fixed 4000800000020000000800000000000000 4095,2147483647,0,0,0 Asia/Kolkata 0',
    ],
    [
      '5/15 0 9 1,15W,L,LW 2-11/3 *',
      '-3:30',
      'fixed 4000800000000000000040008001000200 1170,1,16384,1,1 -03:30 0',
    ],
    [
      '0 0 13 * FRI',
      'us/eastern',
      'fixed 800000800000000000000800000000000000 4095,4096,0,0,0,0,0,0,0,0,31,0 US/Eastern 0',
    ],
    [
      '0 0 * * 7L,MON#2,3#5,SAT',
      'Etc/GMT-3',
      'fixed 800000800000000000000800000000000000 4095,0,0,0,0,32,2,0,16,0,0,31 Etc/GMT-3 0',
    ],
    [
      '0 0 1-31 * 1',
      'cet',
      'fixed 800000800000000000000800000000000000 4095,2147483647,0,0,0 CET 0',
    ],
    [
      '0 0 * JAN FRI-SUN',
      'UTC',
      'fixed 800000800000000000000800000000000000 1,0,0,0,0,31,0,0,0,0,31,31 UTC 0',
    ],
    [
      '0 0 * * 1#1,1#2,1#3,1#4,1#5,1L',
      'UTC',
      'fixed 800000800000000000000800000000000000 4095,0,0,0,0,0,31,0,0,0,0,0 UTC 0',
    ],
  ])('is what 0.1 made of %s in %s', (expression, zone, key) => {
    expect(calendarOf(expression, zone).key).toBe(key);
  });

  it.each([
    ['0 0 * * 7', '0 00 00 ? * sun'],
    ['@daily', '0 0 1-31 * 1'],
    ['@daily', '0 0 15 * 0-6'],
    ['5/20 * * * *', '45,25,5 * * * *'],
  ])('is the same for %s and %s', (first, second) => {
    expect(calendarOf(first).key).toBe(calendarOf(second).key);
  });

  it('differs when anything else does', () => {
    const times = ['0 * * * *', '0 0-23 * * *', '1 0 * * * *'];
    const dates = ['1 * *', '1W * *', 'L * *', 'LW * *', '1 1 *', '* * 1', '* * 1L', '* * 1#1'];
    const schedules: (string | Define)[] = [
      ...times,
      ...dates.map((date) => `0 0 ${date}`),
      (s) => s.hourly().timezone('Europe/Berlin'),
      (s) => s.hourly().between('8:00', '9:00'),
      (s) => s.hourly().unlessBetween('8:00', '9:00'),
      (s) => s.every('1h'),
      (s) => s.every('1h').mondays(),
    ];

    expect(new Set(schedules.map((each) => calendarOf(each).key)).size).toBe(schedules.length);
  });
});

it.each<[string | Define, string]>([
  ['30 2 * * mon', 'At 02:30, only on Monday'],
  ['* * ? * ?', 'Every minute'],
  ['*/45 * * * *', 'At minutes 0 and 45 of every hour'],
  ['0 0/1 * * * ?', 'Every minute'],
  ['0 0-23/1 * * *', 'Every hour'],
  ['*/7 * * * *', 'At minutes 0, 7, 14, ..., 56 of every hour'],
  ['0 */5 * * *', 'At 00:00, 05:00, 10:00, 15:00 and 20:00'],
  ['0 */2 * * *', 'Every 2 hours'],
  ['* */2 * * *', 'Every minute, during hours 0, 2, 4, ..., 22'],
  ['0,30 9,17 * * *', 'At 09:00, 09:30, 17:00 and 17:30'],
  ['*/5 9-17 * * 1-5', 'Every 5 minutes, between 09:00 and 17:55, Monday through Friday'],
  ['0 0 */30 * *', 'At 00:00, on days 1 and 31 of the month'],
  ['0 0 13 * 5', 'At 00:00, on day 13 of the month and also on every Friday'],
  [
    '0 0 * */5 5#3',
    'At 00:00, on the third Friday of the month, only in January, June and November',
  ],
  [(s) => s.everyTenSeconds(), 'Every 10 seconds'],
  [(s) => s.every('90s').weekdays(), 'Every 90 seconds, Monday through Friday'],
  [
    (s) => s.hourly().between('8:00', '5pm').unlessBetween('12:00', '12:59:59'),
    'Every hour, only between 08:00 and 17:00, except between 12:00 and 12:59:59',
  ],
])('describes %s', (schedule, words) => {
  expect(calendarOf(schedule).describe()).toBe(words);
});

describe('CalendarPool', () => {
  it('shares a calendar between equal definitions only', () => {
    const pool = new CalendarPool();
    const daily = () => new FrequencyBuilder().daily();
    const first = daily().toCalendar('UTC', pool);

    expect(new FrequencyBuilder().cron(' @DAILY').toCalendar('UTC', pool)).toBe(first);
    expect(daily().toCalendar('Asia/Tokyo', pool)).not.toBe(first);
    expect(daily().between('0:00', '1:00').toCalendar('UTC', pool)).not.toBe(first);
  });

  it('keeps a limited number', () => {
    const pool = new CalendarPool();
    const every = (seconds: number) => pool.fromSpec({ every: seconds * 1000, timezone: 'UTC' });
    const first = every(1);

    for (let seconds = 2; seconds < 2100; seconds++) every(seconds);

    expect(every(1)).not.toBe(first);
  });
});
