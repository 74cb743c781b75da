import type { CalendarPool } from '../../calendar/calendar-pool.js';
import type { TaskAction, TaskDefinition } from '../../scheduler/definition/task-definition.js';
import { TaskDraft } from '../../scheduler/definition/task-draft.js';
import { naming } from '../../support/errors.js';
import { checkValue } from '../../support/options.js';
import { expressionOf, zoneOf } from './cron-time.js';
import type { CronTime } from './nest-schedule.js';

/** A task whose calendar comes from `cron`, where it can also be a single date. */
export class CronDraft extends TaskDraft {
  private readonly instant: number | undefined;

  constructor(action: TaskAction, time: CronTime) {
    super(action);
    const { source } = time;
    naming(`Task "${action.defaultName}"`, () => {
      const isValid = typeof source === 'string' || Number.isFinite(source?.valueOf());
      checkValue(isValid, 'The time of its @Cron', 'an expression or a valid date', source);
      const expression = typeof source === 'string' ? expressionOf(source) : '@yearly';
      this.builder.cron(expression).timezone(zoneOf(time));
    });
    this.instant = typeof source === 'string' ? undefined : source.valueOf();
  }

  override complete(defaultTimezone: string, calendars: CalendarPool): TaskDefinition {
    const definition = super.complete(defaultTimezone, calendars);
    if (this.instant === undefined) return definition;
    const { timezone } = definition.calendar;
    return { ...definition, calendar: calendars.fromSpec({ at: this.instant, timezone }) };
  }
}
