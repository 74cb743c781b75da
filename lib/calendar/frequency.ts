import { show } from '../support/text.js';
import type { CalendarPool } from './calendar-pool.js';
import { Calendar } from './calendar.js';
import { CronRhythm } from './cron-rhythm.js';
import { type CronFields, joinCron, splitCron } from './cron-syntax.js';
import { type DailyWindow, describeWindow } from './daily-windows.js';
import { IntervalRhythm } from './interval-rhythm.js';
import { invalidSchedule } from './invalid-schedule.js';
import type { Rhythm } from './rhythm.js';
import type { Zone } from './zone-offsets.js';
import { readZone } from './zone.js';

const EVERY_MINUTE = splitCron('* * * * *');
const NO_WINDOWS: readonly DailyWindow[] = [];

/** What the calls on a `FrequencyBuilder` add up to. */
export class Frequency {
  zone: Zone | undefined;
  /** The period of `every()`, in milliseconds. */
  period: number | undefined;
  private fields: CronFields | undefined;
  /** The seconds of a sub-minute method. As in Laravel, later methods leave them alone. */
  private repeat: string | undefined;
  /** Whether a method has set more than the days of the week, which is all `every()` can obey. */
  private hasCronTimes = false;
  private windows = NO_WINDOWS;

  setExpression(expression: string): void {
    this.fields = splitCron(expression);
    if (this.fields.second !== undefined) this.repeat = undefined;
    this.hasCronTimes = true;
  }

  setFields(fields: Partial<CronFields>): void {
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
    this.checkHasOneRhythm();
    const zone = this.zone ?? readZone(defaultTimezone);
    const fields = this.cronFields();
    const { period, windows } = this;
    const definition = [period, joinCron(fields), zone.name, ...windows.map(describeWindow)];
    return pool.share(definition.join('|'), () => {
      const rhythm = period ? new IntervalRhythm(period, fields.dayOfWeek) : new CronRhythm(fields);
      // A time outside its window is a mistake even if the spring gap pushes it inside once a year.
      if (rhythm.isFixedTime && windows.length > 0) dueCalendar(rhythm, readZone('UTC'), windows);
      return dueCalendar(rhythm, zone, windows);
    });
  }

  private cronFields(): CronFields {
    const fields = this.fields ?? EVERY_MINUTE;
    return this.repeat === undefined ? fields : { ...fields, second: this.repeat };
  }

  private checkHasOneRhythm(): void {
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

function dueCalendar(rhythm: Rhythm, zone: Zone, windows: readonly DailyWindow[]): Calendar {
  const calendar = new Calendar(rhythm, zone, windows);
  if (calendar.nextAfter(Date.now()) !== Infinity) return calendar;
  throw invalidSchedule(
    `The schedule ${show(calendar.expression)} (${calendar.describe()}) is never due. ` +
      adviceFor(rhythm, windows),
  );
}

function adviceFor(rhythm: Rhythm, windows: readonly DailyWindow[]): string {
  if (rhythm instanceof IntervalRhythm) {
    return (
      'every() counts from Thursday 1 January 1970, 00:00 UTC. Shorten the period, allow more ' +
      'days and hours, or name the time with dailyAt() or weeklyOn().'
    );
  }
  return windows.length > 0 && rhythm.firstFrom(0, 0) !== Infinity
    ? 'A run must satisfy every between() and unlessBetween(). Change the time or the windows.'
    : 'Choose a date and time that exist. For the end of a month, use L or lastDayOfMonth().';
}
