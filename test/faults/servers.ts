import { createPostgresBackend, withBackend } from 'bullmq';
import { startPostgres } from '../support/postgres-server.js';
import { startRedis } from '../support/redis-server.js';

export interface Server {
  url: string;
  kill(): Promise<void>;
  restart(): Promise<void>;
  stop(): Promise<void>;
}

/** The servers that the suite can run on. A restart is a crash, never a clean stop. */
export const SERVERS = {
  redis: { store: 'redis', keepsData: true, start: () => startRedis({ persistent: true }) },
  postgres: { store: 'postgres', keepsData: true, start: startPostgresWithQueues },
  'forgetful-redis': { store: 'redis', keepsData: false, start: () => startRedis() },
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
