import type { ClusterNode, ClusterOptions } from 'ioredis';
import type { Recipe, RedisRecipe } from './recipe.js';
import { serverBehind } from './redis/ioredis-server.js';
import { type NodeRedis, nodeRedisServer } from './redis/node-redis-server.js';
import type { RedisServer } from './redis/script-runner.js';
import { ScriptStore } from './redis/script-store.js';
import type { SchedulingStore } from './store.js';

/** Loads only the driver that the recipe names. As ever, the store connects on first use. */
export async function openRecipe(recipe: Recipe): Promise<SchedulingStore> {
  switch (recipe.driver) {
    case 'ioredis':
    case '@redis/client':
      return new ScriptStore('redis', await openServer(recipe), recipe.keyPrefix);
    case 'pg': {
      const { ownPoolStore } = await import('./postgres/pool-store.js');
      return ownPoolStore((await import('pg')).default.Pool, recipe.options, recipe.table);
    }
    case 'mysql2/promise':
      return (await import('./mysql/pool-store.js')).ownPoolStore(recipe.options, recipe.table);
    case 'memcache-client':
      return (await import('./memcached/index.js')).memcachedStore(recipe.url);
    case 'node:fs':
      return (await import('./file/index.js')).fileStore(recipe.directory);
  }
}

export async function openServer(recipe: Recipe): Promise<RedisServer> {
  if (recipe.driver === 'ioredis') return ioredisFrom(recipe.redis);
  const { createClient } = await import('@redis/client');
  return nodeRedisServer(
    createClient((recipe as { options: object }).options) as unknown as NodeRedis,
  );
}

async function ioredisFrom({ url, nodes, options }: RedisRecipe): Promise<RedisServer> {
  const { Cluster, Redis } = await import('ioredis');
  const lazy = { ...options, lazyConnect: true };
  if (!nodes) return serverBehind(url === undefined ? new Redis(lazy) : new Redis(url, lazy));
  // Node then looks the name up as it connects, which TLS needs on some hosted clusters.
  const dnsLookup: ClusterOptions['dnsLookup'] = (host, done) => done(null, host);
  return serverBehind(new Cluster(nodes as ClusterNode[], { ...lazy, dnsLookup }));
}
