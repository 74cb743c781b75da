import { DefineSchedule, type Schedule, SchedulingModule } from 'nestjs-scheduling';
import { redisStore } from 'nestjs-scheduling/redis';
import { bootApp } from '../shared/app.js';
import type { OpenScheduler } from './scheduler.js';

export const open: OpenScheduler = async (redis) => async (tasks, work) => {
  class Tasks {
    @DefineSchedule()
    define(schedule: Schedule) {
      for (const task of tasks) {
        const builder = schedule
          .call(task.name, ({ scheduledAt }) => work(task, scheduledAt.getTime()))
          .cron(task.cron);
        if (task.timezone) builder.timezone(task.timezone);
      }
    }
  }

  const scheduling = SchedulingModule.forRoot({ store: redis && redisStore(redis.url) });
  const app = await bootApp({ imports: [scheduling], providers: [Tasks] });
  return () => app.close();
};
