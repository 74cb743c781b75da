import { setTimeout as sleep } from 'node:timers/promises';
import { LockService } from 'nestjs-scheduling';
import { taskProvider } from './schedulers/ours.js';
import { tasksOf } from './schedulers/workload.js';
import { keepCalling, liveMegabytes } from './shared/meters.js';
import { bootQueueApp, type Policy } from './shared/queue-app.js';
import { serve } from './shared/serve.js';

export type SoakProgram = typeof open;

const POLICIES: Policy[] = ['unique', 'debounce', 'no-overlap'];
const IDS_PER_BATCH = 200;
const BATCH_TIMEOUT_MS = 10_000;

async function open({ url, tasks }: { url: string; tasks: number }) {
  const done = { runs: 0, locks: 0, jobs: 0 };
  const latestTicks = new Float64Array(tasks);
  let irregularRuns = 0;

  const provider = taskProvider(tasksOf({ count: tasks, rhythm: 1 }), ({ index }, scheduledAt) => {
    done.runs++;
    if (latestTicks[index] && latestTicks[index] !== scheduledAt - 1000) irregularRuns++;
    latestTicks[index] = scheduledAt;
  });
  const { app, worker, dispatch } = await bootQueueApp(
    { url, isOurs: true },
    {
      debounceMs: 1,
      handle: async () => done.jobs++,
      providers: [provider],
      defaultJobOptions: { removeOnComplete: true },
    },
  );
  const locks = app.get(LockService);
  void worker.run();
  let ids = 0;

  async function runBatch() {
    await keepCalling({ callers: 32, limit: IDS_PER_BATCH }, async () => {
      const data = { id: `product-${++ids}`, sequence: ids };
      await locks.run(data.id, () => done.locks++);
      await Promise.all(POLICIES.map((policy) => dispatch(policy, data)));
    });
    const deadline = Date.now() + BATCH_TIMEOUT_MS;
    while (done.jobs < ids * POLICIES.length) {
      if (Date.now() > deadline) throw new Error('Jobs were dispatched and never handled.');
      await sleep(5);
    }
  }

  return {
    /** Works for a while, and then weighs the heap. */
    async work(ms: number) {
      await keepCalling({ callers: 1, ms }, runBatch);
      const mistakes = {
        'runs after a missed or doubled tick': irregularRuns,
        'tasks not running': latestTicks.filter((tick) => Date.now() - tick > 3000).length,
        'extra jobs': done.jobs - ids * POLICIES.length,
      };
      return { ...done, mistakes, megabytes: liveMegabytes() };
    },
  };
}

serve(open);
