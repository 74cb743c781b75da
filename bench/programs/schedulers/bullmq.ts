import { Queue, Worker } from 'bullmq';
import { keepCalling } from '../shared/meters.js';
import type { OpenScheduler } from './scheduler.js';

const CONCURRENCY = 200;

export const open: OpenScheduler = async (redis) => async (tasks, work) => {
  const connection = { url: redis!.url, enableAutoPipelining: redis!.isPipelined };
  const queue = new Queue('tasks', { connection });
  await keepCalling({ callers: CONCURRENCY, limit: tasks.length }, (_, index) =>
    // `every` spares it the cron parser, and the start date keeps it on the whole second.
    queue.upsertJobScheduler(
      tasks[index]!.name,
      { every: 1000, startDate: Math.ceil(Date.now() / 1000) * 1000 },
      { data: index, opts: { removeOnComplete: true } },
    ),
  );
  // A scheduler's job has the id repeat:<scheduler>:<instant>.
  const worker = new Worker<number>(
    'tasks',
    async ({ id, data }) => work(tasks[data]!, Number(id!.slice(id!.lastIndexOf(':') + 1))),
    { connection, concurrency: CONCURRENCY },
  );
  await worker.waitUntilReady();
  return () => Promise.all([worker.close(), queue.close()]);
};
