// A guard must not move a job, so a `@Cron` is read as the `cron` package reads it. What our own
// `cron()` and `timezone()` refuse as ambiguous has one meaning here.
import type { CalendarSpec } from '../../calendar/calendar-spec.js';
import {
  checkCron,
  type CronField,
  FIELD_NAMES,
  FIELDS,
  joinCron,
  splitCron,
  valuesOf,
  withoutNames,
} from '../../calendar/cron-syntax.js';
import { processTimezone, readZone } from '../../calendar/zone.js';
import { checkValue } from '../../support/options.js';
import type { CronTime } from './nest-schedule.js';

const STEP = /(\*|\w+)(?:-\w+)?\/(\d+)/g;
/** A name of a day or a month, in a field or a place where only `cron` takes it for a number. */
const STRAY_NAMES: Partial<Record<CronField, RegExp>> = {
  month: /SUN|MON|TUE|WED|THU|FRI|SAT|[/\d][A-Z]/,
  dayOfWeek: /JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC|\/[A-Z]/,
};

/** The schedule that `cron` would follow. */
export function specOf(time: CronTime): CalendarSpec {
  const { source } = time;
  const timezone = readZone(zoneOf(time)).name;
  if (typeof source === 'string') return { cron: expressionOf(source), timezone };
  const at = source?.valueOf();
  checkValue(Number.isFinite(at), 'The time of its @Cron', 'an expression or a valid date', source);
  return { at, timezone };
}

function expressionOf(source: string): string {
  const fields = splitCron(source);
  for (const name of FIELD_NAMES) {
    fields[name] &&= withoutLongSteps(name, withoutStrayNames(name, fields[name]));
  }
  checkCron(fields);
  // If both day fields are given, a date need match only one. For `cron`, though, a field that
  // allows everything is not given, however it is written.
  if (valuesOf('day', fields.day).length === 31) fields.day = '*';
  if (valuesOf('dayOfWeek', fields.dayOfWeek).length === 7) fields.dayOfWeek = '*';
  return joinCron(fields);
}

function withoutStrayNames(field: CronField, text: string): string {
  return (STRAY_NAMES[field]?.test(text) ?? true) ? withoutNames(text) : text;
}

// We refuse a step that is longer than its field as a likely mistake. `cron` takes the first value.
function withoutLongSteps(field: CronField, text: string): string {
  const { first, last } = FIELDS[field];
  return text.replace(STEP, (item, from: string, step: string) => {
    if (Number(step) <= last) return item;
    return from === '*' ? String(first) : from;
  });
}

/** The zone that `cron` would use. It is never the module's. Its types are wider than declared. */
function zoneOf({ timeZone, utcOffset }: { timeZone?: unknown; utcOffset?: unknown }): string {
  if (timeZone === undefined || timeZone === null) {
    const hasOffset = utcOffset !== undefined && utcOffset !== null;
    return hasOffset ? offsetOf('utcOffset', utcOffset) : processTimezone();
  }
  // `cron` passes the zone to Luxon, which also takes minutes and a `Zone` of its own.
  if (typeof timeZone === 'number') return offsetOf('timeZone', timeZone);
  const name = String((timeZone as { name?: string }).name ?? timeZone);
  if (/^(local|system|default)$/i.test(name)) return processTimezone();
  // An empty name, as from a variable that is not set, leaves `cron` in UTC.
  return name.replace(/^utc(?=[+-])/i, '') || 'UTC';
}

/** `cron` does arithmetic on the offset, so text from an environment variable works too. */
function offsetOf(option: string, value: unknown): string {
  const minutes = Number(value);
  checkValue(Number.isInteger(minutes), `The ${option} of its @Cron`, 'whole minutes', value);
  const size = Math.abs(minutes);
  return `${minutes < 0 ? '-' : '+'}${Math.floor(size / 60)}:${String(size % 60).padStart(2, '0')}`;
}
