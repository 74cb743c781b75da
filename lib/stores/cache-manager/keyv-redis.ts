import { SchedulingError } from '../../support/errors.js';
import { isNodeRedisClient, type NodeRedis, nodeRedisServer } from '../redis/node-redis-server.js';
import type { Reply } from '../redis/script.js';
import type { RedisServer } from '../redis/script-store.js';

/** A sentinel of node-redis, which cannot be copied. */
interface Sentinel {
  /** Calls `command` with the master's client, and calls it again if that connection breaks. */
  _execute(isReadonly: boolean, command: (master: NodeRedis) => Promise<Reply>): Promise<Reply>;
}

/** The adapter of @keyv/redis 4 or 5. */
export interface KeyvRedis {
  readonly client: NodeRedis | Sentinel;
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
  if (typeof client._execute !== 'function') {
    throw new SchedulingError(
      'UNSUPPORTED_VERSION',
      'cacheManagerStore() cannot keep this Sentinel client of node-redis from sending a command ' +
        'twice. Upgrade nestjs-scheduling, or use redisStore() with the same sentinels.',
    );
  }
  return {
    open: () => ({
      client: (args) => evaluateOnce(client, args),
      ready: adapter.getClient(),
      close: () => undefined,
    }),
  };
}

/** The sentinel's own `sendCommand` sends again after a lost reply, so a swap could land twice. */
function evaluateOnce(sentinel: Sentinel, args: string[]): Promise<Reply> {
  let reply: Promise<Reply> | undefined;
  return sentinel._execute(false, (master) => (reply ??= master.sendCommand(['EVAL', ...args])));
}
