import { type Duration, HOUR, MINUTE, parseDuration, SECOND } from '../support/duration.js';
import { checkOptions, checkValue } from '../support/options.js';
import type { CalendarPool } from './calendar-pool.js';
import type { Calendar } from './calendar.js';
import { type CronFields, readField } from './cron-syntax.js';
import { Frequency } from './frequency.js';
import { readTimeOfDay } from './time-of-day.js';
import type { Instant } from './typed-dates.js';
import { readTimezone } from './zone.js';

/** What a cron field can hold: a number, a name, syntax such as `'1-5'`, or a list of these. */
export type CronValues = number | string | readonly (number | string)[];

const MIDNIGHT = { minute: '0', hour: '0' };

/**
 * Says when a task runs, with Laravel's methods. Each one sets only its own cron fields, so they
 * combine: `weekdays().at('9:00')`. Where two set the same field, the later one wins.
 */
export class FrequencyBuilder {
  readonly #frequency = new Frequency();

  /** Runs on a cron expression: five fields, six with the second first, or a macro. */
  cron(expression: string): this {
    this.#frequency.setExpression(expression);
    return this;
  }

  /** Runs at every multiple of `period` since the Unix epoch, such as `every('90s')`. */
  every(period: Duration): this {
    this.#frequency.period = parseDuration('The period of every()', period);
    return this;
  }

  /** Runs on a recurrence rule of RFC 5545, which counts from `startAt` or from its own DTSTART line. */
  rrule(rule: string, options: { readonly startAt?: Instant } = {}): this {
    checkOptions('rrule()', options, ['startAt']);
    checkAreFixed('rrule', [options.startAt]);
    this.#frequency.rule = { text: rule, startAt: options.startAt };
    return this;
  }

  /** Does not run on these dates of its zone, such as `['2027-12-24']`. Each call adds to them. */
  except(dates: readonly string[]): this {
    checkAreFixed('except', [dates].flat());
    this.#frequency.except = [...this.#frequency.except, dates];
    return this;
  }

  /** Runs every second. */
  everySecond(): this {
    return this.#repeatEvery(1);
  }

  /** Runs every two seconds. */
  everyTwoSeconds(): this {
    return this.#repeatEvery(2);
  }

  /** Runs every five seconds. */
  everyFiveSeconds(): this {
    return this.#repeatEvery(5);
  }

  /** Runs every ten seconds. */
  everyTenSeconds(): this {
    return this.#repeatEvery(10);
  }

  /** Runs every fifteen seconds. */
  everyFifteenSeconds(): this {
    return this.#repeatEvery(15);
  }

  /** Runs every twenty seconds. */
  everyTwentySeconds(): this {
    return this.#repeatEvery(20);
  }

  /** Runs every thirty seconds. */
  everyThirtySeconds(): this {
    return this.#repeatEvery(30);
  }

  /** Runs every minute. */
  everyMinute(): this {
    return this.#set({ minute: '*' });
  }

  /** Runs every two minutes. */
  everyTwoMinutes(): this {
    return this.#set({ minute: '*/2' });
  }

  /** Runs every three minutes. */
  everyThreeMinutes(): this {
    return this.#set({ minute: '*/3' });
  }

  /** Runs every four minutes. */
  everyFourMinutes(): this {
    return this.#set({ minute: '*/4' });
  }

  /** Runs every five minutes. */
  everyFiveMinutes(): this {
    return this.#set({ minute: '*/5' });
  }

  /** Runs every ten minutes. */
  everyTenMinutes(): this {
    return this.#set({ minute: '*/10' });
  }

  /** Runs every fifteen minutes. */
  everyFifteenMinutes(): this {
    return this.#set({ minute: '*/15' });
  }

  /** Runs every thirty minutes. */
  everyThirtyMinutes(): this {
    return this.#set({ minute: '*/30' });
  }

  /** Runs on the hour. */
  hourly(): this {
    return this.#set({ minute: '0' });
  }

