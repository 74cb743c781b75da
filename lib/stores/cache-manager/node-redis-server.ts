import type { Session } from '../shared/connection.js';
import type { Reply } from '../redis/script.js';
import type { Evaluate, RedisServer } from '../redis/script-store.js';

/** What we use of a client, cluster or sentinel of node-redis. */
export interface NodeRedis {
  readonly isOpen: boolean;
  readonly options?: { readonly socket?: object };
  connect(): Promise<unknown>;
  destroy(): unknown;
  duplicate?(overrides: object): NodeRedis;
  on(event: 'error', listener: (error: unknown) => void): unknown;
  sendCommand(...args: unknown[]): Promise<Reply>;
}

/** The adapter of @keyv/redis. */
export interface KeyvRedis {
  readonly client: NodeRedis;
  readonly namespace?: string | undefined;
  readonly keyPrefixSeparator: string;
  readonly noNamespaceAffectsAll: boolean;
  getClient(): Promise<NodeRedis>;
  isCluster(): boolean;
}

export function isKeyvRedis(adapter: unknown): adapter is KeyvRedis {
  const { getClient, client } = adapter as Partial<KeyvRedis>;
  return typeof getClient === 'function' && typeof client?.sendCommand === 'function';
}

/** As with ioredis, a copy of the client does the work where the client can be copied. */
export function nodeRedisServer(adapter: KeyvRedis): RedisServer {
  if (adapter.client.duplicate === undefined) return { open: () => sentinelSession(adapter) };
  return {
    open: (lost) => copySession(adapter, lost),
    cluster: adapter.isCluster() ? { keyPrefix: '' } : undefined,
  };
}

function copySession(adapter: KeyvRedis, lost: (reason: unknown) => void): Session<Evaluate> {
  const sockets = new AbortController();
  const client = adapter.client.duplicate!({
    commandOptions: undefined,
    clientSideCache: undefined,
    // `destroy()` misses a socket that is still connecting.
    socket: { ...adapter.client.options?.socket, signal: sockets.signal },
  });
  client.on('error', lost);

  const send: Evaluate = adapter.isCluster()
    ? (args) => client.sendCommand(args[1] === '0' ? undefined : args[2], false, ['EVAL', ...args])
    : (args) => client.sendCommand(['EVAL', ...args]);
  return {
    client: send,
    ready: client.connect(),
    close() {
      if (client.isOpen) client.destroy();
      sockets.abort();
    },
  };
}

function sentinelSession(adapter: KeyvRedis): Session<Evaluate> {
  return {
    client: (args) => adapter.client.sendCommand(false, ['EVAL', ...args]),
    ready: adapter.getClient(),
    close: () => undefined,
  };
}
