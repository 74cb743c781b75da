import type { CronPattern } from 'croner';
import { DAY } from '../support/duration.js';

const SUNDAY = 0;
const SATURDAY = 6;

/** In croner's table of weekdays, bits 0 to 4 stand for `#1` to `#5`, and this one for `L`. */
const LAST_IN_MONTH = 0b100000;
const EVERY_WEEK = 0b011111;
const EVERY_DAY = 2 ** 31 - 1;
const EVERY_MONTH = 2 ** 12 - 1;

/** The rarest date, a given weekday on 29 February, can take 40 years to come round. */
export const SEARCH_LIMIT = 41 * 366 * DAY;

/** The dates that the day, month and day-of-week fields allow. Bit 0 is the 1st, or January. */
export class CronDays {
  private readonly months: number;
  private readonly days: number;
  private readonly nearestWeekdays: number;
  private readonly lastDay: boolean;
  private readonly lastWeekday: boolean;
  /** For each day of the week, which of them in a month. */
  private readonly weeks: readonly number[] | undefined;

  /** A date is allowed if either day field names it, so a `*` beside a restriction names none. */
  constructor(pattern: CronPattern) {
    const weeks = pattern.dayOfWeek.map((bits) => (isEveryWeek(bits) ? EVERY_WEEK : bits));
    const days = pattern.starDOM && !pattern.starDOW ? 0 : toBits(pattern.day);
    const isDaily = days === EVERY_DAY || (!pattern.starDOW && weeks.every(isEveryWeek));
    const namesDates = !isDaily && !pattern.starDOM;
    this.months = toBits(pattern.month);
    this.days = isDaily ? EVERY_DAY : days;
    this.nearestWeekdays = namesDates ? toBits(pattern.nearestWeekdays) : 0;
    this.lastDay = namesDates && pattern.lastDayOfMonth;
    this.lastWeekday = namesDates && pattern.lastWeekday;
    this.weeks = isDaily || pattern.starDOW ? undefined : weeks;
  }

  get key(): string {
    const { months, days, nearestWeekdays, lastDay, lastWeekday, weeks = [] } = this;
    return [months, days, nearestWeekdays, Number(lastDay), Number(lastWeekday), ...weeks].join();
  }

  get isEveryDay(): boolean {
    return this.days === EVERY_DAY && this.months === EVERY_MONTH;
  }

  /** The first allowed midnight at or after `midnight`, in wall time, or `Infinity`. */
  firstFrom(midnight: number): number {
    if (this.isEveryDay) return midnight;
    const date = new Date(midnight);
    const year = date.getUTCFullYear();
    let day = date.getUTCDate();
    let monthStart = midnight - (day - 1) * DAY;
    for (let month = date.getUTCMonth(); monthStart < midnight + SEARCH_LIMIT; month++) {
      const nextMonthStart = Date.UTC(year, month + 1);
      if (hasBit(this.months, month % 12)) {
        const length = (nextMonthStart - monthStart) / DAY;
        for (let weekday = weekdayOf(monthStart + (day - 1) * DAY); day <= length; day++) {
          if (this.allows(day, weekday++ % 7, length)) return monthStart + (day - 1) * DAY;
        }
      }
      monthStart = nextMonthStart;
      day = 1;
    }
    return Infinity;
  }

  private allows(day: number, weekday: number, monthLength: number): boolean {
    const weeks = this.weeks?.[weekday] ?? 0;
    return (
      hasBit(this.days, day - 1) ||
      (this.lastDay && day === monthLength) ||
      hasBit(weeks, Math.floor((day - 1) / 7)) ||
      ((weeks & LAST_IN_MONTH) !== 0 && day + 7 > monthLength) ||
      this.isNearestWeekday(day, weekday, monthLength)
    );
  }

  private isNearestWeekday(day: number, weekday: number, monthLength: number): boolean {
    const targets = this.nearestWeekdays | (this.lastWeekday ? 1 << (monthLength - 1) : 0);
    if (targets === 0) return false;
    // A weekday stands in for dates at most two days away.
    return [-2, -1, 0, 1, 2].some((shift) => {
      const target = day + shift;
      if (target < 1 || target > monthLength || !hasBit(targets, target - 1)) return false;
      return nearestWeekday(target, (weekday + shift + 7) % 7, monthLength) === day;
    });
  }
}

/** The Monday to Friday closest to `day`, without leaving its month. */
function nearestWeekday(day: number, weekday: number, monthLength: number): number {
  if (weekday === SATURDAY) return day === 1 ? day + 2 : day - 1;
  if (weekday === SUNDAY) return day === monthLength ? day - 2 : day + 1;
  return day;
}

function weekdayOf(midnight: number): number {
  // The epoch began on a Thursday.
  return (((midnight / DAY + 4) % 7) + 7) % 7;
}

function isEveryWeek(bits: number): boolean {
  return (bits & EVERY_WEEK) === EVERY_WEEK;
}

function toBits(flags: readonly number[]): number {
  return flags.reduce((bits, flag, index) => (flag ? bits | (1 << index) : bits), 0);
}

function hasBit(bits: number, index: number): boolean {
  return ((bits >> index) & 1) === 1;
}
