import { setImmediate as nextTurn } from 'node:timers/promises';
import { createClient } from '@keyv/redis';
import { BullModule } from '@nestjs/bullmq';
import { Inject, Injectable, Logger, Module } from '@nestjs/common';
import {
  createNodeRedisClient,
  createPostgresBackend,
  createRedisBackend,
  RedisConnection,
  setDefaultBackendFactory,
} from 'bullmq';
import { Redis } from 'ioredis';
import pg from 'pg';
import { afterAll, afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { LockService, memoryStore } from '../../lib/index.js';
import { STORE_CHOICE } from '../../lib/nest/tokens.js';
import { postgresStore } from '../../lib/stores/postgres/index.js';
import { redisStore } from '../../lib/stores/redis/index.js';
import { announceCliCommand, PASSIVE_VARIABLE } from '../../lib/support/passive.js';
import { boot } from '../support/app.js';
import { startPostgres } from '../support/postgres-server.js';
import { startRedis } from '../support/redis-server.js';
import { closedAfterTest, MINUTE, valueOf } from './suites.js';

const [redis, postgres] = await Promise.all([startRedis(), startPostgres()]);
const { connection } = redis;
afterAll(() => Promise.all([redis.stop(), postgres.stop()]));
afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  setDefaultBackendFactory(undefined);
  RedisConnection.clientFactory = undefined;
});

async function choose(imports, options = {}) {
  vi.stubEnv('NODE_ENV', 'staging');
  return (await boot([], { imports, ...options })).app.get(STORE_CHOICE);
}

/** Checks that what the chosen store writes, `other` reads. */
async function expectShared({ store }, other) {
  const value = crypto.randomUUID();
  await store.write('shared', value, MINUTE);
  expect(await valueOf(closedAfterTest(other), 'shared')).toBe(value);
}

async function slowly(options) {
  for (let turn = 0; turn < 20; turn++) await nextTurn();
  return options;
}

function nodeRedis() {
  const client = createClient({ url: redis.url });
  onTestFinished(() => void (client.isOpen && client.destroy()));
  return client;
}

describe("with no store, BullMQ's Redis serves", () => {
  @Module({ imports: [BullModule.registerQueue({ name: 'mail', connection })] })
  class FeatureModule {}

  it.each([
    ['a named connection', () => [BullModule.forRoot('jobs', { connection })]],
    [
      'a named connection that takes a while',
      () => [BullModule.forRootAsync('jobs', { useFactory: () => slowly({ connection }) })],
    ],
    ["a queue's connection, in another module", () => [FeatureModule]],
    [
      "a queue's connection that takes a while",
      () => [
        BullModule.registerQueueAsync({ name: 'a', useFactory: () => slowly({ connection }) }),
      ],
    ],
    [
      "a flow producer's connection",
      () => [BullModule.registerFlowProducer({ name: 'flow', connection })],
    ],
    ['a node-redis client', () => [BullModule.forRoot({ connection: nodeRedis() })]],
    [
      "node-redis in BullMQ's adapter",
      () => [BullModule.forRoot({ connection: createNodeRedisClient(nodeRedis()) })],
    ],
  ])('through %s', async (_, imports) => {
    await expectShared(await choose(imports()), redisStore(redis.url));
  });

  it("through BullMQ's client factory, which may know better than the options", async () => {
    RedisConnection.clientFactory = () =>
      createNodeRedisClient(createClient({ url: `${redis.url}/5` }));

    const choice = await choose([BullModule.forRoot({ connection })]);

    await expectShared(choice, redisStore(`${redis.url}/5`));
  });

  it('when its connections are spellings of one database', async () => {
    const client = new Redis({ ...connection, lazyConnect: true });
    const spellings = [
      { url: `${redis.url}/0` },
      { host: ' LOCALHOST', port: `${redis.port}`, maxRetriesPerRequest: null },
      client,
      nodeRedis(),
    ];
    const named = spellings.map((each, n) => BullModule.forRoot(`${n}`, { connection: each }));

    const choice = await choose([BullModule.forRoot({ connection }), ...named]);

    await expectShared(choice, redisStore(redis.url));
  });
});

describe("with no store, BullMQ's Postgres serves", () => {
  const options = { host: '127.0.0.1', port: postgres.port, user: 'postgres' };
  function pool() {
    const lent = new pg.Pool(options);
    onTestFinished(() => lent.end());
    return lent;
  }

  it.each([
    ['a URL', () => postgres.url],
    ['options', () => ({ ...options, migrate: true })],
    ['a pool', pool],
  ])('through %s', async (_, target) => {
    setDefaultBackendFactory(createPostgresBackend);

    const choice = await choose([BullModule.forRoot({ connection: target() })]);

    await expectShared(choice, postgresStore(postgres.url));
  });

  it('under the name of its schema', async () => {
    setDefaultBackendFactory(createPostgresBackend);
    const imports = [BullModule.forRoot({ connection: { ...options, schema: 'staging' } })];

    expect(await choose(imports)).toMatchObject({ bullPrefix: 'staging' });
  });
});

