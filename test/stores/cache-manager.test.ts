import KeyvRedis, { createKeyv } from '@keyv/redis';
import KeyvValkey from '@keyv/valkey';
import { CACHE_MANAGER, CacheModule } from '@nestjs/cache-manager';
import { Test } from '@nestjs/testing';
import { type Cache, createCache } from 'cache-manager';
import { Keyv } from 'keyv';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { cacheManagerStore } from '../../lib/stores/cache-manager/index.js';
import { startRedis } from '../support/redis-server.js';
import { openStore } from './open-store.js';
import { closedAfterTest, describeContract, describeOutages, MINUTE, valueOf } from './suites.js';

const server = await startRedis();
afterAll(server.stop);

async function bootCache(stores?: object[]) {
  const imports = [CacheModule.register({ stores: stores as Keyv[] })];
  const app = await Test.createTestingModule({ imports }).compile();
  onTestFinished(() => app.close());
  return app.get<Cache>(CACHE_MANAGER);
}

describeContract('cacheManagerStore over @keyv/redis', () => openStore.keyvRedis(server.port));
describeContract('cacheManagerStore over @keyv/valkey', () => {
  const adapter = new KeyvValkey(server.url, { lazyConnect: true });
  return cacheManagerStore(createCache({ stores: [new Keyv(adapter)] }));
});
describeContract('cacheManagerStore over memory', () => cacheManagerStore(createCache()));
describeOutages('keyvRedis', () => server);

describe('cacheManagerStore', () => {
  it.each([
    ['@keyv/redis', () => [new KeyvRedis(server.url)]],
    ['@keyv/redis with no namespace', () => [createKeyv(server.url)]],
    [
      '@keyv/redis with another separator',
      () => [createKeyv(server.url, { keyPrefixSeparator: '|' })],
    ],
    ['@keyv/valkey', () => [new KeyvValkey(server.url)]],
    ['memory in front of Redis', () => [new Keyv(), createKeyv(server.url)]],
  ])('is shared, and survives clear(), over %s', async (_, stores) => {
    const cache = await bootCache(stores());
    const store = closedAfterTest(cacheManagerStore(cache));
    const replica = closedAfterTest(cacheManagerStore(await bootCache(stores())));
    await store.write('key', 'lock', MINUTE);
    await cache.set('key', 'cached');

    await cache.clear();

    expect(await cache.get('key')).toBeUndefined();
    expect(await valueOf(replica, 'key')).toBe('lock');
  });

  it("gives one memory store for Nest's default cache", async () => {
    const cache = await bootCache();
    await cacheManagerStore(cache).write('key', 'lock', MINUTE);

    expect(cacheManagerStore(cache).scope).toBe('process');
    expect(await valueOf(cacheManagerStore(cache), 'key')).toBe('lock');
  });

  it('refuses a backend that cannot be atomic, and names the alternatives', async () => {
    class KeyvOther {
      get() {}
      set() {}
      delete() {}
      clear() {}
    }
    const cache = await bootCache([new Keyv(), new KeyvOther()]);

    expect(() => cacheManagerStore(cache)).toThrow(/KeyvOther.*no atomic swap.*postgresStore/);
  });

  it('refuses a cache whose clear() flushes the database', async () => {
    const cache = await bootCache([createKeyv(server.url, { noNamespaceAffectsAll: true })]);
    expect(() => cacheManagerStore(cache)).toThrow(/clear\(\) would delete every lock/);
  });
});
