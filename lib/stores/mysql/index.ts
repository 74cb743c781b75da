import { connect, type Socket } from 'node:net';
import type { Pool as CallbackPool } from 'mysql2';
import { type ConnectionOptions, createPool, type Pool } from 'mysql2/promise';
import { readUrl, refuseTarget, type Usage } from '../shared/url.js';
import { readTable, type SqlStoreOptions } from '../sql/dialect.js';
import { type Borrowed, lentPoolSession, ownPoolSession } from '../sql/pool-session.js';
import { sqlStore } from '../sql/sql-store.js';
import type { SchedulingStore } from '../store.js';
import { mysqlDialect, type Result } from './dialect.js';

export type { SqlStoreOptions } from '../sql/dialect.js';

/** A pool of mysql2, with promises or with callbacks. */
export interface MysqlPool {
  getConnection(...args: never[]): unknown;
}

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
    const pool = 'promise' in target ? target.promise() : target;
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

function isPool(target: unknown): target is Pool | CallbackPool {
  return typeof (target as Partial<Pool> | null | undefined)?.getConnection === 'function';
}

function openSocket({ socketPath, host, port = 3306 }: ConnectionOptions): Socket {
  return socketPath ? connect(socketPath) : connect({ host, port, noDelay: true, keepAlive: true });
}

async function borrow(pool: Pool): Promise<Borrowed<Result>> {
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
