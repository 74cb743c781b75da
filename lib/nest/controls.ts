import type { FactoryProvider } from '@nestjs/common';
import { ScheduleRegistry } from '../tasks/registry/schedule-registry.js';
import { Crontab, type ResultListener } from '../tasks/dispatch/crontab.js';
import type { Scheduler } from '../tasks/scheduler.js';
import { StoredSchedules } from '../tasks/stored/stored-schedules.js';
import type { StoreChoice } from './store-choice.js';
import { CONTROLS, SCHEDULER, STORE_CHOICE } from './tokens.js';

/** What the CLI does to an app. It comes from the app's build, which may not be the CLI's. */
export interface Controls {
  readonly scheduler: Scheduler;
  readonly registry: ScheduleRegistry;
  readonly schedules: StoredSchedules;
  readonly storeChoice: StoreChoice;
  runCrontab(launchedAt: number, onResult: ResultListener): Promise<void>;
}

export const controlsProvider: FactoryProvider<Controls> = {
  provide: CONTROLS,
  inject: [SCHEDULER, ScheduleRegistry, StoredSchedules, STORE_CHOICE],
  useFactory: (
    scheduler: Scheduler,
    registry: ScheduleRegistry,
    schedules: StoredSchedules,
    storeChoice: StoreChoice,
  ) => ({
    scheduler,
    registry,
    schedules,
    storeChoice,
    runCrontab: (launchedAt, onResult) => new Crontab(scheduler, launchedAt, onResult).run(),
  }),
};
