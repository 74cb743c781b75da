import {
  type ConnectionOptions,
  createPostgresBackend,
  Queue,
  setDefaultBackendFactory,
  Worker,
} from 'bullmq';
import { CONCURRENCY, type OpenKeeper } from './keeper.js';

export const open: OpenKeeper = async ({ store, url, isPipelined }) => {
  if (store === 'postgres') setDefaultBackendFactory(createPostgresBackend);
  const connection = (
    store === 'redis'
      ? { url, enableAutoPipelining: isPipelined }
      : { connectionString: url, migrate: true }
  ) as ConnectionOptions;
  const queue = new Queue('digest', { connection });
  await queue.waitUntilReady();
  return {
    set: (id, { cron: pattern, timezone: tz, data }) =>
      queue.upsertJobScheduler(id, { pattern, tz }, { data, opts: { removeOnComplete: true } }),
    work: async (run) =>
      new Worker('digest', async ({ data }) => run(data), { connection, concurrency: CONCURRENCY }),
  };
};
