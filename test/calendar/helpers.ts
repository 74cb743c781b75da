import { CalendarPool } from '../../lib/calendar/calendar-pool.js';
import type { Calendar } from '../../lib/calendar/calendar.js';
import { FrequencyBuilder } from '../../lib/calendar/frequency-builder.js';
import { type ScheduleSpec, SpecReader } from '../../lib/tasks/stored/spec.js';

export type Define = (builder: FrequencyBuilder) => FrequencyBuilder;

export function calendarOf(schedule: string | Define, timezone = 'UTC') {
  const builder = new FrequencyBuilder();
  if (typeof schedule === 'string') builder.cron(schedule);
  else schedule(builder);
  return builder.toCalendar(timezone, new CalendarPool());
}

/** As a stored schedule has it, if it is set on 1 March 2027. */
export function calendarOfSpec(spec: ScheduleSpec) {
  return new SpecReader('UTC', new CalendarPool()).read(spec, Date.UTC(2027, 2)).calendar;
}

/** Without the checks that are made of an expression that a user wrote. */
export function storedCalendar(cron: string, timezone = 'UTC') {
  return new CalendarPool().fromSpec({ cron, timezone });
}

export function instantsAfter(calendar: Calendar, from: number, count: number) {
  return Array.from({ length: count }, () => (from = calendar.nextAfter(from)));
}

/** The next runs as ISO text, without milliseconds where they are zero. */
export function runsAfter(calendar: Calendar, from: string, count: number) {
  return instantsAfter(calendar, Date.parse(from), count).map((instant) =>
    new Date(instant).toISOString().replace('.000', ''),
  );
}

export function isDue(calendar: Calendar, time: string) {
  return calendar.nextAfter(Date.parse(time) - 1) === Date.parse(time);
}
