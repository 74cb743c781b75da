import { unwrapCluster } from '../../nest/compat/drivers/mysql2.js';
import { readUrl, refuseTarget, type UrlUsage } from '../shared/url.js';
import { readTable, type SqlStoreOptions } from '../sql/dialect.js';
import type { SchedulingStore } from '../store.js';
import { type AnyPool, lentPoolStore, ownPoolStore } from './pool-store.js';

export type { SqlStoreOptions } from '../sql/dialect.js';

/** A pool of mysql2, or the `of()` of a `PoolCluster`, with promises or with callbacks. */
export interface MysqlPool {
  getConnection(...args: never[]): unknown;
}

const USAGE: UrlUsage = {
  factory: 'mysqlStore',
  takes: 'a URL such as mysql://user@localhost/shop, or a pool of mysql2',
  protocols: ['mysql', 'mariadb'],
};

/**
 * Keeps everything in one MySQL or MariaDB table, which it creates if need be. It never ends your
 * pool.
 */
export function mysqlStore(
  target: string | MysqlPool | undefined,
  options: SqlStoreOptions = {},
): SchedulingStore {
  const table = readTable(USAGE.factory, options, '`');
  if (isPool(target)) {
    const pool = unwrapCluster(target);
    if ('of' in pool) {
      refuseTarget(
        USAGE,
        'it was given a whole PoolCluster, whose servers could each grant the same lock. ' +
          "Name the primary, as in cluster.of('primary')",
      );
    }
    return lentPoolStore(pool, table);
  }

  const url = readUrl(USAGE, target);
  if (url.pathname.length <= 1 && !table.includes('.')) {
    refuseTarget(USAGE, 'the URL names no database');
  }
  return ownPoolStore({ uri: url.href }, table);
}

function isPool(target: unknown): target is AnyPool {
  return typeof (target as Partial<MysqlPool> | null | undefined)?.getConnection === 'function';
}
