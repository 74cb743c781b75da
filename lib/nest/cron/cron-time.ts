import { type CronFields, joinCron, parseCron, splitCron } from '../../calendar/cron-syntax.js';
import { processTimezone } from '../../calendar/zone.js';
import type { CronTime } from './nest-schedule.js';

const RANGES = {
  second: [0, 59],
  minute: [0, 59],
  hour: [0, 23],
  day: [1, 31],
  month: [1, 12],
  dayOfWeek: [0, 7],
} as const;
const STEP = /(\*|\w+)(?:-\w+)?\/(\d+)/g;

/** An expression that means to our calendar what `source` means to `cron`. */
export function expressionOf(source: string): string {
  const fields = withoutLongSteps(splitCron(source));
  // If both day fields are given, a date need match only one. For `cron`, though, a field that
  // allows everything is not given, however it is written.
  const { day, dayOfWeek } = parseCron(fields);
  if (day.every(Boolean)) fields.day = '*';
  if (dayOfWeek.every(Boolean)) fields.dayOfWeek = '*';
  return joinCron(fields);
}

/** The zone that `cron` would use. It is never the module's, or a guard would move the job. */
export function zoneOf({ timeZone, utcOffset }: CronTime): string {
  if (!timeZone) return typeof utcOffset === 'number' ? offsetOf(utcOffset) : processTimezone();
  if (/^(local|system|default)$/i.test(timeZone)) return processTimezone();
  return timeZone.replace(/^utc(?=[+-])/i, '');
}

// We refuse a step that is longer than its field as a likely mistake. `cron` takes the first value.
function withoutLongSteps(fields: CronFields): CronFields {
  const result = { ...fields };
  for (const name of Object.keys(RANGES) as (keyof CronFields)[]) {
    const [first, last] = RANGES[name];
    result[name] &&= result[name].replace(STEP, (item, from: string, step: string) => {
      if (Number(step) <= last) return item;
      return from === '*' ? String(first) : from;
    });
  }
  return result;
}

function offsetOf(minutes: number): string {
  const size = Math.abs(minutes);
  return `${minutes < 0 ? '-' : '+'}${Math.floor(size / 60)}:${String(size % 60).padStart(2, '0')}`;
}
