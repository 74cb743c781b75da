import * as mysql from '../stores/mysql/sql.js';
import * as postgres from '../stores/postgres/sql.js';

/** The SQL that differs between databases. Each `table` is quoted. */
export interface Dialect {
  /** Goes before the relay's statements, to keep them on the index. */
  readonly settings: string;
  readonly now: string;
  bytes(text: string): string;
  hex(column: string): string;
  /** The milliseconds that have passed since a time. */
  age(time: string): string;
  create(table: string): string;
  /** Gives the table's name with its database, or no row if it is missing. */
  locate(table: string): string;
  /** The table as it is named to read in order, and to change rows by id. */
  inOrder(table: string): string;
  byId(table: string): string;
  deleteFrom(table: string): string;
}

// A backlog can grow by a million before the statistics know of it, and the planner would then sort
// all of it for each batch.
const INDEX_ONLY = ['enable_seqscan', 'enable_bitmapscan', 'enable_sort', 'jit']
  .map((setting) => `SET LOCAL ${setting} = off;`)
  .join('');

const POSTGRES: Dialect = {
  settings: postgres.SETTINGS + INDEX_ONLY,
  now: 'clock_timestamp()',
  bytes: postgres.bytes,
  hex: (column) => `encode(${column}, 'hex')`,
  age: (time) => `extract(epoch FROM clock_timestamp() - ${time}) * 1000`,
  create: (table) => `
    CREATE TABLE IF NOT EXISTS ${table} (
      id bigint GENERATED ALWAYS AS IDENTITY,
      namespace bytea NOT NULL,
      target bytea NOT NULL,
      set_aside boolean NOT NULL DEFAULT false,
      created_at timestamptz NOT NULL,
      payload bytea NOT NULL,
      error bytea,
      PRIMARY KEY (namespace, target, set_aside, id)
    )`,
  locate: (table) => `
    SELECT format('%I.%I.%I', current_database(), nspname, relname)
    FROM pg_class JOIN pg_namespace AS n ON n.oid = relnamespace
    WHERE pg_class.oid = to_regclass('${table}')`,
  inOrder: (table) => table,
  byId: (table) => table,
  deleteFrom: (table) => `DELETE FROM ${table}`,
};

// A change that searched by itself would wait for the rows of every open transaction that it passed.
const MYSQL: Dialect = {
  settings: '',
  now: mysql.NOW,
  bytes: mysql.bytes,
  hex: (column) => `HEX(${column})`,
  age: (time) => `TIMESTAMPDIFF(MICROSECOND, ${time}, ${mysql.NOW}) / 1000`,
  create: (table) => `
    CREATE TABLE IF NOT EXISTS ${table} (
      id BIGINT AUTO_INCREMENT PRIMARY KEY,
      namespace VARBINARY(250) NOT NULL,
      target VARBINARY(250) NOT NULL,
      set_aside BOOLEAN NOT NULL DEFAULT FALSE,
      created_at DATETIME(6) NOT NULL,
      payload LONGBLOB NOT NULL,
      error BLOB,
      KEY in_order (namespace, target, set_aside, id)
    ) ENGINE = InnoDB`,
  locate(table) {
    const [name, database] = table.replaceAll('`', "'").split('.').reverse();
    return `
      SELECT CONCAT('\`', REPLACE(table_schema, '\`', '\`\`'), '\`.\`', table_name, '\`')
      FROM information_schema.tables
      WHERE table_schema = ${database ?? 'DATABASE()'} AND table_name = ${name}`;
  },
  inOrder: (table) => `${table} FORCE INDEX (in_order)`,
  byId: (table) => `${table} FORCE INDEX (PRIMARY)`,
  deleteFrom: (table) => `DELETE ${table} FROM ${MYSQL.byId(table)}`,
};

export function dialectOf(storeName: string): Dialect {
  return storeName === 'postgres' ? POSTGRES : MYSQL;
}
