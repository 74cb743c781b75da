import { Redis } from 'ioredis';
import { describe, expect, it, onTestFinished } from 'vitest';
import { ALL_PARTITIONS, partitionOf } from '../../lib/stores/partitions.js';
import { redisStore } from '../../lib/stores/redis/index.js';
import { startRedis } from '../support/redis-server.js';
import { closedAfterTest } from './suites.js';

const entry = { value: 'held', score: 1 };
const everything = { partitions: ALL_PARTITIONS, through: Infinity, limit: 10 };

async function setup(args: string[] = []) {
  const server = await startRedis({ args });
  const admin = new Redis(server.connection);
  onTestFinished(async () => {
    admin.disconnect();
    await server.stop();
  });
  return { server, admin, index: closedAfterTest(redisStore(server.url)).index! };
}

describe('the index of redisStore', () => {
  it('sends 64 swaps as two calls and a scan as one, to keys that never expire', async () => {
    const { admin, index } = await setup();
    const calls = async () => /cmdstat_eval:calls=(\d+)/.exec(await admin.info('commandstats'))![1];
    await index.count('c');
    await admin.config('RESETSTAT');

    await Promise.all(
      Array.from({ length: 64 }, (_, n) => index.swap('c', `${n}`, undefined, entry)),
    );
    expect(await calls()).toBe('2');
    expect((await index.scan('c', everything)).entries).toHaveLength(10);
    expect(await calls()).toBe('3');
    expect(await admin.info('keyspace')).toContain('expires=0');
  });

  it('changes nothing when Redis is full, and still scans and deletes', async () => {
    const { admin, index } = await setup();
    await index.swap('c', 'old', undefined, entry);
    await admin.config('SET', 'maxmemory', '1');

    await expect(index.swap('c', 'new', undefined, entry)).rejects.toThrow(/OOM/);
    await expect(index.swap('c', 'old', 'held', { value: 'x', score: 2 })).rejects.toThrow(/OOM/);

    expect((await index.scan('c', everything)).entries).toEqual([{ id: 'old', ...entry }]);
    await index.swap('c', 'old', 'held', undefined);
    expect(await admin.dbsize()).toBe(0);
  });

  it('fails only the swap whose key has the wrong type', async () => {
    const { admin, index } = await setup();
    await admin.set(`bad:{${partitionOf('id')}}:values`, 'text');

    const outcomes = await Promise.allSettled(
      ['bad', 'good'].map((collection) => index.swap(collection, 'id', undefined, entry)),
    );

    expect(outcomes).toMatchObject([
      { reason: { message: expect.stringMatching(/WRONGTYPE/) } },
      { value: { swapped: true } },
    ]);
  });

  it('passes over an entry whose value was deleted by hand', async () => {
    const { admin, index } = await setup();
    for (const [score, id] of [...'abc'].entries()) {
      await index.swap('c', id, undefined, { value: id, score });
    }

    await admin.hdel(`c:{${partitionOf('a')}}:values`, 'a');

    expect((await index.list('c', { limit: 2 })).entries).toMatchObject([{ id: 'b' }, { id: 'c' }]);
    expect(await index.scan('c', { ...everything, limit: 1 })).toMatchObject({ nextScore: 1 });
    expect((await index.scan('c', { ...everything, limit: 1 })).entries).toMatchObject([
      { id: 'b' },
    ]);
  });

  it('refuses only a policy that could evict it, and needs no CONFIG to tell', async () => {
    const { server, admin } = await setup();
    await admin.call(
      'ACL',
      'SETUSER',
      'shop',
      'on',
      '>secret',
      '~scheduling:shop:*',
      '+@all',
      '-config',
    );
    const index = closedAfterTest(redisStore(server.url.replace('//', '//shop:secret@'))).index!;
    async function check(limit: string, policy: string) {
      await admin.call('CONFIG', 'SET', 'maxmemory', limit, 'maxmemory-policy', policy);
      return index.checkDurable!().then(
        () => 'durable',
        (error) => `${error.code} ${error.message}`,
      );
    }

    expect(await check('1gb', 'noeviction')).toBe('durable');
    expect(await check('1gb', 'volatile-lru')).toBe('durable');
    expect(await check('0', 'allkeys-lru')).toBe('durable');
    expect(await check('1gb', 'allkeys-lru')).toMatch(
      /^STORE_UNSUPPORTED .*"allkeys-lru".*noeviction/,
    );
  });

  it('accepts a server that forbids INFO, and does not take an outage for an answer', async () => {
    const { server, admin, index } = await setup();
    await index.count('c');
    await admin.call('ACL', 'SETUSER', 'default', '-info');

    await expect(index.checkDurable!()).resolves.toBeUndefined();
    admin.disconnect();
    await server.kill();
    await expect(index.checkDurable!()).rejects.not.toHaveProperty('code', 'STORE_UNSUPPORTED');
  });
});
