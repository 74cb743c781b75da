import { tasksOf, type Workload } from './schedulers/workload.js';
import type { RedisSettings } from './shared/connect.js';
import { cpuMicros, liveMegabytes, sleepUntil, watchStalls } from './shared/meters.js';
import { serve } from './shared/serve.js';

export type ReplicaProgram = typeof open;

export interface ReplicaOptions {
  readonly library: keyof typeof SCHEDULERS;
  readonly redis?: RedisSettings;
  readonly workload: Workload;
}

export interface Run {
  readonly task: number;
  readonly scheduledAt: number;
  readonly startedAt: number;
}

const SCHEDULERS = {
  ours: () => import('./schedulers/ours.js'),
  croner: () => import('./schedulers/croner.js'),
  'node-cron': () => import('./schedulers/node-cron.js'),
  bullmq: () => import('./schedulers/bullmq.js'),
  'nest-schedule': () => import('./schedulers/nest-schedule.js'),
};

async function open({ library, redis, workload }: ReplicaOptions) {
  const schedule = await (await SCHEDULERS[library]()).open(redis);
  const tasks = tasksOf(workload);
  let runs: Run[] | undefined;
  let stop: () => unknown;

  return {
    async start() {
      const startedAt = performance.now();
      stop = await schedule(tasks, (task, scheduledAt) => {
        runs?.push({ task: task.index, scheduledAt, startedAt: Date.now() });
      });
      return { bootMs: performance.now() - startedAt };
    },

    /** Records runs from now on, and meters the process from `from` to `to`. */
    async watch(from: number, to: number, watchesStalls: boolean) {
      runs = [];
      await sleepUntil(from);
      // A busy process wakes late, and is still metered for the whole length of time.
      const end = Date.now() + (to - from);
      const [cpuBefore, firstRun] = [cpuMicros(), runs.length];
      const longestStall = watchesStalls ? await watchStalls() : undefined;
      await sleepUntil(end);
      const metered = { cpuMicros: cpuMicros() - cpuBefore, firstRun, endRun: runs.length };
      return { ...metered, stallMs: (await longestStall?.()) ?? NaN };
    },

    runs: () => runs!,

    liveMegabytes,

    async stop() {
      await stop();
      runs = undefined;
    },
  };
}

serve(open);
