import { sendOnceThrough } from '../../nest/compat/drivers/node-redis.js';
import { ignore } from '../../support/contain.js';
import { isNodeRedisClient, type NodeRedis, nodeRedisServer } from '../redis/node-redis-server.js';
import type { RedisServer } from '../redis/script-runner.js';

/** The adapter of @keyv/redis 4 or 5. */
export interface KeyvRedis {
  /** A client, a cluster or a sentinel of node-redis. A sentinel cannot be copied. */
  readonly client: object;
  readonly namespace?: string | undefined;
  readonly keyPrefixSeparator: string;
  readonly noNamespaceAffectsAll?: boolean;
  getClient(): Promise<unknown>;
}

export function isKeyvRedis(adapter: unknown): adapter is KeyvRedis {
  const { getClient, client } = adapter as { getClient?: unknown; client?: Partial<NodeRedis> };
  return typeof getClient === 'function' && typeof client?.sendCommand === 'function';
}

export function keyvRedisServer(adapter: KeyvRedis): RedisServer {
  const { client } = adapter;
  if (isNodeRedisClient(client)) return nodeRedisServer(client);
  const send = sendOnceThrough(client);
  return {
    open: () => ({
      client: (args) => send(['EVAL', ...args]),
      ready: adapter.getClient(),
      close: ignore,
    }),
  };
}
