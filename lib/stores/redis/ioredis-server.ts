import type { Cluster, Redis, RedisOptions } from 'ioredis';
import { messageOf } from '../../support/text.js';
import type { Recipe } from '../recipe.js';
import type { Session } from '../shared/connection.js';
import { recipeOfClient } from './ioredis-recipe.js';
import type { Evaluate, Reply } from './reply.js';
import type { RedisServer } from './script-runner.js';

/** The store reconnects by itself, and a swap that is queued or sent again could land twice. */
const NODE_OVERRIDES = {
  enableAutoPipelining: false,
  autoResendUnfulfilledCommands: false,
  reconnectOnError: null,
  disconnectTimeout: 0,
} satisfies RedisOptions;

/** What the store changes in the options of a single server, or of one behind Sentinel. */
export const OVERRIDES = {
  ...NODE_OVERRIDES,
  lazyConnect: true,
  retryStrategy: () => null,
  sentinelRetryStrategy: () => null,
  // A frozen sentinel must leave time to ask the next one.
  sentinelCommandTimeout: 1000,
  failoverDetector: true,
} satisfies RedisOptions;

/** Judged by shape, because the client may come from another copy of ioredis, or from iovalkey. */
export function isIoredisClient(value: unknown): value is Redis | Cluster {
  const client = value as Partial<Redis> | null | undefined;
  return [client?.duplicate, client?.defineCommand, client?.callBuffer].every(
    (method) => typeof method === 'function',
  );
}

/** Reaches the server through clients that `create` makes, which must not have connected yet. */
export function ioredisServer(create: () => Redis | Cluster, keyPrefix?: string): RedisServer {
  return { open: (lost) => openSession(create(), lost), keyPrefix };
}

/**
 * Reaches the server of `client` through a copy of it. The copy can be hung up on when it goes
 * silent, and still releases locks if the app closes its own client first.
 */
export function serverBehind(client: Redis | Cluster): RedisServer {
  const { keyPrefix } = client.options;
  const describe = (): Recipe => recipeOfClient(client);
  if (!client.isCluster) {
    return { ...ioredisServer(() => (client as Redis).duplicate(OVERRIDES), keyPrefix), describe };
  }

  const cluster = client as Cluster;
  const copy = (): Cluster =>
    cluster.duplicate([], {
      lazyConnect: true,
      enableAutoPipelining: false,
      scaleReads: 'master',
      clusterRetryStrategy: () => null,
      // With either of these, a command whose connection broke is sent again.
      retryDelayOnFailover: 0,
      clusterNodeRetryStrategy: null,
      redisOptions: { ...cluster.options.redisOptions, ...NODE_OVERRIDES },
    });
  return { ...ioredisServer(copy, keyPrefix), isCluster: true, describe };
}

function openSession(client: Redis | Cluster, lost: (reason: unknown) => void): Session<Evaluate> {
  client.on('error', (error) => lost(withoutArguments(error)));
  client.on('end', () => lost(new Error('Redis closed the connection.')));

  return {
    client: (args) => (client.call('eval', args) as Promise<Reply>).catch(fail),
    ready: client.connect().catch(fail),
    close: () => client.disconnect(),
  };
}

function fail(error: unknown): never {
  throw withoutArguments(error);
}

/** ioredis attaches the failed command to its errors, and that can be AUTH with the password. */
function withoutArguments(error: unknown): Error {
  const { lastNodeError } = error as { lastNodeError?: unknown };
  return new Error(messageOf(error) + (lastNodeError ? ` ${messageOf(lastNodeError)}` : ''));
}
