import { Cron, ScheduleModule } from '@nestjs/schedule';
import { bootApp } from '../shared/app.js';
import { classWithMethods } from './methods.js';
import type { OpenScheduler } from './scheduler.js';
import { latestOccurrence } from './workload.js';

/** By default it skips a run that is 250 ms late. */
const TOLERATED_LATENESS_MS = 60_000;

export const open: OpenScheduler = async () => async (tasks, work) => {
  const Tasks = classWithMethods(
    tasks,
    (task) => work(task, latestOccurrence(task)),
    ({ name, cron, timezone }) =>
      Cron(cron, { name, timeZone: timezone, threshold: TOLERATED_LATENESS_MS }),
  );
  const app = await bootApp({ imports: [ScheduleModule.forRoot()], providers: [Tasks] });
  return () => app.close();
};
