import { connect, type Socket } from 'node:net';
import { promisify } from 'node:util';
import type { Pool as CallbackPool, PoolNamespace } from 'mysql2';
import { type ConnectionOptions, createPool, type Pool, type PoolConnection } from 'mysql2/promise';
import { readUrl, refuseTarget, type Usage } from '../shared/url.js';
import { readTable, type SqlStoreOptions } from '../sql/dialect.js';
import { type Borrowed, lentPoolSession, ownPoolSession } from '../sql/pool-session.js';
import { sqlStore } from '../sql/sql-store.js';
import type { SchedulingStore } from '../store.js';
import { mysqlDialect, type Result } from './dialect.js';

export type { SqlStoreOptions } from '../sql/dialect.js';

/** A pool of mysql2, or the `of()` of a `PoolCluster`, with promises or with callbacks. */
export interface MysqlPool {
  getConnection(...args: never[]): unknown;
}

type Lender = Pick<Pool, 'getConnection'>;

const USAGE: Usage = {
  factory: 'mysqlStore',
  takes: 'a URL such as mysql://user@localhost/shop, or a pool of mysql2',
  protocols: ['mysql', 'mariadb'],
};
const IN_TRANSACTION = 1;

/**
 * Keeps everything in one MySQL or MariaDB table, which it creates if need be. It never ends your
 * pool.
 */
export function mysqlStore(
  target: string | MysqlPool | undefined,
  options: SqlStoreOptions = {},
): SchedulingStore {
  const table = readTable(USAGE.factory, options, '`');
  const dialect = mysqlDialect(table);
  if (isPool(target)) {
    const pool = withPromises(target);
    return sqlStore(dialect, () => lentPoolSession(() => borrow(pool)));
  }

  const url = readUrl(USAGE, target);
  if (url.pathname.length <= 1 && !table.includes('.')) {
    refuseTarget(USAGE, 'the URL names no database');
  }
  const create = (track: (socket: Socket) => Socket): Pool =>
    createPool({
      uri: url.href,
      stream: ({ config }: { config: ConnectionOptions }) => track(openSocket(config)),
    });
  return sqlStore(dialect, () => ownPoolSession(create, borrow));
}

function isPool(target: unknown): target is Pool | CallbackPool | PoolNamespace {
  return typeof (target as Partial<Pool> | null | undefined)?.getConnection === 'function';
}

function withPromises(pool: Pool | CallbackPool | PoolNamespace): Lender {
  if ('promise' in pool) return pool.promise();
  if ('of' in pool) {
    refuseTarget(
      USAGE,
      'it was given a whole PoolCluster, whose servers could each grant the same lock. ' +
        "Name the primary, as in cluster.of('primary')",
    );
  }
  // With callbacks, what `of()` gives has no `promise()`, but its connections do.
  if (!('_cluster' in pool)) return pool as Pool;
  const getConnection = promisify((pool as PoolNamespace).getConnection).bind(pool);
  return {
    getConnection: async () => (await getConnection()).promise() as unknown as PoolConnection,
  };
}

function openSocket({ socketPath, host, port = 3306 }: ConnectionOptions): Socket {
  return socketPath ? connect(socketPath) : connect({ host, port, noDelay: true, keepAlive: true });
}

async function borrow(pool: Lender): Promise<Borrowed<Result>> {
  const connection = await pool.getConnection();
  return {
    async query(sql) {
      const [rows] = await connection.query({
        sql,
        rowsAsArray: true,
        nestTables: false,
        typeCast: (field) => field.buffer(),
      });
      const result = rows as Result;
      if (!Array.isArray(result) && result.serverStatus & IN_TRANSACTION) {
        throw new Error('The connection is inside a transaction. The store needs autocommit.');
      }
      return result;
    },
    release: () => connection.release(),
    destroy: () => connection.destroy(),
  };
}
