import cronstrue from 'cronstrue';
import { DAY, HOUR, MINUTE, SECOND } from '../support/duration.js';
import type { RecurrenceSpec } from './calendar-spec.js';
import { CronDays } from './cron-days.js';
import { type CronFields, joinCron, parseCron, splitCron, toStandardCron } from './cron-syntax.js';
import type { Recurrence } from './recurrence.js';
import { startOfDay } from './time-of-day.js';
import type { Offsets, Zone } from './zone-offsets.js';

const WILDCARD = /^[*?]/;

/**
 * A cron expression. croner parses it, but its tables take kilobytes for each schedule, so only
 * a compact copy is kept and searched.
 */
export class CronRecurrence implements Recurrence {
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
    return this.keyAs(this.isFixedTime);
  }

  get spec(): RecurrenceSpec {
    return { cron: this.expression };
  }

  identityIn(zone: Zone): string {
    const year = zone.typicalYear;
    const isFixedTime = this.isFixedTime && year.some((offsets) => this.meetsChange(offsets));
    const repeatsHourly = !isFixedTime && this.days.isEveryDay && !this.hours.includes('0');
    if (repeatsHourly) {
      const offsets = year.flatMap(({ before, after }) => [before, after]);
      const minutes = new Set(offsets.map((offset) => inUtc(this.minutes, offset)));
      if (minutes.size === 1) return hourlyIdentity([...minutes].join(), this.seconds);
    }
    return `${this.keyAs(isFixedTime)} ${zone.canonicalName}`;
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

  private keyAs(isFixedTime: boolean): string {
    const times = toHex(this.hours + this.minutes + this.seconds);
    return `${isFixedTime ? 'fixed' : 'cron'} ${times} ${this.days.key}`;
  }

  /** Whether a clock change skips or repeats one of the times of day, on whatever date. */
  private meetsChange({ before, changeAt, after }: Offsets): boolean {
    if (before === after) return false;
    const start = changeAt + Math.min(before, after);
    const time = start - startOfDay(start);
    const next = Math.min(this.firstTimeFrom(time), DAY + this.firstTimeFrom(0));
    return next < time + Math.abs(after - before);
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

/** The minutes past the hour in UTC that are `minutes` past the hour at `offset`. */
function inUtc(minutes: string, offset: number): string {
  const shift = (offset / MINUTE) % 60;
  return minutes.slice(shift) + minutes.slice(0, shift);
}

/** Times that divide the hour evenly have the identity of the interval with that period. */
function hourlyIdentity(minutes: string, seconds: string): string {
  const hour = [...minutes].map((flag) => (flag === '1' ? seconds : '0'.repeat(60))).join('');
  const period = `${hour}1`.indexOf('1', 1);
  const isEven = hour[0] === '1' && hour === hour.slice(period) + hour.slice(0, period);
  return isEven ? `every ${period * SECOND}` : `hourly ${toHex(minutes + seconds)}`;
}

function toHex(flags: string): string {
  return BigInt(`0b${flags}`).toString(16);
}

function toFlags(allowed: readonly number[]): string {
  return String.fromCharCode(...allowed.map((flag) => (flag ? 0x31 : 0x30)));
}
