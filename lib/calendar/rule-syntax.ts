// rrule-temporal drops a part that it cannot use, in silence. So a rule is checked here in full.
import { didYouMean, show } from '../support/text.js';
import { Cache } from './cache.js';
import type { CalendarUnit } from './calendar-spec.js';
import { invalidSchedule } from './invalid-schedule.js';

/** A recurrence rule of RFC 5545. Its lists are in order, and weekdays count from Sunday as 0. */
export interface Rule extends Partial<Record<ListName, readonly number[]>> {
  readonly text: string;
  readonly FREQ: CalendarUnit;
  readonly INTERVAL: number;
  readonly WKST: number;
  readonly COUNT?: number;
  readonly UNTIL?: string;
  /** `nth` is 2 for the second of its month or year, -1 for the last, and 0 for each. */
  readonly BYDAY?: readonly { readonly nth: number; readonly weekday: number }[];
}

type ListName = keyof typeof LISTS;

export const DAY_CODES = ['SU', 'MO', 'TU', 'WE', 'TH', 'FR', 'SA'];

/** The least and the greatest value of each. Those that count back from -1 have no zero. */
const LISTS = {
  BYSECOND: [0, 59],
  BYMINUTE: [0, 59],
  BYHOUR: [0, 23],
  BYMONTH: [1, 12],
  BYMONTHDAY: [-31, 31],
  BYYEARDAY: [-366, 366],
  BYWEEKNO: [-53, 53],
  BYSETPOS: [-366, 366],
} as const;
const PARTS = ['FREQ', 'INTERVAL', 'COUNT', 'UNTIL', 'WKST', 'BYDAY', ...Object.keys(LISTS)];
const NO_PARTS = Object.fromEntries(['text', ...PARTS].map((name) => [name, undefined]));
const FREQUENCIES = new Map<string, CalendarUnit>([
  ['DAILY', 'day'],
  ['WEEKLY', 'week'],
  ['MONTHLY', 'month'],
  ['YEARLY', 'year'],
]);
const MOST_INTERVAL = 10_000;
const MOST_COUNT = 1000;
const MOST_TIMES_A_DAY = 288;
const MOST_NUMBERED_DAYS = 10;
const MOST_DAYS_BY_WEEK = 60;
const MOST_COUNT_BY_WEEK = 100;

const readParts = new Cache<readonly [name: string, value: unknown]>();
let latest: Rule | undefined;

/** Reads a rule in its clean form: upper case, with no spaces and no prefix. */
export function parseRule(text: string): Rule {
  // A rule that has just been checked is asked for again, to make its calendar.
  if (latest?.text === text) return latest;
  // Every rule gets every field, since objects of one shape are several times as fast.
  const parts: Record<string, unknown> = { ...NO_PARTS };
  parts.text = text;
  for (const part of text.split(';').filter(Boolean)) {
    // Rules differ as wholes, but their parts recur, apart from a date.
    const [name, value] = part.startsWith('UNTIL')
      ? readPart(part)
      : readParts.get(part, () => readPart(part));
    if (parts[name] !== undefined) throw invalidSchedule(`The rule has ${name} twice. Keep one.`);
    parts[name] = value;
  }
  parts.INTERVAL ??= 1;
  parts.WKST ??= 1;
  const rule = parts as unknown as Rule;
  const problem = conflictIn(rule) ?? excessIn(rule);
  if (problem) throw invalidSchedule(`The rule ${show(text)} ${problem}`);
  return (latest = rule);
}

export function timesADay({ BYHOUR, BYMINUTE, BYSECOND }: Rule): number {
  return (BYHOUR?.length ?? 1) * (BYMINUTE?.length ?? 1) * (BYSECOND?.length ?? 1);
}

/** Whether the numbers in its BYDAY count within the year, and not within each month. */
export function countsInYear({ FREQ, BYMONTH }: Rule): boolean {
  return FREQ === 'year' && !BYMONTH;
}

function readPart(part: string): [name: string, value: unknown] {
  const [name = '', value = '', ...more] = part.split('=');
  if (!PARTS.includes(name) || more.length > 0) throw unknownPart(part, name);
  return [name, name === 'UNTIL' ? value : readValue(name, value)];
}

