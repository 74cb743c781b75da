import { DAY } from '../support/duration.js';
import { show } from '../support/text.js';
import type { DailyWindow } from './daily-windows.js';
import { invalidSchedule } from './invalid-schedule.js';

/** A cron expression, a period on some days of the week, or one instant. Times are milliseconds. */
export type RecurrenceSpec =
  | { readonly cron: string }
  | { readonly every: number; readonly dayOfWeek?: string; readonly offset?: number }
  | { readonly at: number };

/** All that decides a calendar's instants and its description, as JSON that other replicas read. */
export type CalendarSpec = RecurrenceSpec & {
  readonly timezone: string;
  readonly windows?: readonly DailyWindow[];
};

type Fields = Readonly<Record<string, unknown>>;

const LAST_DATE = 8.64e15;

/** The known fields of a stored spec, in a fixed order. A newer version may have added others. */
export function readSpec(value: unknown): CalendarSpec {
  const fields = fieldsOf(value);
  const { timezone, windows = [] } = fields;
  const recurrence = readRecurrence(fields);
  if (recurrence && typeof timezone === 'string' && isWindowList(windows)) {
    const known = windows.map(({ start, end, runsInside }) => ({ start, end, runsInside }));
    return { ...recurrence, timezone, windows: known };
  }
  throw invalidSchedule(
    `The stored schedule ${show(value)} cannot be read. ` +
      'It is damaged, or a newer version of nestjs-scheduling wrote it.',
  );
}

function readRecurrence(fields: Fields): RecurrenceSpec | undefined {
  const { cron, every, dayOfWeek = '*', offset = 0, at } = fields;
  if ([cron, every, at].filter((kind) => kind !== undefined).length > 1) return undefined;
  if (typeof cron === 'string') return { cron };
  if (isWithin(at, -LAST_DATE, LAST_DATE)) return { at };
  const isPeriod = isWithin(every, 1, Number.MAX_SAFE_INTEGER) && isWithin(offset, 0, every - 1);
  return isPeriod && typeof dayOfWeek === 'string' ? { every, dayOfWeek, offset } : undefined;
}

function isWindowList(value: unknown): value is DailyWindow[] {
  return Array.isArray(value) && value.map(fieldsOf).every(isWindow);
}

function isWindow({ start, end, runsInside }: Fields): boolean {
  return (
    isWithin(start, 0, DAY - 1) && isWithin(end, 0, DAY - 1) && typeof runsInside === 'boolean'
  );
}

function isWithin(value: unknown, first: number, last: number): value is number {
  return typeof value === 'number' && Number.isInteger(value) && value >= first && value <= last;
}

function fieldsOf(value: unknown): Fields {
  return typeof value === 'object' && value !== null ? (value as Fields) : {};
}
