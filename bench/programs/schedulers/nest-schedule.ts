import { Cron, ScheduleModule } from '@nestjs/schedule';
import { bootApp } from '../shared/app.js';
import type { OpenScheduler } from './scheduler.js';
import { latestOccurrence } from './workload.js';

/** By default it skips a run that is 250 ms late. */
const TOLERATED_LATENESS_MS = 60_000;

export const open: OpenScheduler = async () => async (tasks, work) => {
  class Tasks {}
  for (const task of tasks) {
    const { name, cron, timezone: timeZone } = task;
    const method = { value: () => work(task, latestOccurrence(task)) };
    Object.defineProperty(Tasks.prototype, name, method);
    Cron(cron, { name, timeZone, threshold: TOLERATED_LATENESS_MS })(Tasks.prototype, name, method);
  }
  const app = await bootApp({ imports: [ScheduleModule.forRoot()], providers: [Tasks] });
  return () => app.close();
};
