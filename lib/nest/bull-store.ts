import type { Pool, PoolConfig } from 'pg';
import { lentPoolStore, ownPoolStore } from '../stores/postgres/pool-store.js';
import { isIoredisClient, serverBehind } from '../stores/redis/ioredis-server.js';
import { isNodeRedisClient, nodeRedisServer } from '../stores/redis/node-redis-server.js';
import { storeOn } from '../stores/redis/server-store.js';
import type { RedisServer } from '../stores/redis/script-runner.js';
import { serverAt } from '../stores/redis/target.js';
import { readTable } from '../stores/sql/dialect.js';
import type { SchedulingStore } from '../stores/store.js';
import { ignore } from '../support/contain.js';
import { naming, SchedulingError } from '../support/errors.js';
import {
  type ConnectionOptions,
  ioredisAddress,
  nodeRedisAddress,
  postgresAddress,
  redisAddress,
} from './bull-address.js';
import {
  type BullClient,
  type BullConfig,
  type BullDefaults,
  readBullDefaults,
  unwrapClient,
} from './compat/bull-connections.js';
import { DEFAULT_PREFIX } from './compat/bullmq.js';
import { loadPool, loadRedis } from './optional-peers.js';

/** A database that BullMQ uses. */
export interface BullDatabase {
  readonly address: string;
  /** What sets apart, on Postgres, the queues of apps that share a database. */
  readonly schema?: string | undefined;
  /** Loads the client library only now, since each one is optional. */
  createStore(): Promise<SchedulingStore>;
}

const TABLE = readTable('postgresStore', {}, '"');

/** The one database behind `configs`, each of which has a connection. */
export async function bullDatabase(configs: readonly BullConfig[]): Promise<BullDatabase> {
  const defaults = await readBullDefaults();
  const found = new Map<string, { database: BullDatabase; label: string }>();
  for (const config of configs) {
    const database = databaseOf(config, defaults);
    if (!found.has(database.address)) {
      found.set(database.address, { database, label: config.label });
    }
  }
  const [first, second] = found.values();
  if (second === undefined) return first!.database;
  const uses = [...found].map(([address, { label }]) => `${label} uses ${address}`);
  throw new SchedulingError(
    'STORE_REQUIRED',
    `SchedulingModule has no "store", and BullMQ has several connections: ${uses.join('; ')}. ` +
      `Replicas must agree on one, so pass it as "store": redisStore(url) or postgresStore(url).` +
      namespaceAdvice(configs[0]!),
  );
}

/** With a `store`, the prefix is no longer part of the default namespace, and so of the keys. */
function namespaceAdvice({ kind, prefix = DEFAULT_PREFIX }: BullConfig): string {
  if (kind !== 'default' || prefix === DEFAULT_PREFIX) return '';
  return ` To keep existing keys, also set "namespace" to "<your package's name>+${prefix}".`;
}

function databaseOf({ connection, label }: BullConfig, defaults: BullDefaults): BullDatabase {
  const subject = `SchedulingModule has no "store", and cannot use the connection of ${label}`;
  const target = unwrapClient(connection);
  if (isIoredisClient(target)) return onRedis(ioredisAddress(target), serverBehind(target));
  if (isNodeRedisClient(target)) return onRedis(nodeRedisAddress(target), nodeRedisServer(target));
  if (isPool(target)) return onPool(target);
  const backend = backendOf(target, defaults);
  if (backend === 'postgres') return onPostgres(target as string | ConnectionOptions);
  if (backend === 'redis') {
    return onRedisOptions(target as string | ConnectionOptions, subject, defaults);
  }
  throw new SchedulingError(
    'STORE_REQUIRED',
    `${subject}, which is not one of ioredis, node-redis or pg. Pass "store": redisStore(url), ` +
      `postgresStore(url) or another shared store.`,
  );
}

/** A custom backend, or a custom class of queue, often wraps one of BullMQ's own. */
function backendOf(target: unknown, defaults: BullDefaults): BullDefaults['backend'] {
  const options = (typeof target === 'string' ? { url: target } : target) as ConnectionOptions;
  if ('connect' in options) return 'custom';
  if (/^\s*postgres(ql)?:/i.test(options.url ?? '') || options.connectionString) return 'postgres';
  return /^\s*rediss?:/i.test(options.url ?? '') ? 'redis' : defaults.backend;
}

function onRedis(address: string, server: RedisServer): BullDatabase {
  return { address, createStore: async () => storeOn(server) };
}

function onRedisOptions(
  target: string | ConnectionOptions,
  subject: string,
  { clientFactory }: BullDefaults,
): BullDatabase {
  const options = typeof target === 'string' ? { url: target } : target;
  const address = redisAddress(options);
  if (clientFactory) {
    // BullMQ gives the factory these defaults too.
    const create = (): BullClient => clientFactory({ host: '127.0.0.1', port: 6379, ...options });
    return onRedis(address, serverFrom(create));
  }
  return {
    address,
    async createStore() {
      const Redis = await loadRedis();
      return storeOn(naming(subject, () => serverAt(Redis, target)));
    },
  };
}

/** The factory's client follows the app's rules for retries, so it only serves as the model. */
function serverFrom(create: () => BullClient): RedisServer {
  return {
    describe() {
      throw new Error('another thread cannot call the clientFactory of BullMQ');
    },
    open(lost) {
      const model = create();
      model.on('error', ignore);
      const client = unwrapClient(model);
      if (!isIoredisClient(client) && !isNodeRedisClient(client)) {
        model.disconnect();
        throw new Error(
          'The clientFactory of BullMQ makes clients of neither ioredis nor node-redis. ' +
            'Give SchedulingModule a "store".',
        );
      }
      const server = isIoredisClient(client) ? serverBehind(client) : nodeRedisServer(client);
      const session = server.open(lost);
      const close = (): void => {
        session.close();
        model.disconnect();
      };
      return { ...session, close };
    },
  };
}

/** As BullMQ judges it. */
function isPool(target: unknown): target is Pool {
  const pool = target as Partial<Pool>;
  return [pool.connect, pool.query, pool.end].every((method) => typeof method === 'function');
}

function onPool(pool: Pool): BullDatabase {
  return {
    address: postgresAddress(pool.options ?? {}),
    createStore: async () => lentPoolStore(pool, TABLE),
  };
}

function onPostgres(target: string | ConnectionOptions): BullDatabase {
  const options = typeof target === 'string' ? { connectionString: target } : target;
  return {
    address: postgresAddress(options),
    schema: options.schema,
    createStore: async () => ownPoolStore(await loadPool(), options as PoolConfig, TABLE),
  };
}
