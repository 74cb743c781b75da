import { lookup } from 'node:dns';
import type { Cluster, ClusterOptions, Redis, RedisOptions } from 'ioredis';
import { startupNodesOf } from '../../nest/compat/drivers/ioredis.js';
import { plainOptions, type Recipe } from '../recipe.js';

const NEEDLESS = [
  'retryStrategy',
  'reconnectOnError',
  'sentinelRetryStrategy',
  'sentinelReconnectStrategy',
  'preferredSlaves',
  'clusterRetryStrategy',
  'clusterNodeRetryStrategy',
  'scaleReads',
  'resolveSrv',
  'scripts',
];

export function recipeOfOptions(options: RedisOptions, url?: string): Recipe {
  return { driver: 'ioredis', redis: { url, options: plainOptions(options, NEEDLESS) } };
}

export function recipeOfClient(client: Redis | Cluster): Recipe {
  if (!client.isCluster) return recipeOfOptions(client.options as RedisOptions);
  const { options } = client as Cluster;
  const nodes = startupNodesOf(client as Cluster);
  const needless = isUsualLookup(options) ? [...NEEDLESS, 'dnsLookup'] : NEEDLESS;
  const redis = plainOptions({ options, nodes }, needless) as { options: object };
  return { driver: 'ioredis', redis };
}

/** Whether it is Node's own, or the one that hands a name back, as ioredis advises for TLS. */
function isUsualLookup({ dnsLookup = lookup }: ClusterOptions): boolean {
  if (dnsLookup === lookup) return true;
  let answer: unknown;
  dnsLookup('localhost', (_error, address) => (answer = address));
  return answer === 'localhost';
}
