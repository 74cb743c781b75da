import type { Calendar } from '../../calendar/calendar.js';

const MOST_KEPT = 2000;

/** Spares parsing, since most tenants choose among the same few times and zones. */
export class CommonCalendars {
  private readonly byZone = new Map<unknown, Map<unknown, Calendar>>();
  private added = 0;

  /** The two fields may be anything, if `make` throws for what they should not be. */
  get({ cron, timezone }: { cron: unknown; timezone: unknown }, make: () => Calendar): Calendar {
    const known = this.byZone.get(timezone)?.get(cron);
    if (known) return known;
    const calendar = make();
    if (this.added++ % MOST_KEPT === 0) this.byZone.clear();
    this.byZone.set(timezone, (this.byZone.get(timezone) ?? new Map()).set(cron, calendar));
    return calendar;
  }
}
