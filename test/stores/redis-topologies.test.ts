import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createCluster, createKeyv, createSentinel } from '@keyv/redis';
import { createCache } from 'cache-manager';
import { Cluster } from 'ioredis';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { cacheManagerStore } from '../../lib/stores/cache-manager/index.js';
import { redisStore } from '../../lib/stores/redis/index.js';
import { eventually } from '../support/eventually.js';
import { freePort } from '../support/free-port.js';
import { askRedis as ask, startRedisCluster } from '../support/redis-cluster.js';
import { startRedis } from '../support/redis-server.js';
import { startServer } from '../support/server-process.js';
import { closedAfterTest, describeContract, MINUTE, valueOf } from './suites.js';

const host = '127.0.0.1';

async function startSentinel() {
  const master = await startRedis({ args: ['--repl-diskless-sync-delay', '0'] });
  const replica = await startRedis({ args: ['--replicaof', host, String(master.port)] });
  await eventually(async () => expect(await ask(replica.port, 'INFO')).toMatch(/link_status:up/));

  const port = await freePort();
  const directory = await mkdtemp(join(tmpdir(), 'scheduling-sentinel-'));
  const settings = [
    `bind ${host}`,
    `port ${port}`,
    `sentinel monitor main ${host} ${master.port} 1`,
    'sentinel down-after-milliseconds main 2000',
    'sentinel failover-timeout main 5000',
  ];
  const file = join(directory, 'sentinel.conf');
  await writeFile(file, settings.join('\n'));
  const sentinel = await startServer('redis-server', [file, '--sentinel'], /\+slave/);
  afterAll(async () => {
    await Promise.all([sentinel.stop(), master.stop(), replica.stop()]);
    await rm(directory, { recursive: true });
  });
  return { master, replica, sentinels: [{ host, port }] };
}

const [nodes, { master, replica, sentinels }] = await Promise.all([
  startRedisCluster(),
  startSentinel(),
]);

/** Breaks the connection of a swap that `port` has received and not yet run. */
async function expectNoSecondSend(store, port: number, key: string) {
  await store.read([key]);
  await ask(port, 'CLIENT', 'PAUSE', MINUTE, 'WRITE');
  const outcome = store.swap(key, undefined, 'sent again', MINUTE).catch(() => 'unknown');
  const id = await eventually(async () => {
    const clients = (await ask(port, 'CLIENT', 'LIST')) as string;
    return /^id=(\d+) .* flags=b .*cmd=eval/m.exec(clients)![1]!;
  });

  await ask(port, 'CLIENT', 'KILL', 'ID', id);
  await ask(port, 'CLIENT', 'UNPAUSE');

  expect(await outcome).toBe('unknown');
  expect(await eventually(() => valueOf(store, key))).toBeUndefined();
}

const lazyCluster = (options = {}) =>
  new Cluster([nodes[0]!.connection], { lazyConnect: true, ...options });

describeContract('redisStore on a Cluster', () => redisStore(lazyCluster({ scaleReads: 'all' })));

describeContract('cacheManagerStore on a Cluster', () => {
  const cluster = createCluster({ rootNodes: [{ url: nodes[0]!.url }] });
  return cacheManagerStore(createCache({ stores: [createKeyv(cluster as never)] }));
});

describe('redisStore on a Cluster', () => {
  const keys = Array.from({ length: 100 }, (_, n) => `spread${n}`);

  it('spreads a collection of the index over every master', async () => {
    const index = closedAfterTest(redisStore(lazyCluster({ keyPrefix: 'app:' }))).index!;

    await Promise.all(keys.map((id) => index.swap('wide', id, undefined, { value: id, score: 1 })));

    const held = await Promise.all(nodes.map(({ port }) => ask(port, 'KEYS', 'app:wide:*:values')));
    expect(held.map((names) => (names as string[]).length)).toEqual([6, 6, 4]);
  });

  it('finds the one master that could evict the index', async () => {
    const index = closedAfterTest(redisStore(lazyCluster())).index!;
    const { port } = nodes[2]!;
    await index.checkDurable!();
    onTestFinished(async () => void (await ask(port, 'CONFIG', 'SET', 'maxmemory', 0)));

    await ask(port, 'CONFIG', 'SET', 'maxmemory', '1gb', 'maxmemory-policy', 'allkeys-lfu');

    await expect(index.checkDurable!()).rejects.toThrow(/allkeys-lfu/);
  });

  it.each(['app:', '{app}:'])('honours the key prefix %s', async (keyPrefix) => {
    const store = closedAfterTest(redisStore(lazyCluster({ keyPrefix })));
    const unprefixed = closedAfterTest(redisStore(lazyCluster()));

    await Promise.all(keys.map((key) => store.write(key, key, MINUTE)));

    expect((await unprefixed.read(keys.map((key) => keyPrefix + key))).values).toEqual(keys);
  });

  it.each([{}, { retryDelayOnFailover: 10 }, { clusterNodeRetryStrategy: () => 10 }])(
    'never sends a swap again, with the options %o',
    async (options) => {
      const store = closedAfterTest(redisStore(lazyCluster(options)));
      // The tag's slot is 3300.
      await expectNoSecondSend(store, nodes[0]!.port, '{b}once');
    },
  );

  it('says what to pass when it was given only one of several masters', async () => {
    const store = closedAfterTest(redisStore(nodes[0]!.url));

    await expect(store.read(keys)).rejects.toThrow(/MOVED .*new Cluster\(nodes\)/);
  });

  it('recovers after every master has restarted', async () => {
    const store = closedAfterTest(redisStore(lazyCluster()));
    await store.read(keys);

    await Promise.all(nodes.map((node) => node.kill()));
    await expect(store.read(keys)).rejects.toThrow();
    await Promise.all(nodes.map((node) => node.restart()));

    await eventually(() => Promise.all(keys.map((key) => store.write(key, key, MINUTE))));
    expect((await store.read(keys)).values).toEqual(keys);
  });
});

describe('behind Sentinel', () => {
  it('cacheManagerStore swaps on the master', async () => {
    const client = createSentinel({ name: 'main', sentinelRootNodes: sentinels });
    const cache = createCache({ stores: [createKeyv(client as never)] });
    const store = closedAfterTest(cacheManagerStore(cache));

    const results = await Promise.all([1, 2].map(() => store.swap('a', undefined, 'x', MINUTE)));
    await cache.disconnect();

    expect(results.map(({ swapped }) => swapped)).toEqual([true, false]);
  });

  it('cacheManagerStore never sends a swap again', async () => {
    const client = createSentinel({ name: 'main', sentinelRootNodes: sentinels });
    const cache = createCache({ stores: [createKeyv(client as never)] });
    onTestFinished(() => cache.disconnect());

    await expectNoSecondSend(closedAfterTest(cacheManagerStore(cache)), master.port, 'once');
  });

  it('redisStore follows a failover', async () => {
    const store = closedAfterTest(redisStore({ sentinels, name: 'main' }));
    await store.write('lock', 'held', 10 * MINUTE);
    await eventually(async () => expect(await ask(replica.port, 'GET', 'lock')).toBe('held'));

    await master.kill();

    await eventually(() => store.write('after', 'failover', MINUTE));
    expect(await valueOf(store, 'lock')).toBe('held');
    expect(await ask(replica.port, 'GET', 'after')).toBe('failover');
  });
});
