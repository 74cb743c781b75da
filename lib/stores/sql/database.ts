import type { SchedulingStore } from '../store.js';
import type { Dialect } from './dialect.js';
import type { Statement } from './statement.js';

/** The connection behind a SQL store, for a table that lies beside the store's. */
export interface Database extends Pick<Dialect<unknown>, 'name' | 'table' | 'codes'> {
  use<Answer>(statement: Statement<unknown, Answer>): Promise<Answer>;
}

// An app can load the ESM and the CommonJS build side by side.
const DATABASE = Symbol.for('nestjs-scheduling:database');

export function withDatabase(store: SchedulingStore, database: Database): SchedulingStore {
  return Object.defineProperty(store, DATABASE, { value: database });
}

/** Only `postgresStore()` and `mysqlStore()` have one. */
export function databaseOf(store: SchedulingStore | undefined): Database | undefined {
  return (store as { [DATABASE]?: Database } | undefined)?.[DATABASE];
}
