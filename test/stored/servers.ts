import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { expect, vi } from 'vitest';
import { freePort } from '../support/free-port.js';
import { startMysql } from '../support/mysql-server.js';
import { startPostgres } from '../support/postgres-server.js';
import { startRedis } from '../support/redis-server.js';

const host = '127.0.0.1';

async function ask({ port }, ...command) {
  const client = new Redis({ host, port });
  return client.call(...command).finally(() => client.disconnect());
}

async function startCluster() {
  const nodes = [];
  for (const slots of [
    [0, 5000],
    [5001, 11_000],
    [11_001, 16_383],
  ]) {
    const busPort = await freePort();
    const node = await startRedis({
      args: ['--cluster-enabled', 'yes', '--cluster-port', `${busPort}`],
    });
    await ask(node, 'CLUSTER', 'ADDSLOTSRANGE', ...slots);
    for (const other of nodes) await ask(other, 'CLUSTER', 'MEET', host, node.port, busPort);
    nodes.push(node);
  }
  for (const node of nodes) {
    await vi.waitFor(
      async () => expect(await ask(node, 'CLUSTER', 'INFO')).toMatch(/state:ok/),
      60_000,
    );
  }
  return { url: nodes[0].url, stop: () => Promise.all(nodes.map((node) => node.stop())) };
}

async function makeDirectory() {
  const url = await mkdtemp(join(tmpdir(), 'scheduling-stored-'));
  return { url, stop: () => rm(url, { recursive: true, force: true }) };
}

/** Each resolves to a `url` for the same key of `OPEN`, and to `stop`. */
export const START = {
  redis: () => startRedis({ persistent: true }),
  cluster: startCluster,
  postgres: startPostgres,
  mysql: startMysql,
  file: makeDirectory,
};
