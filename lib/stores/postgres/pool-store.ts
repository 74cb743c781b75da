import { Socket } from 'node:net';
import type pg from 'pg';
import { type Borrowed, lentPoolSession, ownPoolSession } from '../sql/pool-session.js';
import { sqlStore } from '../sql/sql-store.js';
import type { SchedulingStore } from '../store.js';
import { postgresDialect, type Rows } from './dialect.js';

/** A store on the app's own pool. `table` is ready to be put in SQL. */
export function lentPoolStore(pool: pg.Pool, table: string): SchedulingStore {
  return sqlStore(postgresDialect(table), () => lentPoolSession(() => borrow(pool)));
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
  return sqlStore(postgresDialect(table), () => ownPoolSession(createPool, borrow));
}

/** A broken connection fails its query or leaves the pool. Unheard, its event would be a crash. */
function ignore(): void {}

async function borrow(pool: pg.Pool): Promise<Borrowed<Rows>> {
  const client = await pool.connect();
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
