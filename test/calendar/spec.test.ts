import { describe, expect, it } from 'vitest';
import { CalendarPool } from '../../lib/calendar/calendar-pool.js';
import type { Calendar } from '../../lib/calendar/calendar.js';
import { SchedulingError } from '../../lib/support/errors.js';
import { calendarOf, type Define, instantsAfter } from './helpers.js';

type Schedule = string | Define;

const FROM = Date.UTC(2027, 2, 26);

function factsOf(calendar: Calendar) {
  const { expression, timezone, key, identity, spec } = calendar;
  const runs = instantsAfter(calendar, FROM, 50);
  return { expression, timezone, key, identity, spec, runs, words: calendar.describe() };
}

describe('spec', () => {
  it.each<[Schedule, string]>([
    ['30 2 * * mon-fri', 'Europe/Berlin'],
    ['5/15 0 9 LW,15W * ?', 'asia/kolkata'],
    ['@weekly', '-3:30'],
    [(s) => s.everyTenSeconds().between('22:00', '3:00').unlessBetween('0:00', '1:00'), 'cet'],
    [(s) => s.every('90m').weekends().between('8:00', '17:00'), 'us/eastern'],
    [(s) => s.every('250ms'), 'UTC'],
    [(s) => s.daily().except(['2027-04-01']), 'Asia/Tokyo'],
    [(s) => s.rrule('FREQ=WEEKLY;COUNT=9', { startAt: '2027-03-01 2:30' }), 'Europe/Berlin'],
  ])('carries %s in %s through JSON', (schedule, zone) => {
    const calendar = calendarOf(schedule, zone);
    const copy = new CalendarPool().fromSpec(JSON.parse(JSON.stringify(calendar.spec)));

    expect(factsOf(copy)).toEqual(factsOf(calendar));
  });

  it('carries a single date, even a past one', () => {
    const spec = { at: 1500, timezone: 'Asia/Tokyo' };
    const calendar = new CalendarPool().fromSpec(spec);

    expect(calendar.spec).toEqual(spec);
    expect(instantsAfter(calendar, 0, 2)).toEqual([1500, Infinity]);
    expect(calendar.key).toBe('once 1500 Asia/Tokyo 0');
  });

  it('keeps its format, which stores depend on', () => {
    expect(calendarOf('@daily').spec).toStrictEqual({ cron: '0 0 * * *', timezone: 'UTC' });
    expect(calendarOf((s) => s.every('1s').mondays().between('0:00', '0:01')).spec).toStrictEqual({
      every: 1000,
      dayOfWeek: '1',
      timezone: 'UTC',
      windows: [{ start: 0, end: 60_000, runsInside: true }],
    });
  });

  it('shares a calendar, whatever fields a newer version added', () => {
    const pool = new CalendarPool();
    const window = { start: 0, end: 1000, runsInside: true };
    const spec = { cron: '* * * * *', timezone: 'UTC', windows: [window] };
    const newer = { colour: 'red', ...spec, windows: [{ ...window, label: 'night' }] };

    expect(pool.fromSpec(newer)).toBe(pool.fromSpec(spec));
  });

  it.each<unknown>([
    null,
    '* * * * *',
    { timezone: 'UTC' },
    { cron: '* * * * *' },
    { cron: '61 * * * *', timezone: 'UTC' },
    { cron: '* * * * *', timezone: 'Mars/Olympus' },
    { cron: '* * * * *', every: 1000, timezone: 'UTC' },
    { cron: '* * * * *', timezone: 'UTC', windows: [null] },
    { every: 0, timezone: 'UTC' },
    { every: 1000, dayOfWeek: 'someday', timezone: 'UTC' },
    { every: 1000, dayOfWeek: '* 1', timezone: 'UTC' },
    { at: 1e300, timezone: 'UTC' },
    { rrule: 'FREQ=DAILY', timezone: 'UTC' },
    { rrule: 'FREQ=HOURLY', start: 0, timezone: 'UTC' },
    { interval: 1, unit: 'decade', start: 0, timezone: 'UTC' },
    { cron: '* * * * *', timezone: 'UTC', except: ['2027-01-01'] },
  ])('refuses %j', (spec) => {
    expect(() => new CalendarPool().fromSpec(spec as never)).toThrow(SchedulingError);
  });
});

