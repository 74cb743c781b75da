import type { SchedulingStore } from 'nestjs-scheduling';

export type StoreName = keyof typeof STORES;

/** Each takes a URL or a directory, and loads no other store's client. */
export const STORES = {
  memory: async () => (await import('nestjs-scheduling')).memoryStore(),
  file: async (directory) => (await import('nestjs-scheduling')).fileStore(directory),
  redis: async (url) => (await import('nestjs-scheduling/redis')).redisStore(url),
  postgres: async (url) => (await import('nestjs-scheduling/postgres')).postgresStore(url),
  mysql: async (url) => (await import('nestjs-scheduling/mysql')).mysqlStore(url),
  memcached: async (url) => (await import('nestjs-scheduling/memcached')).memcachedStore(url),

  async dynamodb(url) {
    const { dynamodbStore } = await import('nestjs-scheduling/dynamodb');
    const { dynamodbClient } = await import('../../../test/support/dynamodb-server.js');
    return dynamodbStore(dynamodbClient(Number(new URL(url).port)));
  },

  async 'cache-manager'(url) {
    const { cacheManagerStore } = await import('nestjs-scheduling/cache-manager');
    const { createKeyv } = await import('@keyv/redis');
    const { createCache } = await import('cache-manager');
    return cacheManagerStore(createCache({ stores: [createKeyv(url)] }));
  },
} satisfies Record<string, (url: string) => Promise<SchedulingStore>>;
