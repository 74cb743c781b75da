import type { CalendarPool } from '../../calendar/calendar-pool.js';
import type { CalendarSpec } from '../../calendar/calendar-spec.js';
import { checkIsDue } from '../../calendar/frequency.js';
import type { TaskAction, TaskDefinition } from '../../tasks/definition/task-definition.js';
import { TaskDraft } from '../../tasks/definition/task-draft.js';
import { naming } from '../../support/errors.js';
import { specOf } from './cron-time.js';
import type { CronTime } from './nest-schedule.js';

/** A task whose calendar comes from `cron`, where it can also be a single date. */
export class CronDraft extends TaskDraft {
  private readonly subject: string;
  private readonly spec: CalendarSpec;
  private readonly isDisabled: boolean;

  constructor(action: TaskAction, time: CronTime & { readonly disabled?: boolean }) {
    super(action);
    this.subject = `Task "${action.defaultName}"`;
    this.spec = naming(this.subject, () => specOf(time));
    this.isDisabled = Boolean(time.disabled);
    // A draft needs a frequency. `complete` replaces it.
    this.builder.yearly();
  }

  override complete(defaultTimezone: string, calendars: CalendarPool): TaskDefinition {
    const definition = super.complete(defaultTimezone, calendars);
    return naming(this.subject, () => {
      const calendar = calendars.fromSpec(this.spec);
      // `cron` refuses a date that never comes, such as 31 February, only when the job starts.
      if ('cron' in this.spec && !this.isDisabled) checkIsDue(calendar, calendars);
      return { ...definition, calendar };
    });
  }
}
