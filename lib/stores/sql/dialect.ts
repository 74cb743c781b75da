import { checkOptions, checkValue } from '../../support/options.js';
import type { IndexDialect } from './index-dialect.js';
import type { Query, Table } from './statement.js';

/** A swap or a write. */
export interface RowChange {
  readonly key: string;
  readonly isWrite: boolean;
  readonly expected: string | undefined;
  readonly next: string;
  readonly ttlMs: number;
}

/** The database's clock in epoch milliseconds, with the live values of the keys asked for. */
export interface Snapshot {
  readonly values: ReadonlyMap<string, string>;
  readonly now: number;
}

/** Longer values travel alone, so that no statement nears a server's packet limit. */
export const LONGEST_BATCHED_TEXT = 8000;

/** What differs between databases. */
export interface Dialect<Result> extends Table<Result> {
  readonly name: string;
  readonly index: IndexDialect<Result>;
  /** The most changes that `apply` takes. */
  readonly batchSize: number;
  select(query: Query<Result>, keys: readonly string[]): Promise<Snapshot>;
  /**
   * Makes the changes, whose keys differ, in one statement that locks their rows in the order given.
   * Returns the keys that it wrote, and the time if that came at no cost.
   */
  apply(
    query: Query<Result>,
    changes: readonly RowChange[],
  ): Promise<{ written: ReadonlySet<string>; now?: number }>;
  /** Deletes up to `limit` expired rows, and says how many. */
  sweep(query: Query<Result>, limit: number): Promise<number>;
}

/** Options of the SQL stores. */
export interface SqlStoreOptions {
  /** The table, with its schema if need be. The default is `scheduling_store`. */
  table?: string;
}

/** The table's name, ready to be put in SQL. */
export function readTable(factory: string, options: SqlStoreOptions, quote: string): string {
  checkOptions(`${factory}()`, options, ['table']);
  const { table = 'scheduling_store' } = options;
  checkValue(
    typeof table === 'string' && /^([\w-]{1,63}\.)?[\w-]{1,63}$/.test(table.trim()),
    `The table of ${factory}()`,
    'a name such as "locks" or "jobs.locks"',
    table,
  );
  return quote + table.trim().replace('.', `${quote}.${quote}`) + quote;
}

/** Text travels as hex, out of the reach of escaping rules and character sets. */
export function toHex(text: string): string {
  return Buffer.from(text).toString('hex');
}

export function fromHex(hex: string): string {
  return Buffer.from(hex, 'hex').toString();
}

/** Reads rows of a key and a hex value, and one row of null and the time in microseconds. */
export function toSnapshot(rows: readonly (readonly [string | null, string])[]): Snapshot {
  const values = new Map<string, string>();
  let now = NaN;
  for (const [key, text] of rows) {
    if (key === null) now = Number(text) / 1000;
    else values.set(key, fromHex(text));
  }
  return { values, now };
}
