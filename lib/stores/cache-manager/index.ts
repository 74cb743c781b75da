import { types } from 'node:util';
import { SchedulingError } from '../../support/errors.js';
import { memoryStore } from '../memory.js';
import { isIoredisClient, serverBehind } from '../redis/ioredis-server.js';
import { storeOn } from '../redis/server-store.js';
import { refuseTarget, type Usage } from '../shared/url.js';
import type { SchedulingStore } from '../store.js';
import { isKeyvRedis, type KeyvRedis, keyvRedisServer } from './keyv-redis.js';

/** The cache of cache-manager, which Nest injects as `CACHE_MANAGER`. */
export interface CacheManagerCache {
  readonly stores: readonly unknown[];
}

/** A Keyv, or a Cacheable with its two layers. */
interface Layer {
  readonly store?: object;
  readonly primary?: Layer;
  readonly secondary?: Layer;
}

const USAGE: Usage = {
  factory: 'cacheManagerStore',
  takes: 'the cache that Nest injects as CACHE_MANAGER',
};
const NAME = 'cache-manager';
/** Even with no namespace, the `clear()` of @keyv/redis spares keys that hold its separator. */
const PREFIX = 'nestjs-scheduling';
const SEPARATOR = '::';

const memoryStores = new WeakMap<object, SchedulingStore>();

/**
 * Keeps everything in the Redis or Valkey behind a cache, outside the cache's own keys. A cache that
 * is all in memory gives a memory store. Any other is refused, since it has no atomic swap.
 */
export function cacheManagerStore(cache: CacheManagerCache): SchedulingStore {
  if (!Array.isArray(cache?.stores)) {
    refuseTarget(
      USAGE,
      'what it was given has no "stores". A cache has them from cache-manager 6.4 on',
    );
  }
  const adapters = (cache.stores as Layer[]).flatMap(adaptersOf);

  for (const adapter of adapters) {
    if (isKeyvRedis(adapter)) return overKeyvRedis(adapter);
    const { redis } = adapter as { redis?: unknown };
    if (isIoredisClient(redis)) {
      return storeOn(serverBehind(redis), NAME, PREFIX + SEPARATOR);
    }
  }

  const unknown = adapters.find((adapter) => !isInMemory(adapter));
  if (unknown !== undefined) {
    throw new SchedulingError(
      'STORE_UNSUPPORTED',
      `cacheManagerStore() cannot lock on ${unknown.constructor.name}, which has no atomic swap: ` +
        `several replicas would win the same lock. Put the cache on @keyv/redis or @keyv/valkey, ` +
        `or use redisStore, postgresStore, mysqlStore, memcachedStore, dynamodbStore or fileStore.`,
    );
  }
  if (!memoryStores.has(cache)) memoryStores.set(cache, memoryStore());
  return memoryStores.get(cache)!;
}

function adaptersOf(layer: Layer): object[] {
  if (layer.primary === undefined) return [layer.store ?? layer];
  return [layer.primary, layer.secondary].flatMap((inner) => (inner ? adaptersOf(inner) : []));
}

function isInMemory(adapter: object): boolean {
  return types.isMap(adapter) || adapter.constructor.name === 'KeyvCacheableMemory';
}

function overKeyvRedis(adapter: KeyvRedis): SchedulingStore {
  const { namespace, noNamespaceAffectsAll, keyPrefixSeparator } = adapter;
  const prefix = PREFIX + keyPrefixSeparator;
  if (namespace ? prefix.startsWith(namespace + keyPrefixSeparator) : noNamespaceAffectsAll) {
    throw new SchedulingError(
      'STORE_UNSUPPORTED',
      `cacheManagerStore() cannot use this cache, because its clear() would delete every lock and ` +
        `pause. Give the cache a namespace other than "${PREFIX}".`,
    );
  }
  return storeOn(keyvRedisServer(adapter), NAME, prefix);
}