describe('identity', () => {
  it.each<[Schedule, string, Schedule, string]>([
    ['0 9 * * *', 'UTC', '0 9 * * *', 'Etc/UTC'],
    ['0 9 * * *', 'Asia/Calcutta', '0 9 * * *', 'Asia/Kolkata'],
    ['0 9 * * *', 'US/Eastern', '0 9 * * *', 'America/New_York'],
    ['0 9 * * *', 'Etc/GMT-3', '0 9 * * *', '+03:00'],
    ['0 9 * * MON', 'Europe/Berlin', '0 0 9 * * 1', 'Europe/Berlin'],
    ['*/30 9 * * *', 'Europe/Berlin', '0,30 9 * * *', 'Europe/Berlin'],
    ['*/30 * * * *', 'UTC', '0,30 * * * *', 'Australia/Lord_Howe'],
    ['* * * * *', 'Asia/Kathmandu', (s) => s.every('1m'), 'Europe/Berlin'],
    ['7 * * * *', 'UTC', '7 * * * *', 'America/New_York'],
    ['0 * * * *', 'UTC', '30 * * * *', 'America/St_Johns'],
    ['0 * * * *', 'UTC', '45 * * * *', 'Asia/Kathmandu'],
    [(s) => s.every('7m'), 'UTC', (s) => s.every('420s'), 'Asia/Tokyo'],
  ])('is the same for %s in %s and %s in %s', (first, firstZone, second, secondZone) => {
    const [one, other] = [calendarOf(first, firstZone), calendarOf(second, secondZone)];

    expect(one.identity).toBe(other.identity);
    expect(instantsAfter(one, FROM, 500)).toEqual(instantsAfter(other, FROM, 500));
  });

  it('differs when the instants do', () => {
    const calendars = [
      ...['0 9 * * *', '*/30 2 * * *', '0,30 2 * * *', '* * * * 1'].flatMap((expression) => [
        calendarOf(expression, 'Europe/Berlin'),
        calendarOf(expression, 'America/New_York'),
      ]),
      ...['UTC', 'Asia/Kolkata', 'Australia/Lord_Howe'].map((zone) => calendarOf('@hourly', zone)),
      ...['UTC', 'Asia/Tokyo'].flatMap((zone) => [
        calendarOf((s) => s.every('1h').mondays(), zone),
        calendarOf((s) => s.everyMinute().between('8:00', '9:00'), zone),
      ]),
      ...['*/45 * * * *', '* * * * *', '1 * * * * *', '*/7 * * * * *'].map((e) => calendarOf(e)),
      calendarOf('0 0-22 * * *', 'Europe/Berlin'),
      calendarOf((s) => s.every('45m')),
      calendarOf((s) => s.every('7s')),
    ];

    expect(new Set(calendars.map(({ identity }) => identity)).size).toBe(calendars.length);
  });
});

describe('allows', () => {
  it('reads the windows in the zone, on both sides of a clock change', () => {
    const calendar = calendarOf((s) => s.hourly().between('8:00', '9:00'), 'Europe/Berlin');
    const times = ['27T06:30', '27T07:30', '28T06:30', '28T07:00', '28T07:00:01'];
    const answers = times.map((time) => calendar.allows(Date.parse(`2027-03-${time}Z`)));

    expect(answers).toEqual([false, true, true, true, false]);
  });

  it('is true at any time without windows', () => {
    expect(calendarOf('0 9 * * mon').allows(FROM)).toBe(true);
  });
});
