import { ScheduleRegistry, SchedulingModule } from 'nestjs-scheduling';
import { redisStore } from 'nestjs-scheduling/redis';
import { taskProvider } from './schedulers/ours.js';
import { tasksOf } from './schedulers/workload.js';
import { bootApp } from './shared/app.js';
import { keepCalling, watchStalls } from './shared/meters.js';
import { serve } from './shared/serve.js';

export type RegistryProgram = typeof open;

async function open({ url, count }: { url: string; count: number }) {
  const tasks = tasksOf({ count, rhythm: 'hours away' });
  const app = await bootApp({
    imports: [SchedulingModule.forRoot({ store: redisStore(url) })],
    providers: [taskProvider(tasks, () => {})],
  });
  const registry = app.get(ScheduleRegistry);

  return {
    runEach: () =>
      keepCalling({ callers: 256, limit: count }, (_, index) => registry.run(tasks[index]!.name)),

    async list() {
      const longestStall = await watchStalls();
      const startedAt = performance.now();
      const rows = await registry.list();
      const ms = performance.now() - startedAt;
      const stallMs = await longestStall();
      return { ms, stallMs, rowsWithRun: rows.filter(({ lastRun }) => lastRun).length };
    },
  };
}

serve(open);
