import { type CalendarSpec, readSpec, type RecurrenceSpec } from './calendar-spec.js';
import { Calendar } from './calendar.js';
import { CronRecurrence } from './cron-recurrence.js';
import { splitCron } from './cron-syntax.js';
import { IntervalRecurrence } from './interval-recurrence.js';
import type { Recurrence } from './recurrence.js';
import { SingleDate } from './single-date.js';
import { readZone } from './zone.js';

/** Lets tasks with the same definition share one `Calendar`, for as long as any of them lives. */
export class CalendarPool {
  private readonly calendars = new Map<string, WeakRef<Calendar>>();
  private readonly collected = new FinalizationRegistry<string>((definition) => {
    // The definition may have been given a new calendar since the old one was collected.
    if (!this.calendars.get(definition)?.deref()) this.calendars.delete(definition);
  });

  get size(): number {
    return this.calendars.size;
  }

  /** The calendar that `spec` stands for. It may come from a store, so it is checked. */
  fromSpec(spec: CalendarSpec): Calendar {
    const { timezone, windows = [], ...recurrence } = readSpec(spec);
    const zone = readZone(timezone);
    // No two timers are likely to have one instant, and there can be millions.
    if ('at' in recurrence) return new Calendar(new SingleDate(recurrence.at), zone, windows);
    const definition = JSON.stringify([recurrence, zone.name, ...windows]);
    return this.share(definition, () => new Calendar(toRecurrence(recurrence), zone, windows));
  }

  private share(definition: string, create: () => Calendar): Calendar {
    let calendar = this.calendars.get(definition)?.deref();
    if (calendar === undefined) {
      calendar = create();
      this.calendars.set(definition, new WeakRef(calendar));
      this.collected.register(calendar, definition);
    }
    return calendar;
  }
}

function toRecurrence(spec: Exclude<RecurrenceSpec, { at: number }>): Recurrence {
  if ('cron' in spec) return new CronRecurrence(splitCron(spec.cron));
  return new IntervalRecurrence(spec.every, spec.dayOfWeek, spec.offset);
}
