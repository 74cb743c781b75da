import { DAY, HOUR, MINUTE, SECOND } from '../support/duration.js';
import type { RecurrenceSpec } from './calendar-spec.js';
import { CronDays } from './cron-days.js';
import { readField } from './cron-syntax.js';
import { describeDays } from './cron-words.js';
import type { Recurrence } from './recurrence.js';
import { startOfDay } from './time-of-day.js';
import type { Zone } from './zone-offsets.js';

const UNITS = [
  { size: DAY, symbol: 'd', name: 'day' },
  { size: HOUR, symbol: 'h', name: 'hour' },
  { size: MINUTE, symbol: 'm', name: 'minute' },
  { size: SECOND, symbol: 's', name: 'second' },
  { size: 1, symbol: 'ms', name: 'millisecond' },
];

/** Every multiple of a period since the epoch, plus `offset`, so that all replicas agree on the instants. */
export class IntervalRecurrence implements Recurrence {
  readonly isFixedTime = false;
  readonly expression: string;
  private readonly days: CronDays;

  constructor(
    private readonly period: number,
    private readonly dayOfWeek = '*',
    private readonly offset = 0,
  ) {
    const { size, symbol } = unitOf(period);
    this.expression = `every ${period / size}${symbol}`;
    const days = readField('days', 'dayOfWeek', dayOfWeek);
    this.days = CronDays.of({ day: '*', month: '*', dayOfWeek: days });
  }

  get key(): string {
    return `${this.instants} ${this.days.key}`;
  }

  get spec(): RecurrenceSpec {
    const { period: every, dayOfWeek, offset } = this;
    return { every, ...(dayOfWeek !== '*' && { dayOfWeek }), ...(offset > 0 && { offset }) };
  }

  identityIn(zone: Zone): string {
    return this.days.isEveryDay ? this.instants : `${this.key} ${zone.canonicalName}`;
  }

  firstFrom(instant: number): number {
    return Math.ceil((instant - this.offset) / this.period) * this.period + this.offset;
  }

  firstOpenTime(wallTime: number): number {
    return Math.max(wallTime, this.days.firstFrom(startOfDay(wallTime)));
  }

  describe(): string {
    const { size, name } = unitOf(this.period);
    const period = this.period === size ? name : `${this.period / size} ${name}s`;
    return [`Every ${period}`, ...describeDays(this.days)].join(', ');
  }

  private get instants(): string {
    return `every ${this.period}${this.offset > 0 ? `+${this.offset}` : ''}`;
  }
}

function unitOf(period: number): (typeof UNITS)[number] {
  return UNITS.find(({ size }) => period % size === 0)!;
}
