import pg from 'pg';
import { readUrl, type UrlUsage } from '../shared/url.js';
import { readTable, type SqlStoreOptions } from '../sql/dialect.js';
import type { SchedulingStore } from '../store.js';
import { lentPoolStore, ownPoolStore } from './pool-store.js';

export type { SqlStoreOptions } from '../sql/dialect.js';

/** A `Pool` of pg. */
export interface PostgresPool {
  readonly totalCount: number;
  connect(): Promise<unknown>;
}

const USAGE: UrlUsage = {
  factory: 'postgresStore',
  takes: 'a URL such as postgres://user@localhost/shop, or a Pool (not a Client) of pg',
  protocols: ['postgres', 'postgresql'],
};

/** Keeps everything in one Postgres table, which it creates if need be. It never ends your pool. */
export function postgresStore(
  target: string | PostgresPool | undefined,
  options: SqlStoreOptions = {},
): SchedulingStore {
  const table = readTable(USAGE.factory, options, '"');
  if (isPool(target)) return lentPoolStore(target, table);

  // pg allows a user with no host, as in postgres://me@/shop?host=/run/postgresql. `URL` does not.
  readUrl(USAGE, typeof target === 'string' ? target.replace('@/', '@localhost/') : target);
  return ownPoolStore(pg.Pool, { connectionString: (target as string).trim() }, table);
}

function isPool(target: unknown): target is pg.Pool {
  const pool = target as Partial<pg.Pool> | null | undefined;
  return typeof pool?.connect === 'function' && typeof pool.totalCount === 'number';
}
