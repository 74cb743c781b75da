import { ignore } from '../../support/contain.js';
import { plainOptions, type Recipe } from '../recipe.js';
import type { Session } from '../shared/connection.js';
import type { Evaluate, Reply } from './reply.js';
import type { RedisServer } from './script-runner.js';

/** What we use of a client or cluster of node-redis 4 or 5. */
export interface NodeRedis {
  readonly isOpen: boolean;
  readonly options?: {
    readonly url?: string;
    readonly username?: string;
    readonly password?: string;
    readonly database?: number;
    readonly socket?: { readonly host?: string; readonly port?: number; readonly path?: string };
  };
  /** Only a cluster has them. */
  readonly masters?: unknown;
  connect(): Promise<unknown>;
  disconnect(): Promise<unknown>;
  duplicate(overrides: object): NodeRedis;
  on(event: 'error', listener: (error: unknown) => void): unknown;
  sendCommand(...args: unknown[]): Promise<Reply>;
}

const NEEDLESS = [
  'reconnectStrategy',
  'signal',
  'modules',
  'functions',
  'scripts',
  'commandOptions',
  'clientSideCache',
];

/** Judged by shape, because we do not depend on node-redis. */
export function isNodeRedisClient(value: unknown): value is NodeRedis {
  const client = value as Partial<NodeRedis> | null | undefined;
  const methods = [client?.duplicate, client?.sendCommand];
  return methods.every((method) => typeof method === 'function') && 'isOpen' in client!;
}

/** As with ioredis, a copy of the client does the work. */
export function nodeRedisServer(client: NodeRedis): RedisServer {
  const describe = (): Recipe => recipeOf(client);
  return { open: (lost) => openSession(client, lost), isCluster: isCluster(client), describe };
}

function recipeOf(client: NodeRedis): Recipe {
  if (isCluster(client)) throw new Error('another thread cannot open a cluster of node-redis');
  const { options = {} } = client;
  // node-redis makes a provider out of a plain user and password, and will do so again.
  const derived = options.username || options.password ? ['credentialsProvider'] : [];
  return { driver: '@redis/client', options: plainOptions(options, [...NEEDLESS, ...derived]) };
}

function isCluster(client: NodeRedis): boolean {
  return 'masters' in client;
}

function openSession(original: NodeRedis, lost: (reason: unknown) => void): Session<Evaluate> {
  const sockets = new AbortController();
  const client = original.duplicate({
    commandOptions: undefined,
    clientSideCache: undefined,
    legacyMode: false,
    // `disconnect()` misses a socket that is still connecting.
    socket: { ...original.options?.socket, signal: sockets.signal },
  });
  client.on('error', lost);

  return {
    client: isCluster(client)
      ? (args) =>
          client.sendCommand(args[1] === '0' ? undefined : args[2], false, ['EVAL', ...args])
      : (args) => client.sendCommand(['EVAL', ...args]),
    ready: client.connect(),
    close() {
      if (client.isOpen) client.disconnect().catch(ignore);
      sockets.abort();
    },
  };
}
