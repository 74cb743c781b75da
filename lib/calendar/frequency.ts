import { show } from '../support/text.js';
import type { CalendarPool } from './calendar-pool.js';
import type { CalendarSpec } from './calendar-spec.js';
import type { Calendar } from './calendar.js';
import { readExpression } from './cron-dialects.js';
import { type CronFields, joinCron, splitCron } from './cron-syntax.js';
import type { DailyWindow } from './daily-windows.js';
import { invalidSchedule } from './invalid-schedule.js';

const EVERY_MINUTE = splitCron('* * * * *');
const NO_WINDOWS: readonly DailyWindow[] = [];

/** What the calls on a `FrequencyBuilder` add up to. */
export class Frequency {
  timezone: string | undefined;
  /** The period of `every()`, in milliseconds. */
  period: number | undefined;
  private fields: CronFields | undefined;
  /** The seconds of a sub-minute method. As in Laravel, later methods leave them alone. */
  private repeat: string | undefined;
  /** The second of a time such as `'13:08:10'`. It lasts until another method sets the minute. */
  private timeSecond: string | undefined;
  /** Whether a method has set more than the days of the week, which is all `every()` can obey. */
  private hasCronTimes = false;
  private windows = NO_WINDOWS;

  setExpression(expression: string): void {
    this.fields = readExpression(expression);
    this.timeSecond = undefined;
    if (this.fields.second !== undefined) this.repeat = undefined;
    this.hasCronTimes = true;
  }

  setFields({ second, ...fields }: Partial<CronFields>): void {
    if (fields.minute !== undefined) this.timeSecond = second;
    this.fields = { ...(this.fields ?? EVERY_MINUTE), ...fields };
    this.hasCronTimes ||= Object.keys(fields).some((name) => name !== 'dayOfWeek');
  }

  repeatEvery(seconds: number): void {
    this.repeat = seconds === 1 ? '*' : `*/${seconds}`;
    this.setFields({ minute: '*' });
  }

  addWindow(window: DailyWindow): void {
    this.windows = [...this.windows, window];
  }

  toCalendar(defaultTimezone: string, pool: CalendarPool): Calendar {
    this.checkHasOneRecurrence();
    const { period, windows } = this;
    const fields = this.cronFields();
    const spec: CalendarSpec = {
      ...(period ? { every: period, dayOfWeek: fields.dayOfWeek } : { cron: joinCron(fields) }),
      timezone: this.timezone ?? defaultTimezone,
      windows,
    };
    const calendar = pool.fromSpec(spec);
    // A time outside its window is a mistake even if the spring gap pushes it inside once a year.
    if (calendar.isFixedTime && windows.length > 0) {
      checkIsDue(pool.fromSpec({ ...spec, timezone: 'UTC' }), pool);
    }
    checkIsDue(calendar, pool);
    return calendar;
  }

  private cronFields(): CronFields {
    const fields = this.fields ?? EVERY_MINUTE;
    return { ...fields, second: this.timeSecond ?? this.repeat ?? fields.second };
  }

  private checkHasOneRecurrence(): void {
    if (this.fields === undefined && this.period === undefined) {
      throw invalidSchedule(
        `The schedule has no frequency. Add one, such as daily(), every('90s') or cron('0 2 * * *').`,
      );
    }
    if (this.period !== undefined && this.hasCronTimes) {
      const expression = joinCron(this.cronFields());
      throw invalidSchedule(
        `every() cannot be combined with another frequency (${show(expression)}, set on the task ` +
          `or its group). Keep one of them. To narrow every(), use days() or between().`,
      );
    }
  }
}

function isEverDue(calendar: Calendar): boolean {
  return calendar.nextAfter(Date.now()) !== Infinity;
}

export function checkIsDue(calendar: Calendar, pool: CalendarPool): void {
  if (isEverDue(calendar)) return;
  throw invalidSchedule(
    `The schedule ${show(calendar.expression)} (${calendar.describe()}) is never due. ` +
      adviceFor(calendar.spec, pool),
  );
}

function adviceFor(spec: CalendarSpec, pool: CalendarPool): string {
  if ('every' in spec) {
    return (
      'every() counts from Thursday 1 January 1970, 00:00 UTC. Shorten the period, allow more ' +
      'days and hours, or name the time with dailyAt() or weeklyOn().'
    );
  }
  return isEverDue(pool.fromSpec({ ...spec, windows: [] }))
    ? 'A run must satisfy every between() and unlessBetween(). Change the time or the windows.'
    : 'Choose a date and time that exist. For the end of a month, use L or lastDayOfMonth().';
}
