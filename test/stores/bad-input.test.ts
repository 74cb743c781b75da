import { inspect } from 'node:util';
import pg from 'pg';
import { describe, expect, it } from 'vitest';
import { cacheManagerStore } from '../../lib/stores/cache-manager/index.js';
import { dynamodbStore } from '../../lib/stores/dynamodb/index.js';
import { fileStore } from '../../lib/stores/file/index.js';
import { memcachedStore } from '../../lib/stores/memcached/index.js';
import { mysqlStore } from '../../lib/stores/mysql/index.js';
import { postgresStore } from '../../lib/stores/postgres/index.js';
import { redisStore } from '../../lib/stores/redis/index.js';

// No store connects when it is created, so none of these addresses is ever used.
const MISTAKES: [RegExp, () => unknown][] = [
  [/redisStore.*given undefined.*environment variable/, () => redisStore(undefined)],
  [/given undefined/, () => redisStore({ url: undefined })],
  [/given empty text/, () => redisStore(' ')],
  [/does not start with redis:\/\//, () => redisStore('http://:hunter2@127.0.0.1')],
  [/malformed.*percent-encode/, () => redisStore('redis://:hunter2/#@127.0.0.1')],
  [/malformed/, () => redisStore('redis://:hunter2%@127.0.0.1')],
  [/no host/, () => redisStore('redis://')],
  [/not a database number/, () => redisStore('redis://:hunter2@127.0.0.1/cache')],
  [/new Cluster/, () => redisStore([{ password: 'hunter2' }] as never)],
  [/another library/, () => redisStore({ duplicate() {}, password: 'hunter2' } as never)],
  [/postgresStore.*given undefined/, () => postgresStore(undefined)],
  [/not a Client/, () => postgresStore(new pg.Client({ password: 'hunter2' }) as never)],
  [/table.*a name such as/, () => postgresStore('postgres://127.0.0.1', { table: 'a"; --' })],
  [/Did you mean "table"/, () => mysqlStore('mysql://127.0.0.1/a', { tabel: 'a' } as never)],
  [/names no database/, () => mysqlStore('mysql://root:hunter2@127.0.0.1')],
  [/one server/, () => memcachedStore('memcached://127.0.0.1,127.0.0.2')],
  [/credentials/, () => memcachedStore('memcached://me:hunter2@127.0.0.1')],
  [/DynamoDBClient/, () => dynamodbStore({ credentials: 'hunter2' } as never)],
  [/CACHE_MANAGER/, () => cacheManagerStore(undefined as never)],
  [/cache-manager 6\.4/, () => cacheManagerStore({ get() {}, set() {} } as never)],
  [/directory of fileStore/, () => fileStore('')],
];

describe('a store factory', () => {
  it.each(MISTAKES)('refuses with %s, and shows no password', (message, create) => {
    expect(create).toThrow(message);
    expect(create).toThrow(
      expect.toSatisfy(
        (error) => error.code === 'INVALID_OPTION' && !inspect(error).includes('hunter2'),
      ),
    );
  });
});
