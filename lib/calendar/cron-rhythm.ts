import cronstrue from 'cronstrue';
import { DAY, HOUR, MINUTE, SECOND } from '../support/duration.js';
import { CronDays } from './cron-days.js';
import { type CronFields, joinCron, parseCron, splitCron, toStandardCron } from './cron-syntax.js';
import type { Rhythm } from './rhythm.js';
import { startOfDay } from './time-of-day.js';

const WILDCARD = /^[*?]/;

/**
 * A cron expression. croner parses it, but its tables take kilobytes for each schedule, so only
 * a compact copy is kept and searched.
 */
export class CronRhythm implements Rhythm {
  readonly expression: string;
  readonly isFixedTime: boolean;
  private readonly days: CronDays;
  /** These three hold a character for each value of the field: '1' if it is allowed. */
  private readonly hours: string;
  private readonly minutes: string;
  private readonly seconds: string;

  constructor(fields: CronFields) {
    const pattern = parseCron(fields);
    this.expression = joinCron(fields);
    this.isFixedTime = !WILDCARD.test(fields.minute) && !WILDCARD.test(fields.hour);
    this.days = new CronDays(pattern);
    this.hours = toFlags(pattern.hour);
    this.minutes = toFlags(pattern.minute);
    this.seconds = toFlags(pattern.second);
  }

  get key(): string {
    const times = BigInt(`0b${this.hours}${this.minutes}${this.seconds}`).toString(16);
    return `${this.isFixedTime ? 'fixed' : 'cron'} ${times} ${this.days.key}`;
  }

  firstFrom(instant: number, offset: number): number {
    const wallTime = Math.ceil((instant + offset) / SECOND) * SECOND;
    const today = startOfDay(wallTime);
    const timeToday = this.firstTimeFrom(wallTime - today);
    const day = this.days.firstFrom(timeToday === Infinity ? today + DAY : today);
    return day + (day === today ? timeToday : this.firstTimeFrom(0)) - offset;
  }

  describe(): string {
    const fields = splitCron(this.expression);
    // cronstrue cannot describe W in a list.
    const days = fields.day.includes('W') ? fields.day.split(',') : [fields.day];
    return days.map((day) => describeCron({ ...fields, day })).join('; ');
  }

  /** The first allowed time of day at or after `time`, or `Infinity` if the day has no more. */
  private firstTimeFrom(time: number): number {
    const fromHour = Math.floor(time / HOUR);
    const hour = this.hours.indexOf('1', fromHour);
    if (hour < 0) return Infinity;

    const fromMinute = hour === fromHour ? Math.floor(time / MINUTE) % 60 : 0;
    const minute = this.minutes.indexOf('1', fromMinute);
    if (minute < 0) return this.firstTimeFrom((hour + 1) * HOUR);

    const minuteStart = hour * HOUR + minute * MINUTE;
    const second = this.seconds.indexOf('1', Math.max(0, time - minuteStart) / SECOND);
    return second < 0 ? this.firstTimeFrom(minuteStart + MINUTE) : minuteStart + second * SECOND;
  }
}

export function describeCron(fields: Partial<CronFields>): string {
  return cronstrue.toString(toStandardCron(fields), { use24HourTimeFormat: true });
}

function toFlags(allowed: readonly number[]): string {
  return String.fromCharCode(...allowed.map((flag) => (flag ? 0x31 : 0x30)));
}
