import { CronExpression } from '@nestjs/schedule';
import { CronTime } from 'cron';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import type { Calendar } from '../../lib/calendar/calendar.js';
import { DAY, MINUTE } from '../../lib/support/duration.js';
import { dayOfMonth, dayOfWeek, field, integer, month } from './arbitraries.js';
import { calendarOf, type Define, instantsAfter, storedCalendar } from './helpers.js';
import { clockReadings, matches, simulate } from './reference.js';

const seed = 20270103;
const windows = fc.array(
  fc.record({ start: integer(0, 1439), end: integer(0, 1439), inside: fc.boolean() }),
  { maxLength: 2 },
);
type Windows = typeof windows extends fc.Arbitrary<infer T> ? T : never;

function within(limits: Windows, define: Define): Define {
  const text = (minutes: number) => `${Math.floor(minutes / 60)}:${minutes % 60}`;
  return (builder) => {
    for (const { start, end, inside } of limits) {
      builder[inside ? 'between' : 'unlessBetween'](text(start), text(end));
    }
    return define(builder);
  };
}

function isOpen(limits: Windows, wallTime: number) {
  const minutesFrom = (start: number, minutes: number) => (minutes - start + 1440) % 1440;
  return limits.every(
    ({ start, end, inside }) =>
      minutesFrom(start, wallTime / MINUTE) <= minutesFrom(start, end) === inside,
  );
}

/** Checks both the chain of runs and a fresh query from the middle. */
function expectRuns(create: () => Calendar, from: number, to: number, expected: number[]) {
  let calendar;
  try {
    calendar = create();
  } catch (error) {
    expect(String(error)).toContain('never due');
    expect(expected).toEqual([]);
    return;
  }
  const runs = instantsAfter(calendar, from - 1, expected.length + 1);
  expect(runs.slice(0, -1)).toEqual(expected);
  expect(runs.at(-1)).toBeGreaterThan(to);
  for (const probe of [-50.5, -1, 0, 20, 70].map((n) => (from + to + MINUTE) / 2 + n * MINUTE)) {
    expect(create().nextAfter(probe)).toBe(runs.find((run) => run > probe));
  }
  expect(calendar.describe()).not.toMatch(/undefined|null|NaN|%s/);
}

it('picks the dates that a day-by-day search picks', () => {
  const property = fc.property(dayOfMonth, month, dayOfWeek, integer(0, 30_000), (...picked) => {
    const expression = `0 0 ${picked.slice(0, 3).join(' ')}`;
    const days = Array.from({ length: 400 }, (_, index) => (picked[3] + index) * DAY);
    const expected = days.filter((day) => matches(expression, day));

    expectRuns(() => storedCalendar(expression), days[0]!, days.at(-1)!, expected);
  });
  fc.assert(property, { seed, numRuns: 300 });
});

describe.each([
  ['America/New_York', '2027-03-14T07:00Z'],
  ['America/New_York', '2027-11-07T06:00Z'],
  ['Europe/Berlin', '2029-10-28T01:00Z'],
  ['Australia/Lord_Howe', '2027-10-02T15:30Z'],
  ['Australia/Lord_Howe', '2027-04-03T15:00Z'],
  ['America/Santiago', '2027-09-05T04:00Z'],
  ['America/Santiago', '2027-04-04T03:00Z'],
  ['America/Nuuk', '2027-03-28T01:00Z'],
  ['Pacific/Chatham', '2028-04-01T14:00Z'],
  ['Antarctica/Troll', '2027-10-31T01:00Z'],
  ['Pacific/Apia', '2011-12-30T10:00Z'],
])('as the clocks change in %s at %s', (zone, change) => {
  const readings = clockReadings(zone, Date.parse(change));
  const [from, to] = [readings[0]!.instant, readings.at(-1)!.instant];

  it('runs cron expressions when a minute-by-minute daemon would', () => {
    const hour = fc.oneof(field(0, 23), fc.constantFrom('0', '1', '2', '3', '23', '0-3'));
    const weekday = fc.constantFrom('*', '*', '0', '6', '1-5');
    const property = fc.property(field(0, 59), hour, weekday, windows, (...picked) => {
      const expression = `${picked[0]} ${picked[1]} * * ${picked[2]}`;
      const define = within(picked[3], (s) => s.cron(expression));
      const due = simulate(expression, readings).filter((run) => isOpen(picked[3], run.wallTime));

      const expected = due.map((run) => run.instant);
      expectRuns(() => calendarOf(define, zone), from, to, expected);
    });
    fc.assert(property, { seed: seed + from, numRuns: 25 });
  });

  it('keeps intervals on the epoch, within their days and windows', () => {
    const weekday = fc.constantFrom('*', '0', '6', '1-5');
    const property = fc.property(integer(1, 200), weekday, windows, (minutes, days, limits) => {
      const define = within(limits, (s) => s.every(`${minutes}m`).days(days));
      const expected = readings
        .filter(({ instant }) => instant % (minutes * MINUTE) === 0)
        .filter(({ wallTime }) => isOpen(limits, wallTime) && matches(`* * * * ${days}`, wallTime))
        .map((run) => run.instant);

      expectRuns(() => calendarOf(define, zone), from, to, expected);
    });
    fc.assert(property, { seed: seed + from, numRuns: 10 });
  });
});

describe('agrees with the cron package behind @nestjs/schedule', () => {
  const others = ['5/15 * * * *', '10/20 1/7 * * * *', '0 0 * * 1/2', '0 0 2/9 2/5 *'];
  const macros = ['@weekdays', '@weekends', '@minutely', '@secondly'];

  it.each([...new Set(Object.values(CronExpression)), ...others, ...macros])('%s', (expression) => {
    const calendar = calendarOf(expression, 'Asia/Tokyo');
    const theirs = new CronTime(expression, 'Asia/Tokyo');
    let from = Date.parse('2027-01-29T08:58:47Z');
    for (let run = 0; run < 8; run++) {
      const expected = theirs.getNextDateFrom(new Date(from), 'Asia/Tokyo').toMillis();
      expect(calendar.nextAfter(from)).toBe(expected);
      from = expected;
    }
  });
});
