import { randomUUID } from 'node:crypto';
import type { Redis } from 'ioredis';
import { type RunCoordinator, schedule, setRunCoordinator } from 'node-cron';
import { bareLocks, connect } from '../shared/connect.js';
import type { OpenScheduler } from './scheduler.js';

/**
 * Stands in for @node-cron/redis-coordinator, with the same two steps: SET NX PX on the
 * occurrence, and a release that checks the owner once the run is over.
 */
function redisCoordinator(client: Redis): RunCoordinator {
  const { take, free } = bareLocks(client);
  const owner = randomUUID();
  return {
    shouldRun: async (key, leaseMs) => (await take(key, owner, leaseMs)) !== null,
    onComplete: async (key) => void (await free(key, owner)),
  };
}

export const open: OpenScheduler = async (redis) => {
  setRunCoordinator(redisCoordinator(await connect(redis!)));
  return async (tasks, work) => {
    const jobs = tasks.map((task) =>
      schedule(task.cron, ({ date }) => work(task, date.getTime()), {
        name: task.name,
        distributed: true,
        suppressMissedWarning: true,
      }),
    );
    return () => Promise.all(jobs.map((job) => job.destroy()));
  };
};
