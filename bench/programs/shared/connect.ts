import { Redis } from 'ioredis';

/** How a peer reaches Redis. */
export interface RedisSettings {
  readonly url: string;
  readonly isPipelined?: boolean;
}

export async function connect({ url, isPipelined = false }: RedisSettings): Promise<Redis> {
  const client = new Redis(url, { enableAutoPipelining: isPipelined, lazyConnect: true });
  await client.connect();
  return client;
}

/** The least that a safe lock can do: one SET, and one cached script that checks the owner. */
export function bareLocks(client: Redis) {
  client.defineCommand('unlock', {
    numberOfKeys: 1,
    lua: `return redis.call('get', KEYS[1]) == ARGV[1] and redis.call('del', KEYS[1])`,
  });
  const scripted = client as Redis & { unlock(key: string, owner: string): Promise<unknown> };
  return {
    take: (key: string, owner: string, ms: number) => client.set(key, owner, 'PX', ms, 'NX'),
    free: (key: string, owner: string) => scripted.unlock(key, owner),
  };
}
