import * as bullmq from 'bullmq';
import { startPostgres } from '../support/postgres-server.js';
import { startRedis } from '../support/redis-server.js';
import { dumpPostgres, dumpRedis, query, restoreRedis } from './dumps.js';

/** The servers that BullMQ runs on. `empty` gives a database with nothing in it but BullMQ's schema. */
export const DATABASES = {
  redis: {
    extension: 'jsonl',
    start: () => startRedis(),
    empty: async ({ url }) => ({ ...bullmq, url, connection: { url } }),
    dump: dumpRedis,
    restore: restoreRedis,
  },
  postgres: {
    extension: 'sql',
    start: () => startPostgres({ args: ['-c', 'fsync=off'] }),
    empty: createPostgresDatabase,
    dump: dumpPostgres,
    restore: query,
  },
};

let databases = 0;

async function createPostgresDatabase(server: { url: string }) {
  const name = `upgrade_${++databases}`;
  await query(server.url, `CREATE DATABASE ${name}`);
  const url = new URL(name, server.url).href;
  const classes = bullmq.withBackend(bullmq.createPostgresBackend);
  const migrator = new classes.Queue('migrate', {
    connection: { connectionString: url, migrate: true },
  });
  await migrator.waitUntilReady();
  await migrator.close();
  return { ...classes, url, connection: { connectionString: url } };
}
