import { Redis } from 'ioredis';
import { afterAll, expect } from 'vitest';
import { eventually } from './eventually.js';
import { freePort } from './free-port.js';
import { startRedis } from './redis-server.js';

const host = '127.0.0.1';

/** One command, on a connection of its own. */
export async function askRedis(port: number, command: string, ...args: (string | number)[]) {
  const client = new Redis({ host, port });
  return client.call(command, ...args).finally(() => client.disconnect());
}

/** A Redis Cluster of three masters, until the test file ends. */
export async function startRedisCluster() {
  const nodes = [];
  for (const [first, last] of [
    [0, 5000],
    [5001, 11_000],
    [11_001, 16_383],
  ] as const) {
    const busPort = await freePort();
    const node = await startRedis({
      args: ['--cluster-enabled', 'yes', '--cluster-port', String(busPort)],
    });
    afterAll(node.stop);
    await askRedis(node.port, 'CLUSTER', 'ADDSLOTSRANGE', first, last);
    for (const { port } of nodes) await askRedis(port, 'CLUSTER', 'MEET', host, node.port, busPort);
    nodes.push(node);
  }
  for (const { port } of nodes) await untilClusterIsUp(port);
  return nodes;
}

function untilClusterIsUp(port: number) {
  const check = async () => expect(await askRedis(port, 'CLUSTER', 'INFO')).toMatch(/state:ok/);
  return eventually(check);
}
