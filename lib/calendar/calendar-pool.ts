import type { Calendar } from './calendar.js';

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

  share(definition: string, create: () => Calendar): Calendar {
    let calendar = this.calendars.get(definition)?.deref();
    if (calendar === undefined) {
      calendar = create();
      this.calendars.set(definition, new WeakRef(calendar));
      this.collected.register(calendar, definition);
    }
    return calendar;
  }
}
