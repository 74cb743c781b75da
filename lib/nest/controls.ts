import type { FactoryProvider } from '@nestjs/common';
import type { OutboxTable } from '../outbox/table.js';
import { JobLines } from '../steering/job-lines.js';
import type { SteeredQueues } from '../steering/queues.js';
import { ScheduleRegistry } from '../tasks/registry/schedule-registry.js';
import { Crontab, type ResultListener } from '../tasks/dispatch/crontab.js';
import type { Scheduler } from '../tasks/scheduler.js';
import { StoredSchedules } from '../tasks/stored/stored-schedules.js';
import type { StoreChoice } from './store-choice.js';
import { CONTROLS, OUTBOX_TABLE, SCHEDULER, STEERED_QUEUES, STORE_CHOICE } from './tokens.js';

/** What the CLI does to an app. It comes from the app's build, which may not be the CLI's. */
export interface Controls {
  readonly scheduler: Scheduler;
  readonly registry: ScheduleRegistry;
  readonly schedules: StoredSchedules;
  readonly storeChoice: StoreChoice;
  readonly outbox: OutboxTable | undefined;
  readonly queues: SteeredQueues;
  readonly jobLines: JobLines;
  runCrontab(launchedAt: number, onResult: ResultListener): Promise<void>;
}

export const controlsProvider: FactoryProvider<Controls> = {
  provide: CONTROLS,
  inject: [
    SCHEDULER,
    ScheduleRegistry,
    StoredSchedules,
    STORE_CHOICE,
    OUTBOX_TABLE,
    STEERED_QUEUES,
  ],
  useFactory: (
    scheduler: Scheduler,
    registry: ScheduleRegistry,
    schedules: StoredSchedules,
    storeChoice: StoreChoice,
    outbox: OutboxTable | undefined,
    queues: SteeredQueues,
  ) => ({
    scheduler,
    registry,
    schedules,
    storeChoice,
    outbox,
    queues,
    jobLines: new JobLines(queues),
    runCrontab: (launchedAt, onResult) => new Crontab(scheduler, launchedAt, onResult).run(),
  }),
};