  /** Runs every hour at the given minutes past it. */
  hourlyAt(minutes: CronValues): this {
    return this.#atHours('hourlyAt', '*', minutes);
  }

  /** Runs at 01:00, 03:00 and so on, or the given minutes past. */
  everyOddHour(minutes: CronValues = 0): this {
    return this.#atHours('everyOddHour', '1-23/2', minutes);
  }

  /** Runs every two hours from midnight, on the hour or the given minutes past. */
  everyTwoHours(minutes: CronValues = 0): this {
    return this.#atHours('everyTwoHours', '*/2', minutes);
  }

  /** Runs every three hours from midnight, on the hour or the given minutes past. */
  everyThreeHours(minutes: CronValues = 0): this {
    return this.#atHours('everyThreeHours', '*/3', minutes);
  }

  /** Runs every four hours from midnight, on the hour or the given minutes past. */
  everyFourHours(minutes: CronValues = 0): this {
    return this.#atHours('everyFourHours', '*/4', minutes);
  }

  /** Runs every six hours from midnight, on the hour or the given minutes past. */
  everySixHours(minutes: CronValues = 0): this {
    return this.#atHours('everySixHours', '*/6', minutes);
  }

  /** Runs at midnight. */
  daily(): this {
    return this.#set(MIDNIGHT);
  }

  /** Runs at a time of day, such as `'13:00'`, `'13:08:10'` or `'1:30pm'`. */
  dailyAt(time: string): this {
    return this.#set(readTime('dailyAt', time));
  }

  /** Sets the time of day, as in `weekly().at('13:00')`. */
  at(time: string): this {
    return this.#set(readTime('at', time));
  }

  /** Runs at two hours of the day. */
  twiceDaily(first = 1, second = 13): this {
    return this.#set({ minute: '0', hour: readField('twiceDaily', 'hour', [first, second]) });
  }

  /** Runs at the given minutes past two hours of the day. */
  twiceDailyAt(first = 1, second = 13, minutes: CronValues = 0): this {
    const hours = readField('twiceDailyAt', 'hour', [first, second]);
    return this.#atHours('twiceDailyAt', hours, minutes);
  }

  /** Runs on Sunday at midnight. */
  weekly(): this {
    return this.#set({ ...MIDNIGHT, dayOfWeek: '0' });
  }

  /** Runs on the given days of the week (0 or 7 is Sunday), at `time`. */
  weeklyOn(days: CronValues, time = '0:00'): this {
    const dayOfWeek = readField('weeklyOn', 'dayOfWeek', days);
    return this.#set({ ...readTime('weeklyOn', time), dayOfWeek });
  }

  /** Runs on the first of the month at midnight. */
  monthly(): this {
    return this.#set({ ...MIDNIGHT, day: '1' });
  }

  /** Runs on a day of the month, at `time`. A month without that day is passed over. */
  monthlyOn(day: CronValues = 1, time = '0:00'): this {
    return this.#onDates('monthlyOn', day, time);
  }

  /** Runs on two days of the month, at `time`. */
  twiceMonthly(first = 1, second = 16, time = '0:00'): this {
    return this.#onDates('twiceMonthly', [first, second], time);
  }

  /** Runs on the last day of each month, at `time`. */
  lastDayOfMonth(time = '0:00'): this {
    return this.#onDates('lastDayOfMonth', 'L', time);
  }

  /** Runs on the given days of the month at midnight. Follow it with `at()` for another time. */
  daysOfMonth(...days: CronValues[]): this {
    return this.#onDates('daysOfMonth', days.flat(), '0:00');
  }

  /** Runs on the first of January, April, July and October at midnight. */
  quarterly(): this {
    return this.quarterlyOn();
  }

  /** Runs on a day of January, April, July and October, at `time`. */
  quarterlyOn(day: CronValues = 1, time = '0:00'): this {
    return this.#onDates('quarterlyOn', day, time).#set({ month: '1-12/3' });
  }

  /** Runs on the first of January at midnight. */
  yearly(): this {
    return this.yearlyOn();
  }

