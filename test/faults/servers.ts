import { createPostgresBackend, withBackend } from 'bullmq';
import { startPostgres } from '../support/postgres-server.js';
import { startRedis } from '../support/redis-server.js';

export interface Server {
  url: string;
  kill(): Promise<void>;
  restart(): Promise<void>;
  stop(): Promise<void>;
}

const redis = {
  store: 'redis',
  keepsData: true,
  /** What every round trip of a replica takes on top of the loopback's. */
  distanceMs: 0,
  /** Whether the replicas have a `concurrency`. */
  isCapped: false,
  start: () => startRedis({ persistent: true }),
} as const;

/** The servers that the suite can run on. A restart is a crash, never a clean stop. */
export const SERVERS = {
  redis,
  postgres: { ...redis, store: 'postgres', start: startPostgresWithQueues },
  'distant-redis': { ...redis, distanceMs: 50 },
  'capped-redis': { ...redis, isCapped: true },
  'forgetful-redis': { ...redis, keepsData: false, start: () => startRedis() },
} as const;

export type ServerName = keyof typeof SERVERS;

async function startPostgresWithQueues() {
  const server = await startPostgres({ args: ['-c', 'max_connections=300'] });
  const { Queue } = withBackend(createPostgresBackend);
  const migrator = new Queue('migrate', {
    connection: { connectionString: server.url, migrate: true },
  });
  await migrator.waitUntilReady();
  await migrator.close();
  return server;
}
