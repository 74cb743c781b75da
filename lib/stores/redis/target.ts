import type { Redis, RedisOptions } from 'ioredis';
import { readUrl, refuseTarget, type UrlUsage } from '../shared/url.js';
import { recipeOfOptions } from './ioredis-recipe.js';
import { ioredisServer, isIoredisClient, OVERRIDES, serverBehind } from './ioredis-server.js';
import type { RedisServer } from './script-runner.js';

/** The options of ioredis. As in BullMQ, a `url` among them wins over the rest. */
export type RedisStoreOptions = RedisOptions & { url?: string | undefined };

const USAGE: UrlUsage = {
  factory: 'redisStore',
  takes: 'a URL such as redis://localhost:6379, ioredis options or an ioredis client',
  protocols: ['redis', 'rediss'],
};

/** `Client` is passed in, since the main entry must not import the optional ioredis. */
export function serverAt(Client: typeof Redis, target: unknown): RedisServer {
  if (isIoredisClient(target)) return serverBehind(target);
  if (typeof target !== 'object' || target === null) return serverAtUrl(Client, target, {});
  if (Array.isArray(target)) {
    refuseTarget(USAGE, 'it was given an array. For a Cluster, pass new Cluster(nodes)');
  }
  if ('duplicate' in target || 'then' in target) {
    refuseTarget(USAGE, 'it was given a promise or the client of another library');
  }
  const { url, ...options } = target as RedisStoreOptions;
  // With nothing else to go by, an unset variable must not fall back to localhost.
  const hasAddress = Boolean(options.host ?? options.port ?? options.path ?? options.sentinels);
  if (url || ('url' in target && !hasAddress)) return serverAtUrl(Client, url, options);
  return {
    ...ioredisServer(() => new Client({ ...options, ...OVERRIDES }), options.keyPrefix),
    describe: () => recipeOfOptions(options),
  };
}

function serverAtUrl(Client: typeof Redis, text: unknown, options: RedisOptions): RedisServer {
  const url = readUrl(USAGE, text);
  if (url.hostname === '') refuseTarget(USAGE, 'the URL has no host');
  if (!/^\/?\d*$/.test(url.pathname)) {
    refuseTarget(USAGE, 'the path of the URL is not a database number');
  }
  const keyPrefix = url.searchParams.get('keyPrefix') ?? options.keyPrefix;
  return {
    ...ioredisServer(() => new Client(url.href, { ...options, ...OVERRIDES }), keyPrefix),
    describe: () => recipeOfOptions(options, url.href),
  };
}
