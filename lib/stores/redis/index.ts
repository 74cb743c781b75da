import { Redis } from 'ioredis';
import type { SchedulingStore } from '../store.js';
import { storeOn } from './server-store.js';
import { type RedisStoreOptions, serverAt } from './target.js';

export type { RedisStoreOptions };

/** An ioredis `Redis` or `Cluster`, from any copy of ioredis 5 or 6. */
export interface RedisClient {
  readonly isCluster: boolean;
  duplicate(): unknown;
}

/**
 * Keeps everything in Redis or Valkey: one server, Sentinel or Cluster. Given a client, it opens a
 * connection of its own with the same settings, and leaves the client alone.
 */
export function redisStore(
  target: string | RedisStoreOptions | RedisClient | undefined,
): SchedulingStore {
  return storeOn(serverAt(Redis, target));
}