describe('with no store, the boot fails', () => {
  it('over several databases, which it names without their passwords', async () => {
    const imports = [
      BullModule.forRoot({ connection, prefix: 'shop' }),
      BullModule.forRoot('video', {
        connection: { url: redis.url.replace('//', '//:hunter2@'), db: 1 },
      }),
    ];

    const error = await choose(imports).catch((cause) => cause);

    expect(error.code).toBe('STORE_REQUIRED');
    expect(error.message).toMatch(/forRoot\(\) uses .*database 0.*'video'\) uses .*database 1/);
    expect(error.message).toMatch(/"namespace" to ".*\+shop"/);
    expect(error.message).not.toContain('hunter2');
  });

  it('over a backend that it does not know', async () => {
    setDefaultBackendFactory((...args) => createRedisBackend(...args));

    await expect(choose([BullModule.forRoot({ connection })])).rejects.toThrow(
      /BullModule.forRoot\(\), which is not one of ioredis, node-redis or pg/,
    );
  });

  it.each(['staging', ' Production ', 'dev'])('without BullMQ, in "%s"', async (environment) => {
    vi.stubEnv('NODE_ENV', environment);

    await expect(boot([])).rejects.toThrow(`NODE_ENV is "${environment.trim()}"`);
  });
});

describe('with no store and no BullMQ, memory serves', () => {
  it.each([
    ['development', 0],
    [' Test', 0],
    [undefined, 1],
    ['', 1],
  ])('in "%s", with %i warnings', async (environment, count) => {
    vi.stubEnv('NODE_ENV', environment);
    const warn = vi.spyOn(Logger.prototype, 'warn');

    const { app } = await boot([]);

    expect(app.get(STORE_CHOICE).store.name).toBe('memory');
    expect(warn.mock.calls.filter(([line]) => /NODE_ENV is not set/.test(line))).toHaveLength(
      count,
    );
  });
});

describe('with no store, no BullMQ and no crontab', () => {
  afterEach(() => announceCliCommand(undefined));
  const options = { namespace: 'never run by a crontab' };

  describe.each([
    ['the command "test"', () => announceCliCommand('test')],
    ["Nest's REPL", () => announceCliCommand('repl')],
    ['a child of schedule.command()', () => vi.stubEnv(PASSIVE_VARIABLE, '1')],
  ])('%s', (_process, becomeIt) => {
    it('does not boot in production', async () => {
      becomeIt();
      vi.stubEnv('NODE_ENV', 'production');

      await expect(boot([], options)).rejects.toThrow('would share no lock or pause with the app');
    });

    it('warns of memory if NODE_ENV is not set', async () => {
      becomeIt();
      vi.stubEnv('NODE_ENV', undefined);
      const warn = vi.spyOn(Logger.prototype, 'warn');

      await boot([], options);

      expect(warn.mock.calls).toEqual([[expect.stringContaining('so it uses memory')]]);
    });
  });

  it('the command "list" boots in production', async () => {
    announceCliCommand('list');
    vi.stubEnv('NODE_ENV', 'production');

    const { app } = await boot([], options);

    expect(app.get(STORE_CHOICE).store.name).toBe('memory');
  });
});

describe('a queue whose options are made from a provider that needs the store', () => {
  @Injectable()
  class Locking {
    constructor(@Inject(LockService) readonly locks) {}
  }
  @Injectable()
  class Config {
    @Inject(Locking) readonly locking;
  }
  @Module({ providers: [Locking, Config], exports: [Config] })
  class ConfigModule {}
  const queue = () =>
    BullModule.registerQueueAsync({
      name: 'mail',
      imports: [ConfigModule],
      inject: [Config],
      useFactory: () => ({ connection }),
    });

  it('is not waited for', async () => {
    const { store } = await choose([BullModule.forRoot({ connection }), queue()]);

    expect(store.name).toBe('redis');
  });

  it('cannot lend its connection', async () => {
    await expect(choose([queue()])).rejects.toThrow(/the queue "mail", whose options are made/);
  });
});

describe("BullMQ's prefix", () => {
  const root = (prefix?) => BullModule.forRoot({ connection, prefix });
  const queue = (name, prefix?) => BullModule.registerQueue({ name, connection, prefix });

  it.each([
    ['the default connection', () => [root('shop')], 'shop', 'shop'],
    ['it, whatever a queue says', () => [root(), queue('a', 'own')], undefined, 'own'],
    ['a named one', () => [BullModule.forRoot('x', { connection, prefix: 'x' })], 'x', 'x'],
    ['queues that agree', () => [queue('a', 'shop'), queue('b', 'shop')], 'shop', 'shop'],
    ['queues that differ', () => [queue('b', '{b}'), queue('a', '{a}')], undefined, '{a}, {b}'],
  ])('is that of %s', async (_, imports, bullPrefix, queuePrefix) => {
    expect(await choose(imports())).toMatchObject({ bullPrefix, queuePrefix });
  });

  it('is known beside an explicit store, and stays out of its namespace', async () => {
    const store = memoryStore();

    expect(await choose([root('shop')], { store })).toEqual({ store, queuePrefix: 'shop' });
    expect(await choose([root()], { store })).toEqual({ store, queuePrefix: 'bull' });
    expect(await choose([], { store })).toEqual({ store, queuePrefix: undefined });
  });
});
