import { createRequire } from 'node:module';
import type * as Library from 'rrule-temporal';
import { DAY } from '../support/duration.js';
import { Cache } from './cache.js';
import { countsInYear, DAY_CODES, type Rule } from './rule-syntax.js';

/** The library writes years with four digits. */
const LAST_YEAR = 9998;

const shared = new Cache<RuleDays>();
const newYears: number[] = new Array<number>(LAST_YEAR + 3);
let library: typeof Library | undefined;

/**
 * The dates that a rule's BYMONTH, BYWEEKNO, BYYEARDAY, BYMONTHDAY and BYDAY allow, as days since
 * 1970. rrule-temporal finds them. That takes longer than a whole run, so it is asked once for each
 * kind of year, on behalf of all rules with those parts, whatever their starts, intervals and times.
 */
export class RuleDays {
  /** The days since 1 January. */
  private readonly byKindOfYear: Uint16Array[] = [];
  private readonly hasWeekNumbers: boolean;

  static of(rule: Rule): RuleDays {
    const text = datesOf(rule);
    return shared.get(text, () => new RuleDays(text));
  }

  /** `key` is a rule that has only those parts. */
  private constructor(readonly key: string) {
    this.hasWeekNumbers = key.includes('BYWEEKNO');
  }

  /** The first from `first` to `last`, or `Infinity`. */
  firstFrom(first: number, last: number): number {
    for (let year = yearOf(first); year <= LAST_YEAR && newYear(year) <= last; year++) {
      const start = newYear(year);
      const days = this.daysIn(year);
      const day = start + (days[indexFrom(days, first - start)] ?? Infinity);
      if (day <= last) return day;
    }
    return Infinity;
  }

  /** All from `first` to `last`. */
  between(first: number, last: number): number[] {
    const found: number[] = [];
    for (let year = yearOf(first); year <= LAST_YEAR && newYear(year) <= last; year++) {
      const start = newYear(year);
      const days = this.daysIn(year);
      const end = indexFrom(days, last + 1 - start);
      for (let at = indexFrom(days, first - start); at < end; at++) found.push(start + days[at]!);
    }
    return found;
  }

  /** Two years have the same dates if they begin on one weekday, and their leap days lie alike. */
  private daysIn(year: number): Uint16Array {
    // The numbers of a year's first and last week depend on the years around it.
    const bearing = this.hasWeekNumbers ? [year - 1, year, year + 1] : [year];
    const kind = 7 * (bearing.findIndex(isLeapYear) + 1) + ((newYear(year) + 700) % 7);
    return (this.byKindOfYear[kind] ??= this.expand(year, bearing[0]!, bearing.at(-1)!));
  }

  private expand(year: number, from: number, to: number): Uint16Array {
    // Loaded only now, since most apps have no rule.
    library ??= createRequire(import.meta.url)('rrule-temporal') as typeof Library;
    const until = to > year ? `${to}0107` : `${year}1231`;
    const rruleString = `DTSTART:${from}0101T000000Z\nRRULE:${this.key};UNTIL=${until}T000000Z`;
    const dates = new library.RRuleTemporal({ rruleString }).all();
    const days = dates.map((date) => date.epochMilliseconds / DAY);
    const own = days.filter((day) => yearOf(day) === year);
    return Uint16Array.from(new Set(own), (day) => day - newYear(year)).sort();
  }
}

/** The index of the first of rising `values` that is at least `least`, or their number. */
export function indexFrom(values: ArrayLike<number>, least: number): number {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle]! < least) low = middle + 1;
    else high = middle;
  }
  return low;
}

function datesOf(rule: Rule): string {
  const { BYDAY, BYYEARDAY, BYWEEKNO } = rule;
  const hasNth = BYDAY?.some(({ nth }) => nth !== 0);
  const isYearly = BYYEARDAY ?? BYWEEKNO ?? (hasNth && countsInYear(rule));
  let text = isYearly ? 'FREQ=YEARLY' : 'FREQ=MONTHLY';
  for (const name of ['BYMONTH', 'BYMONTHDAY', 'BYYEARDAY', 'BYWEEKNO'] as const) {
    if (rule[name]) text += `;${name}=${rule[name].join()}`;
  }
  if (BYWEEKNO) text += `;WKST=${DAY_CODES[rule.WKST]}`;
  const codes = BYDAY?.map(({ nth, weekday }) => `${nth || ''}${DAY_CODES[weekday]}`);
  if (!codes && (rule.BYMONTHDAY ?? BYYEARDAY)) return text;
  return `${text};BYDAY=${(codes ?? DAY_CODES).join()}`;
}

function yearOf(day: number): number {
  const estimate = 1970 + Math.floor((day + 2) / 365.2425);
  return day < newYear(estimate) ? estimate - 1 : estimate;
}

function newYear(year: number): number {
  return (newYears[year] ??= Date.UTC(year, 0) / DAY);
}

function isLeapYear(year: number): boolean {
  return newYear(year + 1) - newYear(year) === 366;
}
