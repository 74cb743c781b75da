import { Socket } from 'node:net';
import type pg from 'pg';
import { ignore } from '../../support/contain.js';
import { plainOptions, type Recipe, withRecipe } from '../recipe.js';
import type { Session } from '../shared/connection.js';
import type { Query } from '../sql/statement.js';
import { type Borrowed, lentPoolSession, ownPoolSession } from '../sql/pool-session.js';
import { sqlStore } from '../sql/sql-store.js';
import type { SchedulingStore } from '../store.js';
import { postgresDialect, type Rows } from './dialect.js';

/** They shape results or set up a session, and the store relies on neither. */
const NEEDLESS = ['types', 'log', 'Promise', 'onConnect', 'verify'];

/** A store on the app's own pool. `table` is ready to be put in SQL. */
export function lentPoolStore(pool: pg.Pool, table: string): SchedulingStore {
  return poolStore(pool.options ?? {}, table, (borrow) => lentPoolSession(() => borrow(pool)));
}

/** A store that opens a pool with `config`. `table` is ready to be put in SQL. */
export function ownPoolStore(
  Pool: typeof pg.Pool,
  config: pg.PoolConfig,
  table: string,
): SchedulingStore {
  const createPool = (track: (socket: Socket) => Socket): pg.Pool => {
    // A connector, such as that of Cloud SQL, brings its own kind of socket.
    const stream = config.stream ?? (() => track(new Socket()));
    return new Pool({ ...config, stream }).on('error', ignore);
  };
  return poolStore(config, table, (borrow) => ownPoolSession(createPool, borrow));
}

// An app can set the search path as each connection opens. Another thread would not, so it is told
// the schema that these connections find the table in.
function poolStore(
  config: object,
  table: string,
  open: (borrow: (pool: pg.Pool) => Promise<Borrowed<Rows>>) => Session<Query<Rows>>,
): SchedulingStore {
  let fullName = table.includes('"."') ? table : undefined;
  async function borrowAndLocate(pool: pg.Pool): Promise<Borrowed<Rows>> {
    const connection = await borrow(pool);
    const query: Query<Rows> = async (text) => {
      fullName ??= await fullNameOf(table, connection.query);
      return connection.query(text);
    };
    return fullName ? connection : { ...connection, query };
  }
  const describe = (): Recipe => ({
    driver: 'pg',
    options: plainOptions(config, NEEDLESS),
    table: fullName ?? table,
  });
  const store = sqlStore(postgresDialect(table), () => open(borrowAndLocate));
  return withRecipe(store, describe);
}

/** Where the table is, or else where it will be created. */
async function fullNameOf(table: string, query: Query<Rows>): Promise<string | undefined> {
  const [row] = await query(`
    SELECT coalesce(
      (SELECT nspname FROM pg_class JOIN pg_namespace AS n ON n.oid = relnamespace
       WHERE pg_class.oid = to_regclass('${table}')),
      current_schema()
    )::text`);
  return row?.[0] ? `"${row[0].replaceAll('"', '""')}".${table}` : undefined;
}

async function borrow(pool: pg.Pool): Promise<Borrowed<Rows>> {
  const client = await pool.connect();
  // A broken connection fails its query or leaves the pool. Unheard, its event would be a crash.
  client.on('error', ignore);
  return {
    async query(text) {
      const results = await client.query<Rows[number]>({ text, rowMode: 'array' });
      return [results].flat().at(-1)!.rows;
    },
    release() {
      client.off('error', ignore);
      client.release();
    },
    destroy: () => client.release(true),
  };
}
