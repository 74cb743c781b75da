import { Logger } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import { memoryStore } from '../stores/memory.js';
import type { SchedulingStore } from '../stores/store.js';
import { SchedulingError } from '../support/errors.js';
import { cliCommand, isPassive } from '../support/passive.js';
import { type BullConfig, type BullSetup, readBullSetup } from './compat/bull-connections.js';
import { DEFAULT_PREFIX } from './compat/bullmq.js';
import { crontabStore } from './crontab-store.js';
import type { Settings } from './settings.js';
import { STORE_CHOICE } from './tokens.js';

/** The default store, and what BullMQ's configuration says about where the app runs. */
export interface StoreChoice {
  readonly store: SchedulingStore;
  /** What goes into the default namespace, if the store is BullMQ's database. */
  readonly bullPrefix?: string | undefined;
  /**
   * The prefix of the app's queues, whatever the store: `bull` by default, and undefined without
   * BullMQ. Where queues differ, it lists their prefixes in order.
   */
  readonly queuePrefix: string | undefined;
  /** Whether it is the file store that only the CLI falls back on. */
  readonly isCrontabOnly?: boolean;
}

type Choice = Omit<StoreChoice, 'queuePrefix'>;

const DEFAULT_SCHEMA = 'bullmq';
const PASS_A_STORE =
  'Pass "store": redisStore(url), postgresStore(url) or another shared store for several ' +
  'replicas, fileStore(dir) for one host, or memoryStore() for one process, on purpose.';

export async function chooseStore(
  settings: Settings,
  modules: ModulesContainer,
): Promise<StoreChoice> {
  const bull = await readBullSetup(modules, STORE_CHOICE);
  const { store } = settings.options;
  const choice =
    store === undefined ? ((await storeOfBull(bull)) ?? lastResort(settings)) : { store };
  return { ...choice, queuePrefix: queuePrefixOf(bull.configs) };
}

async function storeOfBull({ configs, waiting }: BullSetup): Promise<Choice | undefined> {
  const connected = configs.filter(({ connection }) => connection);
  if (connected.length === 0) {
    if (waiting.length === 0) return undefined;
    throw new SchedulingError(
      'STORE_REQUIRED',
      `SchedulingModule has no "store", and cannot use the connection of ${waiting[0]}, whose ` +
        `options are made from a provider that needs the store. ${PASS_A_STORE}`,
    );
  }
  // The code for Redis and Postgres, which an app with no BullMQ need not load.
  const { bullDatabase } = await import('./bull-store.js');
  const { createStore, schema = DEFAULT_SCHEMA } = await bullDatabase(connected);
  const bullPrefix = schema === DEFAULT_SCHEMA ? sharedPrefix(connected) : schema;
  return { store: await createStore(), bullPrefix };
}

/** Only the most general configurations count, so that a new queue seldom moves the namespace. */
function sharedPrefix(configs: readonly BullConfig[]): string | undefined {
  if (configs[0]!.kind === 'default') return configs[0]!.prefix;
  const general = configs.filter(({ kind }) => kind === configs[0]!.kind);
  const [prefix, ...others] = prefixesOf(general);
  return others.length === 0 ? prefix : undefined;
}

function queuePrefixOf(configs: readonly BullConfig[]): string | undefined {
  if (configs.length === 0) return undefined;
  const queues = configs.filter(({ kind }) => kind === 'queue');
  return prefixesOf(queues.length > 0 ? queues : configs).join(', ');
}

function prefixesOf(configs: readonly BullConfig[]): string[] {
  return [...new Set(configs.map(({ prefix = DEFAULT_PREFIX }) => prefix))].sort();
}

function lastResort({ options, clock }: Settings): Choice {
  const crontab = isPassive() ? crontabStore(options.namespace) : undefined;
  if (crontab) return { store: crontab, isCrontabOnly: true };
  // `list` runs nothing, and says itself what memory cannot show.
  if (cliCommand() !== 'list') checkMemoryIsSafe();
  return { store: memoryStore({ clock }) };
}

function checkMemoryIsSafe(): void {
  const environment = process.env.NODE_ENV?.trim() ?? '';
  if (['development', 'test'].includes(environment.toLowerCase())) return;
  const harm = isPassive()
    ? 'this process would share no lock or pause with the app'
    : 'every replica would run every task';
  if (environment !== '') {
    throw new SchedulingError(
      'STORE_REQUIRED',
      `SchedulingModule has no store and NODE_ENV is "${environment}", so ${harm}. ${PASS_A_STORE}`,
    );
  }
  new Logger('Scheduling').warn(
    `SchedulingModule has no store and NODE_ENV is not set, so it uses memory, where ${harm}. ` +
      PASS_A_STORE,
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
