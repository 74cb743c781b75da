import type { Cluster, Redis, RedisOptions } from 'ioredis';
import type { NodeRedis } from '../stores/redis/node-redis-server.js';
import { startupNodesOf } from './compat/drivers/ioredis.js';

// Each function names a database in one spelling, and without credentials. So two connections to
// one database compare equal, and the name is fit for a message.

/** The options of ioredis, or of a pg pool. */
export interface ConnectionOptions extends Pick<RedisOptions, 'sentinels' | 'name' | 'path'> {
  readonly url?: string | undefined;
  readonly connectionString?: string | undefined;
  readonly host?: string | undefined;
  readonly port?: number | string | undefined;
  readonly db?: number | string | undefined;
  readonly database?: string | undefined;
  readonly schema?: string | undefined;
}

export function redisAddress(options: ConnectionOptions): string {
  const url = parse(options.url);
  const db = Number(url?.pathname.slice(1) || url?.searchParams.get('db') || options.db || 0);
  if (options.sentinels) {
    const sentinels = options.sentinels.map(({ host, port }) => endpoint(host, port || 26379));
    return `Redis "${options.name}" behind ${sentinels.sort().join(' ')}, database ${db}`;
  }
  const server = endpoint(url?.hostname || options.host, url?.port || options.port || 6379);
  return `Redis at ${options.path ?? server}, database ${db}`;
}

export function ioredisAddress(client: Redis | Cluster): string {
  if (!client.isCluster) return redisAddress((client as Redis).options);
  const nodes = startupNodesOf(client as Cluster).map((node) => {
    if (typeof node === 'object') return redisAddress(node);
    if (typeof node === 'number') return redisAddress({ port: node });
    return redisAddress({ url: node.includes('://') ? node : `redis://${node}` });
  });
  return `a Cluster of ${nodes.sort().join(' and ')}`;
}

export function nodeRedisAddress({ options }: NodeRedis): string {
  return redisAddress({ ...options?.socket, url: options?.url, db: options?.database });
}

export function postgresAddress(options: ConnectionOptions): string {
  // pg allows a user with no host, which `URL` does not.
  const url = parse(options.connectionString?.replace('@/', '@localhost/'));
  const host = url?.searchParams.get('host') || url?.hostname || options.host;
  const database = url?.pathname.slice(1) || options.database || 'by default';
  return `Postgres at ${endpoint(host, url?.port || options.port || 5432)}, database ${database}`;
}

function parse(url: string | undefined): URL | undefined {
  return url !== undefined && URL.canParse(url) ? new URL(url) : undefined;
}

function endpoint(host: string | undefined, port: number | string): string {
  const name = (host ?? '').trim().toLowerCase();
  return `${['', '127.0.0.1', '::1', '[::1]'].includes(name) ? 'localhost' : name}:${Number(port)}`;
}