  /** Runs in a month (1 is January), on a day of it, at `time`. */
  yearlyOn(month: CronValues = 1, day: CronValues = 1, time = '0:00'): this {
    this.#set({ month: readField('yearlyOn', 'month', month) });
    return this.#onDates('yearlyOn', day, time);
  }

  /** Sets the days of the week: numbers (0 or 7 is Sunday), names or ranges such as `'mon-fri'`. */
  days(...days: CronValues[]): this {
    return this.#set({ dayOfWeek: readField('days', 'dayOfWeek', days) });
  }

  /** Sets the days of the week to Monday through Friday. */
  weekdays(): this {
    return this.#set({ dayOfWeek: '1-5' });
  }

  /** Sets the days of the week to Saturday and Sunday. */
  weekends(): this {
    return this.#set({ dayOfWeek: '6,0' });
  }

  /** Sets the day of the week to Monday. */
  mondays(): this {
    return this.#set({ dayOfWeek: '1' });
  }

  /** Sets the day of the week to Tuesday. */
  tuesdays(): this {
    return this.#set({ dayOfWeek: '2' });
  }

  /** Sets the day of the week to Wednesday. */
  wednesdays(): this {
    return this.#set({ dayOfWeek: '3' });
  }

  /** Sets the day of the week to Thursday. */
  thursdays(): this {
    return this.#set({ dayOfWeek: '4' });
  }

  /** Sets the day of the week to Friday. */
  fridays(): this {
    return this.#set({ dayOfWeek: '5' });
  }

  /** Sets the day of the week to Saturday. */
  saturdays(): this {
    return this.#set({ dayOfWeek: '6' });
  }

  /** Sets the day of the week to Sunday. */
  sundays(): this {
    return this.#set({ dayOfWeek: '0' });
  }

  /** Runs only from `start` to `end`, both included. The window may cross midnight. */
  between(start: string, end: string): this {
    return this.#addWindow('between', start, end);
  }

  /** Does not run from `start` to `end`, both included. The window may cross midnight. */
  unlessBetween(start: string, end: string): this {
    return this.#addWindow('unlessBetween', start, end);
  }

  /** Reads all times and days in this zone: an IANA name, or an offset such as `'+05:30'`. */
  timezone(timezone: string): this {
    this.#frequency.timezone = readTimezone(timezone);
    return this;
  }

  /** @internal */
  toCalendar(defaultTimezone: string, pool: CalendarPool): Calendar {
    return this.#frequency.toCalendar(defaultTimezone, pool);
  }

  #set(fields: Partial<CronFields>): this {
    this.#frequency.setFields(fields);
    return this;
  }

  #repeatEvery(seconds: number): this {
    this.#frequency.repeatEvery(seconds);
    return this;
  }

  #atHours(method: string, hour: string, minutes: CronValues): this {
    return this.#set({ minute: readField(method, 'minute', minutes), hour });
  }

  #onDates(method: string, days: CronValues, time: string): this {
    return this.#set({ ...readTime(method, time), day: readField(method, 'day', days) });
  }

  #addWindow(method: 'between' | 'unlessBetween', start: string, end: string): this {
    this.#frequency.addWindow({
      start: readTimeOfDay(method, start),
      end: readTimeOfDay(method, end),
      runsInside: method === 'between',
    });
    return this;
  }
}

/** Replicas that start at different times would disagree on a date such as `today`. */
function checkAreFixed(method: string, dates: readonly unknown[]): void {
  const relative = dates.find((date) => typeof date === 'string' && /now|day\b|ago/i.test(date));
  checkValue(
    relative === undefined,
    `A date of ${method}()`,
    `fixed, as '2027-03-01' is`,
    relative,
  );
}

function readTime(method: string, value: string): Partial<CronFields> {
  const time = readTimeOfDay(method, value);
  return {
    hour: String(Math.floor(time / HOUR)),
    minute: String(Math.floor(time / MINUTE) % 60),
    second: time % MINUTE === 0 ? undefined : String((time % MINUTE) / SECOND),
  };
}
