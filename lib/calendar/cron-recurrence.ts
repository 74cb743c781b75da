import { DAY, HOUR, MINUTE, SECOND } from '../support/duration.js';
import type { RecurrenceSpec } from './calendar-spec.js';
import { CronDays } from './cron-days.js';
import {
  checkCron,
  type CronField,
  type CronFields,
  FIELDS,
  joinCron,
  valuesOf,
} from './cron-syntax.js';
import { describeDays, timeClauses } from './cron-words.js';
import type { Recurrence } from './recurrence.js';
import { startOfDay } from './time-of-day.js';
import { sentence } from './words.js';
import type { Offsets, Zone } from './zone-offsets.js';

const WILDCARD = /^[*?]/;

/**
 * A cron expression. croner finds its dates. Its times of day are plain sets of hours, minutes and
 * seconds, which its key, its identity and its description need as well.
 */
export class CronRecurrence implements Recurrence {
  readonly expression: string;
  readonly isFixedTime: boolean;
  /** Whether neither its minute nor its hour field starts with a wildcard. */
  private readonly namesTimes: boolean;
  private readonly days: CronDays;
  /** These three hold a character for each value of the field: '1' if it is allowed. */
  private readonly hours: string;
  private readonly minutes: string;
  private readonly seconds: string;

  constructor(fields: CronFields) {
    checkCron(fields);
    this.expression = joinCron(fields);
    this.days = CronDays.of(fields);
    this.hours = toFlags('hour', fields.hour);
    this.minutes = toFlags('minute', fields.minute);
    this.seconds = toFlags('second', fields.second ?? '0');
    this.namesTimes = !WILDCARD.test(fields.minute) && !WILDCARD.test(fields.hour);
    // `0 0-23 * * *` means every hour, and so also the one that the clocks repeat.
    this.isFixedTime = this.namesTimes && this.hours.includes('0');
  }

  get key(): string {
    return this.keyAs(this.namesTimes);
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
    const times = timeClauses({
      hours: fromFlags(this.hours),
      minutes: fromFlags(this.minutes),
      seconds: fromFlags(this.seconds),
    });
    return sentence([...times, ...describeDays(this.days)]);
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

function toFlags(field: CronField, text: string): string {
  const flags = new Array<string>(FIELDS[field].last + 1).fill('0');
  for (const value of valuesOf(field, text)) flags[value] = '1';
  return flags.join('');
}

function fromFlags(flags: string): number[] {
  return [...flags].flatMap((flag, value) => (flag === '1' ? [value] : []));
}
