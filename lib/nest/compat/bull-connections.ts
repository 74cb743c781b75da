import type { InjectionToken } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';
import { loadBullmq } from '../optional-peers.js';
import { registersQueue } from './bullmq.js';
import { settledProviders } from './settled-providers.js';
import { unsupported } from './unsupported.js';

/** What one `BullModule.forRoot()`, queue or flow producer was given. */
export interface BullConfig {
  readonly kind: 'default' | 'named' | 'queue';
  /** For messages, such as `the queue "mail"`. */
  readonly label: string;
  readonly connection: unknown;
  readonly prefix: string | undefined;
}

/** The app's BullMQ configuration. */
export interface BullSetup {
  /** The default configuration first, then the named ones, then the queues. */
  readonly configs: readonly BullConfig[];
  /** The labels of those that are made from a provider of ours, and so are not known yet. */
  readonly waiting: readonly string[];
}

/** How BullMQ treats a connection that is only options. */
export interface BullDefaults {
  readonly backend: 'redis' | 'postgres' | 'custom';
  /** Makes its Redis clients, in place of ioredis. */
  readonly clientFactory: ((options: object) => BullClient) | undefined;
}

/** A Redis client, as BullMQ's adapters present it. */
export interface BullClient {
  on(event: 'error', listener: () => void): unknown;
  disconnect(): void;
}

/** What `getSharedConfigToken`, `getQueueOptionsToken` and `getFlowProducerOptionsToken` return. */
const TOKEN =
  /^BULLMQ_CONFIG\((?<key>.*)\)$|^BullMQ(?<owner>Queue|FlowProducer)Options_(?<name>.*)$/;
const KINDS: readonly BullConfig['kind'][] = ['default', 'named', 'queue'];

/** For the factory of `asker`. It loads neither BullMQ nor @nestjs/bullmq, which are optional. */
export async function readBullSetup(
  modules: ModulesContainer,
  asker: InjectionToken,
): Promise<BullSetup> {
  const { values, waiting } = await settledProviders(modules, asker, TOKEN);
  if (values.length + waiting.length === 0 && registersQueue(modules)) {
    throw unsupported('@nestjs/bullmq', "read the options of the app's queues");
  }
  const configs = values.map(({ token, value }) => {
    const { connection, prefix } = (value ?? {}) as Partial<BullConfig>;
    return { ...describe(token), connection, prefix };
  });
  return {
    configs: KINDS.flatMap((kind) => configs.filter((config) => config.kind === kind)),
    waiting: waiting.map((token) => describe(token).label),
  };
}

function describe(token: string): Pick<BullConfig, 'kind' | 'label'> {
  const { key, owner, name } = TOKEN.exec(token)!.groups!;
  if (key === 'default') return { kind: 'default', label: 'BullModule.forRoot()' };
  if (key !== undefined) return { kind: 'named', label: `BullModule.forRoot('${key}')` };
  return { kind: 'queue', label: `the ${owner === 'Queue' ? 'queue' : 'flow producer'} "${name}"` };
}

export async function readBullDefaults(): Promise<BullDefaults> {
  // BullMQ 5 knows only Redis, and lacks most of these exports.
  const bullmq: Partial<typeof import('bullmq')> = await loadBullmq();
  const factory: unknown = bullmq.getDefaultBackendFactory?.();
  const clientFactory = bullmq.RedisConnection?.clientFactory as BullDefaults['clientFactory'];
  if (factory === undefined || factory === bullmq.createRedisBackend) {
    return { backend: 'redis', clientFactory };
  }
  return {
    backend: factory === bullmq.createPostgresBackend ? 'postgres' : 'custom',
    clientFactory,
  };
}

/** The client inside one of BullMQ's adapters, such as that of `createNodeRedisClient()`. */
export function unwrapClient(connection: unknown): unknown {
  return (connection as { raw?: unknown }).raw ?? connection;
}
