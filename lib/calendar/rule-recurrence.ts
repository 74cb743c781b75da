import { DAY, HOUR, MINUTE, SECOND } from '../support/duration.js';
import type { RuleSpec } from './calendar-spec.js';
import { type Recurrence, SEARCH_LIMIT } from './recurrence.js';
import { indexFrom, RuleDays } from './rule-days.js';
import type { Rule } from './rule-syntax.js';
import { describeRule } from './rule-words.js';
import { monthOf } from './time-of-day.js';
import type { Zone } from './zone-offsets.js';

/** 1 January 1970 was a Thursday. */
const FIRST_WEEKDAY = 4;

/**
 * A recurrence rule, on the wall clock. Its days, weeks, months or years are numbered, so it goes
 * straight to the one that is asked about, however long ago it began.
 */
export class RuleRecurrence implements Recurrence {
  readonly isFixedTime: boolean;
  private readonly rule: Rule;
  private readonly days: RuleDays;
  /** Since midnight, in order. */
  private readonly times: number[] = [];
  private readonly firstPeriod: number;
  /** The latest search, in wall times. */
  private searchedFrom = Infinity;
  private found = Infinity;

  constructor(
    rule: Rule,
    private readonly start: number,
    private readonly until = Infinity,
  ) {
    this.rule = withDefaults(rule, new Date(start));
    this.days = RuleDays.of(this.rule);
    this.firstPeriod = this.periodOf(Math.floor(start / DAY));
    const { BYHOUR = [], BYMINUTE = [], BYSECOND = [] } = this.rule;
    // Without the milliseconds of a `Date`, the first occurrence would be just before the start.
    const fraction = rule.BYSECOND ? 0 : start % SECOND;
    for (const hour of BYHOUR) {
      for (const minute of BYMINUTE) {
        const time = hour * HOUR + minute * MINUTE + fraction;
        for (const second of BYSECOND) this.times.push(time + second * SECOND);
      }
    }
    this.isFixedTime = BYHOUR.length < 24;
  }

  get expression(): string {
    return this.rule.text;
  }

  get spec(): RuleSpec {
    const { rule, start, until } = this;
    return until === Infinity ? { rrule: rule.text, start } : { rrule: rule.text, start, until };
  }

  get key(): string {
    const { FREQ, INTERVAL, WKST, BYSETPOS = [] } = this.rule;
    const periods = `${INTERVAL} ${FREQ} ${WKST} ${this.start} ${this.until}`;
    return `rule ${periods} ${this.days.key} ${this.times.join()} ${BYSETPOS.join()}`;
  }

  identityIn(zone: Zone): string {
    return `${this.key} ${zone.canonicalName}`;
  }

  firstFrom(instant: number, offset: number): number {
    const from = Math.max(instant + offset, this.start);
    // A calendar asks several times on its way to one occurrence, in case the offset changes.
    if (from < this.searchedFrom || from > this.found || this.found === Infinity) {
      this.searchedFrom = from;
      this.found = this.search(from);
    }
    return this.found - offset;
  }

  describe(): string {
    return describeRule(this.rule, this.start, this.until);
  }

  /** The first wall time from `from` on, or `Infinity`. */
  private search(from: number): number {
    const { INTERVAL, BYSETPOS } = this.rule;
    const lastDay = Math.floor(Math.min(this.until, from + SEARCH_LIMIT) / DAY);
    let day = Math.floor(from / DAY);
    while ((day = this.days.firstFrom(day, lastDay)) !== Infinity) {
      const period = this.periodOf(day);
      const past = (period - this.firstPeriod) % INTERVAL;
      const due = past > 0 ? Infinity : this.firstOf(day, period, from);
      if (due !== Infinity) return due <= this.until ? due : Infinity;
      day = past > 0 || BYSETPOS ? this.firstDayOf(period - past + INTERVAL) : day + 1;
    }
    return Infinity;
  }

  /** The first wall time from `from` on an allowed day or, with BYSETPOS, in that day's whole period. */
  private firstOf(day: number, period: number, from: number): number {
    const { times, rule } = this;
    if (!rule.BYSETPOS) return day * DAY + (times[indexFrom(times, from - day * DAY)] ?? Infinity);
    const days = this.days.between(this.firstDayOf(period), this.firstDayOf(period + 1) - 1);
    const size = days.length * times.length;
    let first = Infinity;
    for (const position of rule.BYSETPOS) {
      if (Math.abs(position) > size) continue;
      const index = position > 0 ? position - 1 : size + position;
      const due = days[Math.floor(index / times.length)]! * DAY + times[index % times.length]!;
      if (due >= from) first = Math.min(first, due);
    }
    return first;
  }

  private periodOf(day: number): number {
    const { FREQ, WKST } = this.rule;
    if (FREQ === 'day') return day;
    if (FREQ === 'week') return Math.floor((day + FIRST_WEEKDAY - WKST) / 7);
    return Math.floor(monthOf(day * DAY) / (FREQ === 'year' ? 12 : 1));
  }

  private firstDayOf(period: number): number {
    const { FREQ, WKST } = this.rule;
    if (FREQ === 'day') return period;
    if (FREQ === 'week') return period * 7 - FIRST_WEEKDAY + WKST;
    return Date.UTC(1970, period * (FREQ === 'year' ? 12 : 1)) / DAY;
  }
}

/** What a rule leaves open is taken from its start. */
function withDefaults(rule: Rule, start: Date): Rule {
  const { FREQ, BYDAY, BYMONTH, BYMONTHDAY, BYYEARDAY, BYWEEKNO } = rule;
  const full = { ...rule };
  full.BYHOUR ??= [start.getUTCHours()];
  full.BYMINUTE ??= [start.getUTCMinutes()];
  full.BYSECOND ??= [start.getUTCSeconds()];
  if (FREQ === 'day' || (BYDAY ?? BYMONTHDAY ?? BYYEARDAY)) return full;
  if (FREQ === 'week' || BYWEEKNO) full.BYDAY = [{ nth: 0, weekday: start.getUTCDay() }];
  else full.BYMONTHDAY = [start.getUTCDate()];
  if (FREQ === 'year' && !BYWEEKNO) full.BYMONTH = BYMONTH ?? [start.getUTCMonth() + 1];
  return full;
}
