import { readFileSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import {
  calendarOf,
  calendarOfSpec,
  instantsAfter,
  isDue,
  runsAfter,
  storedCalendar,
} from './helpers.js';

function cases(name: string) {
  const rows = JSON.parse(readFileSync(new URL(`../oracle/${name}.json`, import.meta.url), 'utf8'));
  return [...rows];
}

/** A crontab reads these in another way, so they are refused. This is what the refusal advises. */
const EITHER_DAY = { '0 0 */10 * 1': '0 0 1-31/10 * 1', '0 0 15 * */3': '0 0 15 * 0-7/3' };

describe.each(['cron-next', 'dst'])('%s.json', (name) => {
  it.each(cases(name))('$expression in $timezone after $from', (row) => {
    const expression = EITHER_DAY[row.expression] ?? row.expression;
    const calendar = calendarOf((s) => s.cron(expression).timezone(row.timezone));

    expect(runsAfter(calendar, row.from, 5)).toEqual(row.next);
  });
});

describe('rrule.json', () => {
  it.each(cases('rrule'))('$rrule from $startAt in $timezone after $after', (row) => {
    const { rrule, startAt, timezone, except = [] } = row;
    const inCode = calendarOf((s) => s.rrule(rrule, { startAt }).except(except), timezone);
    const stored = calendarOfSpec({ rrule, startAt, timezone, except });
    const expected = row.next.map(Date.parse);

    expect(instantsAfter(inCode, Date.parse(row.after), 6).filter(Number.isFinite)).toEqual(
      expected,
    );
    expect(stored.spec).toEqual(inCode.spec);
  });
});

describe('frequencies.json', () => {
  it.each(cases('frequencies'))('$chain', ({ chain, expression, repeatSeconds }) => {
    const calendar = calendarOf((builder) => {
      for (const [method, ...args] of chain) Reflect.get(builder, method).apply(builder, args);
      return builder;
    });
    const seconds = repeatSeconds ? `*/${repeatSeconds}` : '0';
    const expected = storedCalendar(`${seconds} ${expression}`, calendar.timezone);

    const from = '2027-01-15T10:20:30Z';
    expect(runsAfter(calendar, from, 100)).toEqual(runsAfter(expected, from, 100));
    expect(calendar.key).toBe(expected.key);
  });
});

describe('between.json', () => {
  it.each(cases('between'))('$now against $start to $end in $timezone', (row) => {
    const inside = calendarOf((s) => s.every('100ms').between(row.start, row.end), row.timezone);
    const outside = calendarOf(
      (s) => s.every('100ms').unlessBetween(row.start, row.end),
      row.timezone,
    );

    expect(isDue(inside, row.now)).toBe(row.between);
    expect(isDue(outside, row.now)).toBe(row.unlessBetween);
  });
});
