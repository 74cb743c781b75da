import {
  createPostgresBackend,
  DEFAULT_SCHEMA,
  type QueueOptions,
  runMigrations,
  setDefaultBackendFactory,
} from 'bullmq';
import type { EmbeddedPool } from './embedded-pool.js';

/** Puts BullMQ on the Postgres inside this process, so that the sample needs no server. */
export async function embeddedQueues(pool: EmbeddedPool): Promise<QueueOptions> {
  await runMigrations(pool);
  await pool.query(`SET search_path TO ${DEFAULT_SCHEMA}`);
  setDefaultBackendFactory(createPostgresBackend);
  return { connection: pool as QueueOptions['connection'] };
}
