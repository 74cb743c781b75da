import { Redis, type RedisOptions } from 'ioredis';
import { readUrl, refuseTarget, type Usage } from '../shared/url.js';
import type { SchedulingStore } from '../store.js';
import { ioredisServer, isIoredisClient, OVERRIDES, serverBehind } from './ioredis-server.js';
import { type RedisServer, ScriptStore } from './script-store.js';

/** An ioredis `Redis` or `Cluster`, from any copy of ioredis 5 or 6. */
export interface RedisClient {
  readonly isCluster: boolean;
  duplicate(): unknown;
}

/** The options of ioredis. As in BullMQ, a `url` among them wins over the rest. */
export type RedisStoreOptions = RedisOptions & { url?: string | undefined };

const USAGE: Usage = {
  factory: 'redisStore',
  takes: 'a URL such as redis://localhost:6379, ioredis options or an ioredis client',
  protocols: ['redis', 'rediss'],
};

/**
 * Keeps everything in Redis or Valkey: one server, Sentinel or Cluster. Given a client, it opens a
 * connection of its own with the same settings, and leaves the client alone.
 */
export function redisStore(
  target: string | RedisStoreOptions | RedisClient | undefined,
): SchedulingStore {
  return new ScriptStore('redis', serverAt(target));
}

function serverAt(target: unknown): RedisServer {
  if (isIoredisClient(target)) return serverBehind(target);
  if (typeof target !== 'object' || target === null) return serverAtUrl(target, {});
  if (Array.isArray(target)) {
    refuseTarget(USAGE, 'it was given an array. For a Cluster, pass new Cluster(nodes)');
  }
  if ('duplicate' in target || 'then' in target) {
    refuseTarget(USAGE, 'it was given a promise or the client of another library');
  }
  const { url, ...options } = target as RedisStoreOptions;
  // With nothing else to go by, an unset variable must not fall back to localhost.
  const hasAddress = Boolean(options.host ?? options.port ?? options.path ?? options.sentinels);
  if (url || ('url' in target && !hasAddress)) return serverAtUrl(url, options);
  return ioredisServer(() => new Redis({ ...options, ...OVERRIDES }), options.keyPrefix);
}

function serverAtUrl(text: unknown, options: RedisOptions): RedisServer {
  const url = readUrl(USAGE, text);
  if (url.hostname === '') refuseTarget(USAGE, 'the URL has no host');
  if (!/^\/?\d*$/.test(url.pathname)) {
    refuseTarget(USAGE, 'the path of the URL is not a database number');
  }
  const keyPrefix = url.searchParams.get('keyPrefix') ?? options.keyPrefix;
  return ioredisServer(() => new Redis(url.href, { ...options, ...OVERRIDES }), keyPrefix);
}
