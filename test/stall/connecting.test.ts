import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { createKeyv } from '@keyv/redis';
import { Redis } from 'ioredis';
import { afterAll, describe, expect, it, vi } from 'vitest';
import { cacheManagerStore } from '../../lib/stores/cache-manager/index.js';
import { redisStore } from '../../lib/stores/redis/index.js';
import { boot } from '../support/app.js';
import { startRedis } from '../support/redis-server.js';

// Every thread of this file counts its time from its own start, as threads do in Bun.
vi.mock('../../lib/coordination/stall/thread-program.js', async (original) => ({
  threadProgram: `{
    const [now, hrtime] = [performance.now.bind(performance), process.hrtime.bigint];
    const [startedAt, origin] = [now(), hrtime()];
    Object.defineProperty(performance, 'timeOrigin', { value: performance.timeOrigin + startedAt });
    performance.now = () => now() - startedAt;
    process.hrtime.bigint = () => hrtime() - origin;
  } ${(await original()).threadProgram}`,
}));

const redis = await startRedis();
afterAll(() => redis.stop());

const ask = (...command) =>
  execFileSync('redis-cli', ['-p', String(redis.port), ...command], { encoding: 'utf8' }).trim();

/** Blocks the event loop until the thread has said that this process is alive. */
function blockUntilKept(namespace) {
  for (let tries = 0; tries < 200; tries++) {
    if (ask('KEYS', `*${namespace}:stall:*`)) return true;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 100);
  }
  return false;
}

async function bootOn(store) {
  const namespace = randomUUID();
  return { namespace, ...(await boot([], { store, namespace, lease: '2s' })) };
}

describe('the thread of a blocked process', () => {
  it('is in time although its clock has another origin', async () => {
    const { locks, namespace } = await bootOn(redisStore(redis.url));
    await locks.acquire('billing');

    expect(blockUntilKept(namespace)).toBe(true);
  });

  it('logs in with the password of a node-redis client', async () => {
    ask('ACL', 'SETUSER', 'cache', 'on', '>secret', '~*', '+@all');
    const stores = [createKeyv(redis.url.replace('//', '//cache:secret@'))];
    const { locks, namespace, logs } = await bootOn(cacheManagerStore({ stores }));
    await locks.acquire('billing');

    expect(logs.join()).not.toMatch(/blocked event loop/);
    expect(blockUntilKept(namespace)).toBe(true);
  });

  it('logs in with a password that was rotated after it started', async () => {
    ask('ACL', 'SETUSER', 'shop', 'on', '>first', '~*', '+@all');
    const client = new Redis(redis.port, {
      username: 'shop',
      password: 'first',
      lazyConnect: true,
    });
    const { locks, namespace } = await bootOn(redisStore(client));
    await locks.run('billing', () => sleep(100));

    ask('ACL', 'SETUSER', 'shop', 'resetpass', '>second');
    client.options.password = 'second';
    await locks.acquire('billing');

    expect(blockUntilKept(namespace)).toBe(true);
  });
});
