import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { describe, test, type TestContext } from 'node:test';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import KeyvRedis from '@keyv/redis';
import KeyvValkey from '@keyv/valkey';
import { createCache } from 'cache-manager';
import { Redis } from 'ioredis';
import { Keyv } from 'keyv';
import mysql from 'mysql2';
import mysqlWithPromises from 'mysql2/promise';
import {
  LockService,
  ScheduleRegistry,
  SchedulingModule,
  type SchedulingStore,
} from 'nestjs-scheduling';
import { cacheManagerStore } from 'nestjs-scheduling/cache-manager';
import { dynamodbStore } from 'nestjs-scheduling/dynamodb';
import { memcachedStore } from 'nestjs-scheduling/memcached';
import { mysqlStore } from 'nestjs-scheduling/mysql';
import { postgresStore } from 'nestjs-scheduling/postgres';
import { redisStore } from 'nestjs-scheduling/redis';
import pg from 'pg';
import { Pulse } from './app.module.js';
import { boot, nextSuccess, servers } from './support.js';

const MINUTE = 60_000;
const { redis, postgres, memcached, dynamodb } = servers;

const overCache = (adapter: object) =>
  cacheManagerStore(createCache({ stores: [new Keyv({ store: adapter })] }));

// The types of the oldest mysql2/promise lack its PoolCluster.
function overPrimary(driver: object) {
  const cluster = (driver as typeof mysql).createPoolCluster();
  const options: mysql.PoolOptions = { uri: servers.mysql.url };
  cluster.add('primary', options);
  assert.throws(() => mysqlStore(cluster), /whole PoolCluster/);
  return mysqlStore(cluster.of('primary'));
}

// The clients that are lent here stay open until the test runner ends the process.
const STORES: Record<string, () => SchedulingStore> = {
  'Redis by URL': () => redisStore(redis.url),
  'a client of ioredis': () => redisStore(new Redis(redis.url)),
  'Postgres by URL': () => postgresStore(postgres.url),
  'a pool of pg': () => postgresStore(new pg.Pool({ connectionString: postgres.url })),
  'MySQL by URL': () => mysqlStore(servers.mysql.url),
  'a pool of mysql2': () => mysqlStore(mysql.createPool({ uri: servers.mysql.url })),
  'a pool of mysql2/promise': () =>
    mysqlStore(mysqlWithPromises.createPool({ uri: servers.mysql.url })),
  'one server of a mysql2 PoolCluster': () => overPrimary(mysql),
  'one server of a mysql2/promise PoolCluster': () => overPrimary(mysqlWithPromises),
  Memcached: () => memcachedStore(memcached.url),
  DynamoDB: () =>
    dynamodbStore(
      new DynamoDBClient({
        endpoint: `http://127.0.0.1:${dynamodb.port}`,
        region: 'us-east-1',
        credentials: { accessKeyId: 'test', secretAccessKey: 'test' },
      }),
    ),
  'cache-manager over @keyv/redis': () => overCache(new KeyvRedis(redis.url)),
  'cache-manager over @keyv/valkey': () => overCache(new KeyvValkey(redis.url)),
};

describe('stores', { concurrency: true }, () => {
  for (const [name, open] of Object.entries(STORES)) {
    test(`${name} swaps, closes and opens again`, () => swapsText(open()));
    test(`${name} is shared by two replicas`, (t) => isShared(t, open));
  }
});

async function swapsText(store: SchedulingStore) {
  const [key, absent] = [randomUUID(), randomUUID()];
  const text = `'Zoë' "🫖"\r\n`.repeat(5000);

  assert.equal((await store.swap(key, undefined, text, MINUTE)).swapped, true);
  assert.equal((await store.swap(key, 'stale', 'lost', MINUTE)).current, text);
  assert.equal((await store.swap(key, text, 'next', MINUTE)).swapped, true);
  await store.close?.();
  const { values, now } = await store.read([absent, key]);
  await store.close?.();

  assert.deepEqual(values, [undefined, 'next']);
  assert.ok(Math.abs(now - Date.now()) < MINUTE, `The store's clock reads ${now}.`);
}

async function isShared(t: TestContext, open: () => SchedulingStore) {
  const namespace = randomUUID();
  const start = () =>
    boot(t, {
      imports: [SchedulingModule.forRoot({ store: open(), namespace })],
      providers: [Pulse],
    });
  const [one, other] = await Promise.all([start(), start()]);

  await nextSuccess(one, other);
  await one.get(ScheduleRegistry).pause('Pulse.beat');
  const seen = await other.get(ScheduleRegistry).get('Pulse.beat');
  const whileHeld = await one
    .get(LockService)
    .run('ledger', () => other.get(LockService).acquire('ledger'));
  const afterwards = await other.get(LockService).run('ledger', () => 'taken', { wait: '30s' });

  assert.equal(seen.paused, true);
  assert.notEqual(seen.lastRun, null);
  assert.deepEqual([whileHeld, afterwards], [undefined, 'taken']);
}
