import { randomUUID } from 'node:crypto';
import type { LockStore } from '@verrou/core/types';
import { bareLocks, connect, type RedisSettings } from './connect.js';
import { type StoreName, STORES } from './stores.js';

export interface LockerOptions extends RedisSettings {
  readonly library: keyof typeof LOCKERS;
  readonly store?: StoreName;
  /** The pause between a waiting peer's attempts, if not its default. */
  readonly retryMs?: number;
  /** The size of a peer's SQL pool. */
  readonly connections?: number;
}

type Attempt = Promise<{ release(): Promise<unknown> } | undefined>;

export interface Locker {
  tryLock(key: string): Attempt;
  waitForLock?(key: string): Attempt;
}

const LEASE_MS = 30_000;
const PATIENCE_MS = 30_000;

const LOCKERS = {
  async ours({ store = 'redis', url }: LockerOptions): Promise<Locker> {
    const { bootApp } = await import('./app.js');
    const { LockService, SchedulingModule } = await import('nestjs-scheduling');
    const scheduling = SchedulingModule.forRoot({ store: await STORES[store](url) });
    const locks = (await bootApp({ imports: [scheduling] })).get(LockService);
    return {
      tryLock: (key) => locks.acquire(key),
      waitForLock: (key) => locks.acquire(key, { wait: `${PATIENCE_MS}ms` }),
    };
  },

  async verrou(options: LockerOptions): Promise<Locker> {
    const { LockFactory } = await import('@verrou/core');
    const factory = new LockFactory(await verrouStore(options));
    const retry = { timeout: PATIENCE_MS, delay: options.retryMs };
    return {
      async tryLock(key) {
        const lock = factory.createLock(key, LEASE_MS);
        return (await lock.acquireImmediately()) ? lock : undefined;
      },
      async waitForLock(key) {
        const lock = factory.createLock(key, LEASE_MS);
        return (await lock.acquire({ retry })) ? lock : undefined;
      },
    };
  },

  async semaphore(options: LockerOptions): Promise<Locker> {
    const { Mutex } = await import('redis-semaphore');
    const client = await connect(options);
    const once = { lockTimeout: LEASE_MS, acquireAttemptsLimit: 1 };
    const patiently = { acquireTimeout: PATIENCE_MS, retryInterval: options.retryMs };
    const attempt = (settings: object) => async (key: string) => {
      const mutex = new Mutex(client, key, settings);
      return (await mutex.tryAcquire()) ? mutex : undefined;
    };
    return { tryLock: attempt(once), waitForLock: attempt(patiently) };
  },

  async bare(options: LockerOptions): Promise<Locker> {
    const { take, free } = bareLocks(await connect(options));
    return {
      async tryLock(key) {
        const owner = randomUUID();
        return (await take(key, owner, LEASE_MS)) ? { release: () => free(key, owner) } : undefined;
      },
    };
  },
};

export function openLocker(options: LockerOptions): Promise<Locker> {
  return LOCKERS[options.library](options);
}

async function verrouStore(options: LockerOptions): Promise<LockStore> {
  if (options.store !== 'postgres') {
    const { redisStore } = await import('@verrou/core/drivers/redis');
    return redisStore({ connection: await connect(options) }).factory();
  }
  const { knexStore } = await import('@verrou/core/drivers/knex');
  const { default: knex } = await import('knex');
  const pool = { min: 0, max: options.connections };
  return knexStore({ connection: knex({ client: 'pg', connection: options.url, pool }) }).factory();
}
