import { DAY } from '../support/duration.js';
import { show } from '../support/text.js';
import type { DailyWindow } from './daily-windows.js';
import { invalidSchedule } from './invalid-schedule.js';

// Times are milliseconds. A wall time is an instant plus its zone's offset.

const CALENDAR_UNITS = ['day', 'week', 'month', 'year'] as const;
export type CalendarUnit = (typeof CALENDAR_UNITS)[number];

export interface IntervalSpec {
  readonly every: number;
  readonly dayOfWeek?: string;
  readonly offset?: number;
  /** Set for whole days that were written as hours, so as not to be calendar days. */
  readonly inHours?: boolean;
}

export interface CalendarIntervalSpec {
  readonly interval: number;
  readonly unit: CalendarUnit;
  /** A wall time. */
  readonly start: number;
}

export interface RuleSpec {
  readonly rrule: string;
  /** Wall times. The rule's `COUNT` or `UNTIL` has been turned into `until`. */
  readonly start: number;
  readonly until?: number | undefined;
}

export type RecurrenceSpec =
  | { readonly cron: string }
  | { readonly at: number }
  | IntervalSpec
  | CalendarIntervalSpec
  | RuleSpec;

/** All that decides a calendar's instants and its description, as JSON that other replicas read. */
export type CalendarSpec = RecurrenceSpec & {
  readonly timezone: string;
  readonly windows?: readonly DailyWindow[];
  /** Local dates, as days since 1970, in order. */
  readonly except?: readonly number[];
};

type Fields = Readonly<Record<string, unknown>>;

const LAST_DATE = 8.64e15;

/** Whether it is an expression in a zone and no more, as most are. */
export function isPlainCron(spec: unknown): spec is { cron: string; timezone: string } {
  const fields = fieldsOf(spec);
  const hasBoth = typeof fields.cron === 'string' && typeof fields.timezone === 'string';
  return hasBoth && Object.keys(fields).length === 2;
}

/** The known fields of a stored spec, in a fixed order. A newer version may have added others. */
export function readSpec(value: unknown): CalendarSpec {
  const fields = fieldsOf(value);
  const { timezone, windows = [], except = [] } = fields;
  const recurrence = readRecurrence(fields);
  if (recurrence && typeof timezone === 'string' && isWindowList(windows) && isDayList(except)) {
    const known = windows.map(({ start, end, runsInside }) => ({ start, end, runsInside }));
    return Object.assign(recurrence, { timezone, windows: known, except });
  }
  throw invalidSchedule(
    `The stored schedule ${show(value)} cannot be read. ` +
      'It is damaged, or a newer version of nestjs-scheduling wrote it.',
  );
}

function readRecurrence(fields: Fields): RecurrenceSpec | undefined {
  const { cron, every, at, rrule, interval, start, until } = fields;
  if ([cron, every, at, rrule, interval].filter((kind) => kind !== undefined).length > 1) return;
  if (typeof cron === 'string') return { cron };
  if (isTime(at)) return { at };
  if (!isTime(start)) return readInterval(fields);
  if (typeof rrule === 'string' && (until === undefined || isTime(until))) {
    return { rrule, start, until };
  }
  const unit = CALENDAR_UNITS.find((known) => known === fields.unit);
  return unit && isWithin(interval, 1, LAST_DATE) ? { interval, unit, start } : undefined;
}

function readInterval(fields: Fields): IntervalSpec | undefined {
  const { every, dayOfWeek = '*', offset = 0, inHours } = fields;
  const isPeriod = isWithin(every, 1, Number.MAX_SAFE_INTEGER) && isWithin(offset, 0, every - 1);
  if (!isPeriod || typeof dayOfWeek !== 'string') return undefined;
  return { every, dayOfWeek, offset, inHours: inHours === true };
}

function isWindowList(value: unknown): value is DailyWindow[] {
  return Array.isArray(value) && value.map(fieldsOf).every(isWindow);
}

function isDayList(value: unknown): value is number[] {
  return Array.isArray(value) && value.every((day) => isWithin(day, 0, LAST_DATE / DAY));
}

function isWindow({ start, end, runsInside }: Fields): boolean {
  return (
    isWithin(start, 0, DAY - 1) && isWithin(end, 0, DAY - 1) && typeof runsInside === 'boolean'
  );
}

function isTime(value: unknown): value is number {
  return isWithin(value, -LAST_DATE, LAST_DATE);
}

function isWithin(value: unknown, first: number, last: number): value is number {
  return typeof value === 'number' && Number.isInteger(value) && value >= first && value <= last;
}

function fieldsOf(value: unknown): Fields {
  return typeof value === 'object' && value !== null ? (value as Fields) : {};
}
