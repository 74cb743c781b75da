import type { Type } from '@nestjs/common';
import { DefineSchedule, type Schedule, SchedulingModule } from 'nestjs-scheduling';
import { redisStore } from 'nestjs-scheduling/redis';
import { bootApp } from '../shared/app.js';
import type { OpenScheduler, Work } from './scheduler.js';
import type { TaskSpec } from './workload.js';

export const open: OpenScheduler = async (redis) => async (tasks, work) => {
  const scheduling = SchedulingModule.forRoot({ store: redis && redisStore(redis.url) });
  const app = await bootApp({ imports: [scheduling], providers: [taskProvider(tasks, work)] });
  return () => app.close();
};

export function taskProvider(tasks: TaskSpec[], work: Work): Type {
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
  return Tasks;
}
