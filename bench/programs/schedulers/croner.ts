import { Cron } from 'croner';
import { Mutex } from 'redis-semaphore';
import { bootApp } from '../shared/app.js';
import { connect } from '../shared/connect.js';
import type { OpenScheduler, Work } from './scheduler.js';
import { latestOccurrence, type TaskSpec } from './workload.js';

/** A refused attempt sleeps for `retryInterval` even when it was the last. */
const ONE_ATTEMPT = { lockTimeout: 30_000, acquireAttemptsLimit: 1, retryInterval: 0 };

export const open: OpenScheduler = async (redis) => {
  const client = redis && (await connect(redis));

  async function runLocked(task: TaskSpec, work: Work) {
    const scheduledAt = latestOccurrence(task);
    const mutex = new Mutex(client!, task.name, ONE_ATTEMPT);
    if (!(await mutex.tryAcquire())) return;
    try {
      work(task, scheduledAt);
    } finally {
      await mutex.release();
    }
  }

  return async (tasks, work) => {
    // An app boots here too, so that boot times compare like with like.
    const app = await bootApp({});
    const jobs = tasks.map(
      (task) =>
        new Cron(task.cron, { timezone: task.timezone }, () =>
          client ? runLocked(task, work) : work(task, latestOccurrence(task)),
        ),
    );
    return () => {
      for (const job of jobs) job.stop();
      return app.close();
    };
  };
};
