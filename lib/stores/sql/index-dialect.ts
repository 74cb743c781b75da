import { hash } from 'node:crypto';
import type { ScanOptions, ScoredValue } from '../store.js';
import type { Query, Table } from './statement.js';

/** A swap that creates, replaces or deletes an entry. */
export interface EntryChange {
  readonly collection: string;
  readonly id: string;
  readonly expected: string | undefined;
  readonly next: ScoredValue | undefined;
}

export type ChangeKind = 'create' | 'replace' | 'delete';

/** An entry with its id and value in hex. A row with no id has a number in place of the score. */
export type EntryRow = readonly [id: string | null, score: string | null, value: string | null];

/**
 * What differs between databases in the table of the index. The methods that give SQL give a
 * SELECT of `EntryRow`s, in any order.
 */
export interface IndexDialect<Result> extends Table<Result> {
  /** The most changes that `apply` takes. */
  readonly batchSize: number;
  /** Runs a SELECT from one of the methods below, and adds the time in epoch milliseconds. */
  select(query: Query<Result>, sql: string): Promise<{ rows: EntryRow[]; now: number }>;
  /** The entries with these ids, of which there is at least one. */
  byIds(collection: string, ids: readonly string[]): string;
  /** The lowest `limit` entries up to `through`, and a row with the lowest score above that. */
  byScore(collection: string, options: ScanOptions): string;
  /** The first `limit` entries from the id `start` on, and below the id `end`. Both are in hex. */
  byRange(collection: string, start: string, end: string, limit: number): string;
  /** A row with the number of entries up to `through`. */
  count(collection: string, through: number): string;
  /**
   * Makes the changes, whose entries differ, in one statement that locks their rows in the order
   * given. Returns the positions of those that it made, and the time if that came at no cost.
   */
  apply(
    query: Query<Result>,
    kind: ChangeKind,
    changes: readonly EntryChange[],
  ): Promise<{ made: ReadonlySet<number>; now?: number }>;
}

const LONGEST_NAME = 63;

/** Another table beside `table`. Both names are quoted. */
export function tableBeside(table: string, suffix: string): string {
  return table.replace(/[\w-]+(?=.$)/, (name) => {
    if (name.length + suffix.length <= LONGEST_NAME) return name + suffix;
    // Postgres would cut the name short, perhaps to that of another table.
    const ending = `_${hash('sha256', name).slice(0, 8)}${suffix}`;
    return name.slice(0, LONGEST_NAME - ending.length) + ending;
  });
}

/** Parts the rows of a SELECT from the one that holds the time in microseconds as its value. */
export function takeClock(rows: readonly EntryRow[]): { rows: EntryRow[]; now: number } {
  const clock = rows.find(([id, , value]) => id === null && value !== null)!;
  return { rows: rows.filter((row) => row !== clock), now: Number(clock[2]) / 1000 };
}
