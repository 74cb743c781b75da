import { Cluster } from 'ioredis';
import { fileStore } from '../../lib/index.js';
import { mysqlStore } from '../../lib/stores/mysql/index.js';
import { postgresStore } from '../../lib/stores/postgres/index.js';
import { redisStore } from '../../lib/stores/redis/index.js';

/** Opens each store that has an index, by a name that a child process can be told. */
export const OPEN = {
  redis: redisStore,
  cluster: (url) => redisStore(new Cluster([url], { lazyConnect: true })),
  postgres: postgresStore,
  mysql: mysqlStore,
  file: fileStore,
};
