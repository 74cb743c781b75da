import { DAY, HOUR, MINUTE, SECOND } from '../support/duration.js';
import type { IntervalSpec } from './calendar-spec.js';
import { CronDays } from './cron-days.js';
import { readField } from './cron-syntax.js';
import { describeDays } from './cron-words.js';
import type { Recurrence } from './recurrence.js';
import { startOfDay } from './time-of-day.js';
import { every, sentence } from './words.js';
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
  readonly spec: IntervalSpec;
  private readonly period: number;
  private readonly offset: number;
  private readonly unit: (typeof UNITS)[number];
  private readonly days: CronDays;

  constructor({ every: period, dayOfWeek = '*', offset = 0, inHours = false }: IntervalSpec) {
    this.spec = {
      every: period,
      ...(dayOfWeek !== '*' && { dayOfWeek }),
      ...(offset > 0 && { offset }),
      ...(inHours && { inHours }),
    };
    this.period = period;
    this.offset = offset;
    this.unit = UNITS.slice(inHours ? 1 : 0).find(({ size }) => period % size === 0)!;
    this.expression = `every ${period / this.unit.size}${this.unit.symbol}`;
    const days = readField('days', 'dayOfWeek', dayOfWeek);
    this.days = CronDays.of({ day: '*', month: '*', dayOfWeek: days });
  }

  get key(): string {
    return `${this.instants} ${this.days.key}`;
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
    const { size, name } = this.unit;
    return sentence([every(this.period / size, name), ...describeDays(this.days)]);
  }

  private get instants(): string {
    return `every ${this.period}${this.offset > 0 ? `+${this.offset}` : ''}`;
  }
}
