import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { startDynamodb } from '../../test/support/dynamodb-server.js';
import { startMemcached } from '../../test/support/memcached-server.js';
import { startMysql } from '../../test/support/mysql-server.js';
import { startPostgres } from '../../test/support/postgres-server.js';
import { type Bench, type Case, OURS, type Scenario } from '../harness/scenario.js';
import type { LockerOptions } from '../programs/shared/lockers.js';
import type { StoreName } from '../programs/shared/stores.js';
import {
  countCallers,
  CPU_EACH,
  prepareLocking,
  RATE,
  THROUGHPUT_ROUNDS,
} from './shared/throughput.js';

type Prepare = ReturnType<typeof preparer>;

const KNEX_POOL_SIZE = 10;
const UNRIVALLED: StoreName[] = [
  'memory',
  'file',
  'redis',
  'cache-manager',
  'memcached',
  'mysql',
  'dynamodb',
];

export const stores: Scenario = {
  name: 'stores',
  title: 'Lock and release on each store',
  method:
    'Each caller has a key of its own. The servers are local and keep their default durability. ' +
    'mysql is MariaDB, cache-manager sits on Redis, and dynamodb is the dynalite emulator, ' +
    "whose speed says nothing of the service's.",
  tables: ['ratios', 'figures'],
  cases(bench) {
    const prepare = preparer(bench);
    return [1, 64].flatMap((callers) => [
      postgresCase(prepare, callers),
      otherStoresCase(prepare, callers),
    ]);
  },
};

function postgresCase(prepare: Prepare, callers: number): Case {
  const isCrowded = callers > KNEX_POOL_SIZE;
  return {
    name: `Postgres, ${countCallers(callers)}`,
    rounds: THROUGHPUT_ROUNDS,
    metrics: [{ ...RATE, targets: [{ ratio: isCrowded ? 2 : 0.85 }] }, CPU_EACH],
    contestants: [
      { name: OURS, isOurs: true, prepare: prepare('ours', 'postgres', callers) },
      ...(isCrowded ? [KNEX_POOL_SIZE, callers] : [KNEX_POOL_SIZE]).map((connections) => ({
        name: `@verrou/core, pool of ${connections}`,
        prepare: prepare('verrou', 'postgres', callers, connections),
      })),
    ],
  };
}

function otherStoresCase(prepare: Prepare, callers: number): Case {
  return {
    name: countCallers(callers),
    rounds: 3,
    metrics: [RATE, CPU_EACH],
    contestants: UNRIVALLED.map((store) => ({
      name: store,
      isOurs: true,
      prepare: prepare('ours', store, callers),
    })),
  };
}

/** Starts each server when it is first needed. */
function preparer(bench: Bench) {
  const urls = new Map<StoreName, string>();

  async function urlOf(store: StoreName) {
    if (!urls.has(store)) {
      const server = await startServerFor(store);
      if (server) bench.defer(server.stop);
      urls.set(store, server?.url ?? bench.redis.url);
    }
    return urls.get(store)!;
  }

  return (
      library: LockerOptions['library'],
      store: StoreName,
      callers: number,
      connections?: number,
    ) =>
    async () =>
      prepareLocking(bench, { library, store, url: await urlOf(store), callers, connections });
}

async function startServerFor(store: StoreName) {
  switch (store) {
    case 'postgres':
      return startPostgres();
    case 'mysql':
      return startMysql();
    case 'memcached':
      return startQuietMemcached();
    case 'dynamodb': {
      const { port, stop } = await startDynamodb();
      return { url: `http://127.0.0.1:${port}`, stop };
    }
    case 'file': {
      const directory = await mkdtemp(join(tmpdir(), 'scheduling-bench-'));
      return { url: directory, stop: () => rm(directory, { recursive: true }) };
    }
  }
}

/** The tests' memcached logs every command, which would be most of what is measured. */
async function startQuietMemcached() {
  const server = await startMemcached();
  const socket = connect(server.port, '127.0.0.1');
  socket.write('verbosity 0\r\n');
  await once(socket, 'data');
  socket.destroy();
  return server;
}
