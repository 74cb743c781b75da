import type { Cluster, ClusterNode } from 'ioredis';
import { unsupported } from '../unsupported.js';

/** The addresses that a cluster was given. Its public `nodes()` is empty until it connects. */
export function startupNodesOf(cluster: Cluster): ClusterNode[] {
  const nodes: unknown = Reflect.get(cluster, 'startupNodes');
  if (!Array.isArray(nodes)) throw unsupported('ioredis', 'learn the addresses of a Cluster');
  return nodes as ClusterNode[];
}
