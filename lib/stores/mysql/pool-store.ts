import { connect, type Socket } from 'node:net';
import type { Pool as CallbackPool, PoolNamespace } from 'mysql2';
import { type ConnectionOptions, createPool, type Pool, type PoolConnection } from 'mysql2/promise';
import { connectionConfigOf } from '../../nest/compat/drivers/mysql2.js';
import { isThenable } from '../../support/contain.js';
import { plainOptions, type Recipe, withRecipe } from '../recipe.js';
import { type Borrowed, lentPoolSession, ownPoolSession } from '../sql/pool-session.js';
import { sqlStore } from '../sql/sql-store.js';
import type { SchedulingStore } from '../store.js';
import { mysqlDialect, type Result } from './dialect.js';

export type AnyPool = Pool | CallbackPool | PoolNamespace;

type Lender = Pick<Pool, 'getConnection'>;

const IN_TRANSACTION = 1;
/** A pool keeps its options mixed with what it has worked out, which mysql2 does not take back. */
const CONNECTION_OPTIONS = [
  'host',
  'port',
  'localAddress',
  'socketPath',
  'stream',
  'ssl',
  'database',
  'user',
  'password',
  'password2',
  'password3',
  'passwordSha1',
  'authPlugins',
  'authSwitchHandler',
  'insecureAuth',
  'enableCleartextPlugin',
  'allowPublicKeyRetrieval',
  'serverPublicKey',
];

/** A store on the app's own pool. `table` is ready to be put in SQL. */
export function lentPoolStore(pool: AnyPool, table: string): SchedulingStore {
  const lender = withPromises(pool);
  const store = sqlStore(mysqlDialect(table), () => lentPoolSession(() => borrow(lender)));
  return withRecipe(store, () => recipeFor(optionsOf(pool), table));
}

/** A store that opens a pool with `options`. `table` is ready to be put in SQL. */
export function ownPoolStore(options: ConnectionOptions, table: string): SchedulingStore {
  const create = (track: (socket: Socket) => Socket): Pool =>
    createPool({
      ...options,
      stream: ({ config }: { config: ConnectionOptions }) => track(openSocket(config)),
    });
  const store = sqlStore(mysqlDialect(table), () => ownPoolSession(create, borrow));
  return withRecipe(store, () => recipeFor(options, table));
}

function recipeFor(options: object, table: string): Recipe {
  return { driver: 'mysql2/promise', options: plainOptions(options), table };
}

function optionsOf(pool: AnyPool): object {
  const config = connectionConfigOf(pool);
  if (!config) throw new Error('another thread cannot open a PoolCluster');
  const given = Object.entries(config).filter(([, value]) => value);
  return Object.fromEntries(given.filter(([name]) => CONNECTION_OPTIONS.includes(name)));
}

function withPromises(pool: AnyPool): Lender {
  if ('promise' in pool) return pool.promise();
  return { getConnection: () => connectionOf(pool as PoolNamespace) };
}

// Nothing public tells an `of()` with callbacks from one with promises, so it may answer either way.
function connectionOf(pool: PoolNamespace): Promise<PoolConnection> {
  return new Promise((resolve, reject) => {
    const promised: unknown = pool.getConnection((error, connection) =>
      error ? reject(error) : resolve(connection.promise() as unknown as PoolConnection),
    );
    if (isThenable(promised)) resolve(promised as Promise<PoolConnection>);
  });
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
