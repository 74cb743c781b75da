import { Socket } from 'node:net';
import pg from 'pg';
import { readUrl, type Usage } from '../shared/url.js';
import { readTable, type SqlStoreOptions } from '../sql/dialect.js';
import { type Borrowed, lentPoolSession, ownPoolSession } from '../sql/pool-session.js';
import { sqlStore } from '../sql/sql-store.js';
import type { SchedulingStore } from '../store.js';
import { postgresDialect, type Rows } from './dialect.js';

export type { SqlStoreOptions } from '../sql/dialect.js';

/** A `Pool` of pg. */
export interface PostgresPool {
  readonly totalCount: number;
  connect(): Promise<unknown>;
}

const USAGE: Usage = {
  factory: 'postgresStore',
  takes: 'a URL such as postgres://user@localhost/shop, or a Pool (not a Client) of pg',
  protocols: ['postgres', 'postgresql'],
};

/** Keeps everything in one Postgres table, which it creates if need be. It never ends your pool. */
export function postgresStore(
  target: string | PostgresPool | undefined,
  options: SqlStoreOptions = {},
): SchedulingStore {
  const dialect = postgresDialect(readTable(USAGE.factory, options, '"'));
  if (isPool(target)) return sqlStore(dialect, () => lentPoolSession(() => borrow(target)));

  // pg allows a user with no host, as in postgres://me@/shop?host=/run/postgresql. `URL` does not.
  readUrl(USAGE, typeof target === 'string' ? target.replace('@/', '@localhost/') : target);
  const connectionString = (target as string).trim();
  const createPool = (track: (socket: Socket) => Socket): pg.Pool =>
    new pg.Pool({ connectionString, stream: () => track(new Socket()) }).on('error', ignore);
  return sqlStore(dialect, () => ownPoolSession(createPool, borrow));
}

function isPool(target: unknown): target is pg.Pool {
  const pool = target as Partial<pg.Pool> | null | undefined;
  return typeof pool?.connect === 'function' && typeof pool.totalCount === 'number';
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
