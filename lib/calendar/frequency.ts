import { DAY } from '../support/duration.js';
import { show } from '../support/text.js';
import type { CalendarPool } from './calendar-pool.js';
import type { CalendarSpec } from './calendar-spec.js';
import type { Calendar } from './calendar.js';
import { readExpression } from './cron-dialects.js';
import { type CronFields, joinCron, splitCron } from './cron-syntax.js';
import type { DailyWindow } from './daily-windows.js';
import { readExcept } from './excepted-dates.js';
import { invalidSchedule } from './invalid-schedule.js';
import { readRule } from './rule-input.js';

const EVERY_MINUTE = splitCron('* * * * *');
const NONE: readonly never[] = [];

/** What the calls on a `FrequencyBuilder` add up to. */
export class Frequency {
  timezone: string | undefined;
  /** The period of `every()`, in milliseconds. */
  period: number | undefined;
  /** The arguments of `rrule()` and of each `except()`. They are read once the zone is known. */
  rule: { readonly text: unknown; readonly startAt: unknown } | undefined;
  except: readonly unknown[] = NONE;
  private fields: CronFields | undefined;
  /** The seconds of a sub-minute method. As in Laravel, later methods leave them alone. */
  private repeat: string | undefined;
  /** The second of a time such as `'13:08:10'`. It lasts until another method sets the minute. */
  private timeSecond: string | undefined;
  /** Whether a method has set more than the days of the week, which is all `every()` can obey. */
  private hasCronTimes = false;
  private windows: readonly DailyWindow[] = NONE;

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
    const spec = this.toSpec(defaultTimezone);
    const calendar = pool.fromSpec(spec);
    // A time outside its window is a mistake even if the spring gap pushes it inside once a year.
    if (calendar.isFixedTime && this.windows.length > 0) {
      checkIsDue(pool.fromSpec({ ...spec, timezone: 'UTC' }), pool);
    }
    checkIsDue(calendar, pool);
    return calendar;
  }

  private toSpec(defaultTimezone: string): CalendarSpec {
    const { period, windows, timezone } = this;
    const now = Date.now();
    const rule =
      this.rule &&
      readRule(this.rule.text, { startAt: this.rule.startAt, timezone, defaultTimezone, now });
    const except = readExcept('except()', [...this.except, rule?.except ?? []], now);
    if (rule) return { ...rule.recurrence, timezone: rule.zone.name, windows, except };
    const fields = this.cronFields();
    const recurrence = period
      ? { every: period, dayOfWeek: fields.dayOfWeek }
      : { cron: joinCron(fields) };
    return { ...recurrence, timezone: timezone ?? defaultTimezone, windows, except };
  }

  private cronFields(): CronFields {
    const fields = this.fields ?? EVERY_MINUTE;
    return { ...fields, second: this.timeSecond ?? this.repeat ?? fields.second };
  }

  private checkHasOneRecurrence(): void {
    const hasFrequency = this.fields !== undefined || this.period !== undefined;
    if (this.rule && hasFrequency) {
      throw invalidSchedule(
        'rrule() cannot be combined with another frequency or with days of the week, on the task ' +
          'or its group. Put the days and times in the rule, as BYDAY and BYHOUR.',
      );
    }
    if (!this.rule && !hasFrequency) {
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

/** A rule counts from its start, so that a boot does not begin to fail on the day that it ends. */
function isEverDue(calendar: Calendar): boolean {
  const { spec } = calendar;
  return calendar.nextAfter('start' in spec ? spec.start - DAY : Date.now()) !== Infinity;
}

export function checkIsDue(calendar: Calendar, pool: CalendarPool): void {
  if (isEverDue(calendar)) return;
  throw invalidSchedule(
    `The schedule ${show(calendar.expression)} (${calendar.describe()}) is never due. ` +
      adviceFor(calendar.spec, pool),
  );
}

function adviceFor(spec: CalendarSpec, pool: CalendarPool): string {
  if ('rrule' in spec && !isEverDue(pool.fromSpec({ ...spec, windows: [] }))) {
    return 'No date from its start on fits all the parts of the rule.';
  }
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