function readValue(name: string, value: string): unknown {
  const refuse = (expected: string): never => {
    throw invalidSchedule(`The rule has ${show(`${name}=${value}`)}. ${name} takes ${expected}.`);
  };
  const readNumber = (text: string, least: number, most: number): number => {
    const number = /^[+-]?\d+$/.test(text) ? Number(text) : NaN;
    if (number >= least && number <= most && (number !== 0 || least === 0)) return number;
    const back = least < 0 ? `, or from -1 to ${least} to count from the end` : '';
    return refuse(`a whole number from ${least < 0 ? 1 : least} to ${most}${back}`);
  };
  const readWeekday = (code: string): number =>
    DAY_CODES.includes(code) ? DAY_CODES.indexOf(code) : refuse('MO, TU, WE, TH, FR, SA or SU');

  switch (name) {
    case 'FREQ':
      return (
        FREQUENCIES.get(value) ??
        refuse('DAILY, WEEKLY, MONTHLY or YEARLY. For several times a day, add BYHOUR')
      );
    case 'INTERVAL':
      return readNumber(value, 1, MOST_INTERVAL);
    case 'COUNT':
      return readNumber(value, 1, MOST_COUNT);
    case 'WKST':
      return readWeekday(value);
    case 'BYDAY':
      return [...new Set(value.split(','))].sort().map((item) => ({
        weekday: readWeekday(item.replace(/^[+-]?\d+/, '')),
        nth: item.length > 2 ? readNumber(item.slice(0, -2), -53, 53) : 0,
      }));
    default: {
      const [least, most] = LISTS[name as ListName];
      const numbers = value.split(',').map((item) => readNumber(item, least, most));
      return [...new Set(numbers)].sort((a, b) => a - b);
    }
  }
}

/** What RFC 5545 forbids. */
function conflictIn(rule: Rule): string | undefined {
  const { FREQ, BYDAY = [], BYMONTHDAY, BYYEARDAY, BYWEEKNO, BYSETPOS } = rule;
  if (!FREQ) return 'has no FREQ. Begin it with FREQ=DAILY, WEEKLY, MONTHLY or YEARLY.';
  if (rule.COUNT && rule.UNTIL !== undefined) return 'has both COUNT and UNTIL. Keep one.';
  if (BYMONTHDAY && FREQ === 'week') return 'has BYMONTHDAY, which does not go with FREQ=WEEKLY.';
  if ((BYYEARDAY ?? BYWEEKNO) && FREQ !== 'year') {
    return `has ${BYYEARDAY ? 'BYYEARDAY' : 'BYWEEKNO'}, which needs FREQ=YEARLY.`;
  }
  if (BYDAY.some(({ nth }) => nth !== 0) && (FREQ === 'day' || FREQ === 'week' || BYWEEKNO)) {
    return 'has a number in BYDAY, which needs FREQ=MONTHLY, or FREQ=YEARLY without BYWEEKNO.';
  }
  if (BYDAY.some(({ nth }) => Math.abs(nth) > 5) && !countsInYear(rule)) {
    return 'has a number above 5 in BYDAY, but no month has that many of one weekday.';
  }
  if (BYSETPOS && rule.text.match(/BY/g)!.length === 1) {
    return 'has BYSETPOS, but no other part to choose from, such as BYDAY.';
  }
  return undefined;
}

/** What would take too long to work out, or to find that it never occurs. */
function excessIn(rule: Rule): string | undefined {
  const { FREQ, BYDAY = [], BYYEARDAY, BYWEEKNO, BYMONTH, BYMONTHDAY, BYSETPOS } = rule;
  if (timesADay(rule) > MOST_TIMES_A_DAY) {
    return `names ${timesADay(rule)} times a day, and the most is ${MOST_TIMES_A_DAY}.`;
  }
  if (BYDAY.filter(({ nth }) => nth !== 0).length > MOST_NUMBERED_DAYS) {
    return `is too complex. BYDAY takes at most ${MOST_NUMBERED_DAYS} days with a number.`;
  }
  if (BYWEEKNO && BYWEEKNO.length * BYDAY.length > MOST_DAYS_BY_WEEK) {
    return `is too complex. BYWEEKNO and BYDAY together take at most ${MOST_DAYS_BY_WEEK} days a year.`;
  }
  if (BYWEEKNO && (rule.COUNT ?? 0) > MOST_COUNT_BY_WEEK) {
    return `is too complex. With BYWEEKNO, COUNT is at most ${MOST_COUNT_BY_WEEK}. Use UNTIL.`;
  }
  const most = timesADay(rule) * { day: 1, week: BYDAY.length || 1, month: 31, year: 366 }[FREQ];
  if (BYSETPOS?.some((position) => Math.abs(position) > most)) {
    return `has a BYSETPOS that never occurs, since a ${FREQ} has at most ${most} to choose from.`;
  }
  const dateParts = [BYYEARDAY, BYWEEKNO, BYMONTH, BYMONTHDAY, BYSETPOS].filter(Boolean);
  if ((BYYEARDAY ?? BYWEEKNO) && dateParts.length > 1) {
    return 'is too complex. BYYEARDAY and BYWEEKNO each go only with BYDAY and the times of day.';
  }
  return undefined;
}

function unknownPart(part: string, name: string): Error {
  const advice = PARTS.includes(name)
    ? ' Put a semicolon between two parts.'
    : didYouMean(name, PARTS) || ' A rule looks like FREQ=WEEKLY;BYDAY=MO,TH.';
  return invalidSchedule(`The rule has ${show(part)}, which is no part of a rule.${advice}`);
}
