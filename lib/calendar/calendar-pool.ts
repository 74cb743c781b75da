import { Cache } from './cache.js';
import { CalendarInterval } from './calendar-interval.js';
import { type CalendarSpec, isPlainCron, readSpec, type RecurrenceSpec } from './calendar-spec.js';
import { Calendar } from './calendar.js';
import { CronRecurrence } from './cron-recurrence.js';
import { splitCron } from './cron-syntax.js';
import { IntervalRecurrence } from './interval-recurrence.js';
import type { Recurrence } from './recurrence.js';
import { RuleRecurrence } from './rule-recurrence.js';
import { parseRule } from './rule-syntax.js';
import { SingleDate } from './single-date.js';
import { readZone } from './zone.js';

/** Lets schedules with the same definition share one `Calendar`, and so the answers that it keeps. */
export class CalendarPool {
  private readonly calendars = new Cache<Calendar>();

  /** The calendar that `spec` stands for. It may come from a store, so it is checked. */
  fromSpec(spec: CalendarSpec): Calendar {
    if (isPlainCron(spec)) {
      return this.calendars.get(`${spec.timezone}\n${spec.cron}`, () => toCalendar(readSpec(spec)));
    }
    const known = readSpec(spec);
    // No two schedules are likely to have one instant or one start, and there can be millions.
    if ('at' in known || 'start' in known) return toCalendar(known);
    return this.calendars.get(JSON.stringify(known), () => toCalendar(known));
  }
}

function toCalendar(spec: CalendarSpec): Calendar {
  return new Calendar(toRecurrence(spec), readZone(spec.timezone), spec.windows, spec.except);
}

function toRecurrence(spec: RecurrenceSpec): Recurrence {
  if ('cron' in spec) return new CronRecurrence(splitCron(spec.cron));
  if ('at' in spec) return new SingleDate(spec.at);
  if ('rrule' in spec) return new RuleRecurrence(parseRule(spec.rrule), spec.start, spec.until);
  return 'unit' in spec ? new CalendarInterval(spec) : new IntervalRecurrence(spec);
}
