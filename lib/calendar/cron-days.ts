import { Cron } from 'croner';
import { SECOND } from '../support/duration.js';
import { Cache } from './cache.js';
import { type CronFields, toStandardCron, valuesOf, withoutNames } from './cron-syntax.js';

export type DayFields = Pick<CronFields, 'day' | 'month' | 'dayOfWeek'>;

/** Such as the third Friday of the month. Sunday is 0. */
export interface NthWeekday {
  readonly weekday: number;
  /** The last is -1. */
  readonly nth: number;
}

/** The ways in which the two day fields name dates. A date need match only one of them. */
export interface NamedDates {
  readonly days: readonly number[];
  readonly nearestWeekdays: readonly number[];
  readonly lastDay: boolean;
  readonly lastWeekday: boolean;
  readonly weekdays: readonly number[];
  readonly nthWeekdays: readonly NthWeekday[];
}

const WEEK = [0, 1, 2, 3, 4, 5, 6];
const WEEKS_OF_MONTH = [1, 2, 3, 4, 5];
const UNRESTRICTED = /^[*?](,|$)/;
const EVERY_DATE = namedDates('1-31', '');

/** A `Cron` takes kilobytes, so the schedules that have the same day fields share one. */
const shared = new Cache<CronDays>();

/** The dates that the day, month and day-of-week fields allow. croner finds them. */
export class CronDays {
  readonly months: readonly number[];
  /** Undefined if every date of those months is allowed. */
  readonly dates: NamedDates | undefined;
  private readonly midnights: Cron;
  private lastFrom = Infinity;
  private lastAnswer = Infinity;

  /** The fields must be valid. */
  static of({ day, month, dayOfWeek }: DayFields): CronDays {
    return shared.get(
      `${day} ${month} ${dayOfWeek}`,
      () => new CronDays({ day, month, dayOfWeek }),
    );
  }

  private constructor(fields: DayFields) {
    this.months = valuesOf('month', fields.month);
    this.dates = restrictedDates(fields);
    // With no callback it sets no timer. At offset 0 it reads wall time, which `Calendar` converts.
    const expression = toStandardCron({ ...fields, minute: '0', hour: '0' });
    this.midnights = new Cron(expression, { utcOffset: 0 });
  }

  get isEveryDay(): boolean {
    return this.dates === undefined && this.months.length === 12;
  }

  /** Part of `Calendar.key`, so its format must not change. */
  get key(): string {
    const dates = this.dates ?? EVERY_DATE;
    const sets = [this.months, dates.days, dates.nearestWeekdays].map(toBits);
    const weeks = WEEK.map((weekday) => toBits(weeksOf(dates, weekday)));
    const flags = [dates.lastDay, dates.lastWeekday].map(Number);
    return [...sets, ...flags, ...(weeks.some(Boolean) ? weeks : [])].join();
  }

  /** The first allowed midnight at or after `midnight`, in wall time, or `Infinity`. */
  firstFrom(midnight: number): number {
    if (this.isEveryDay) return midnight;
    if (!(midnight >= this.lastFrom && midnight <= this.lastAnswer)) {
      this.lastAnswer = this.midnights.nextRun(new Date(midnight - SECOND))?.getTime() ?? Infinity;
      this.lastFrom = midnight;
    }
    return this.lastAnswer;
  }
}

/** A date is allowed if either day field names it, so a `*` beside a restriction names none. */
function restrictedDates({ day, dayOfWeek }: DayFields): NamedDates | undefined {
  const [days, weekdays] = [day, dayOfWeek].map((text) => (UNRESTRICTED.test(text) ? '' : text));
  const dates = namedDates(days!, weekdays!);
  const isDaily = dates.days.length === 31 || dates.weekdays.length === 7 || !(days || weekdays);
  return isDaily ? undefined : dates;
}

function namedDates(day: string, dayOfWeek: string): NamedDates {
  const items = day.split(',');
  const nearest = items.filter((item) => /^\d+W$/.test(item)).map((item) => item.slice(0, -1));
  const nths = [...withoutNames(dayOfWeek).matchAll(/(\d+)(?:#(\d+)|L)/g)].map(
    ([, weekday, nth]): NthWeekday => ({
      weekday: Number(weekday) % 7,
      nth: Number(nth) || -1,
    }),
  );
  const plain = valuesOf('dayOfWeek', dayOfWeek);
  const isEveryWeek = (weekday: number): boolean =>
    plain.includes(weekday) ||
    WEEKS_OF_MONTH.every((nth) => nths.some((it) => it.weekday === weekday && it.nth === nth));
  return {
    days: valuesOf('day', day),
    nearestWeekdays: valuesOf('day', nearest.join()),
    lastDay: items.includes('L'),
    lastWeekday: items.includes('LW'),
    weekdays: WEEK.filter(isEveryWeek),
    nthWeekdays: nths.filter(({ weekday }) => !isEveryWeek(weekday)),
  };
}

/** Which of a month's Mondays, say, are named. The last one counts as a sixth. */
function weeksOf({ weekdays, nthWeekdays }: NamedDates, weekday: number): readonly number[] {
  if (weekdays.includes(weekday)) return WEEKS_OF_MONTH;
  const own = nthWeekdays.filter((each) => each.weekday === weekday);
  return own.map(({ nth }) => (nth === -1 ? 6 : nth));
}

function toBits(ordinals: readonly number[]): number {
  return ordinals.reduce((bits, ordinal) => bits | (1 << (ordinal - 1)), 0);
}
