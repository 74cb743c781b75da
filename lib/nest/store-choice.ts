import { memoryStore } from '../stores/memory.js';
import type { SchedulingStore } from '../stores/store.js';
import { naming, SchedulingError } from '../support/errors.js';
import { isPassive } from '../support/passive.js';
import { crontabStore } from './crontab-store.js';
import type { Settings } from './settings.js';

/** The token that `getSharedConfigToken()` of @nestjs/bullmq returns. */
export const BULL_CONFIG = 'BULLMQ_CONFIG(default)';

/** The options of `BullModule.forRoot()`. */
export interface BullConfig {
  readonly connection?: object | string;
  readonly prefix?: string;
}

/** The default store, and the BullMQ prefix that goes into its namespace. */
export interface StoreChoice {
  readonly store: SchedulingStore;
  readonly bullPrefix?: string | undefined;
  /** Whether it is the file store that only the CLI falls back on. */
  readonly isCrontabOnly?: boolean;
}

export async function chooseStore(settings: Settings, bull?: BullConfig): Promise<StoreChoice> {
  const { store } = settings.options;
  if (store !== undefined) return { store };
  if (bull?.connection && (await isBullOnRedis())) {
    const { redisStore } = await import('../stores/redis/index.js');
    const subject = 'SchedulingModule has no "store", and cannot use the connection of BullModule';
    return { store: naming(subject, () => redisStore(bull.connection)), bullPrefix: bull.prefix };
  }
  const crontab = isPassive() ? crontabStore(settings.options.namespace) : undefined;
  if (crontab) return { store: crontab, isCrontabOnly: true };
  if (isPassive() || process.env.NODE_ENV?.trim().toLowerCase() !== 'production') {
    return { store: memoryStore({ clock: settings.clock }) };
  }
  throw new SchedulingError(
    'STORE_REQUIRED',
    'SchedulingModule has no store, so every replica would run every task. Pass "store": ' +
      'redisStore(url), postgresStore(url) or another shared store for several replicas, ' +
      'fileStore(dir) for one host, or memoryStore() for one process, on purpose.',
  );
}

/** Refuses what is no store, without printing it: it may be a URL with a password. */
export async function checkStore(option: string, store: SchedulingStore): Promise<void> {
  const methods = ['read', 'swap', 'write'] as const;
  const isStore =
    methods.every((method) => typeof store?.[method] === 'function') &&
    ['process', 'host', 'cluster'].includes(store.scope);
  if (!isStore) {
    throw new SchedulingError(
      'INVALID_OPTION',
      `SchedulingModule: "${option}" is not a store (it is of type ${typeof store}). Pass the ` +
        `result of a factory such as redisStore(url), or an object with name, scope, read, swap and write.`,
    );
  }
  await store.validate?.();
}

// BullMQ 5 knows only Redis, and has no such export.
async function isBullOnRedis(): Promise<boolean> {
  const bullmq: Partial<typeof import('bullmq')> = await import('bullmq');
  const backend: unknown = bullmq.getDefaultBackendFactory?.();
  return backend === undefined || backend === bullmq.createRedisBackend;
}
