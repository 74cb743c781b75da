import { createKeyv } from '@keyv/redis';
import { createCache } from 'cache-manager';
import { cacheManagerStore } from '../../lib/stores/cache-manager/index.js';
import { dynamodbStore } from '../../lib/stores/dynamodb/index.js';
import { memcachedStore } from '../../lib/stores/memcached/index.js';
import { mysqlStore } from '../../lib/stores/mysql/index.js';
import { postgresStore } from '../../lib/stores/postgres/index.js';
import { redisStore } from '../../lib/stores/redis/index.js';
import { dynamodbClient } from '../support/dynamodb-server.js';

/** Opens each networked store on a loopback port, by a name that a child process can be told. */
export const openStore = {
  redis: (port: number) => redisStore(`redis://127.0.0.1:${port}`),
  postgres: (port: number) => postgresStore(`postgres://postgres@127.0.0.1:${port}/postgres`),
  mysql: (port: number) => mysqlStore(`mysql://root@127.0.0.1:${port}/test`),
  memcached: (port: number) => memcachedStore(`memcached://127.0.0.1:${port}`),
  dynamodb: (port: number) => dynamodbStore(dynamodbClient(port)),
  keyvRedis: (port: number) =>
    cacheManagerStore(createCache({ stores: [createKeyv(`redis://127.0.0.1:${port}`)] })),
};

export type StoreName = keyof typeof openStore;
