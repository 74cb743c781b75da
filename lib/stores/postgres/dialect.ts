import { type RowChange, type Dialect, toSnapshot } from '../sql/dialect.js';
import { tableBeside } from '../sql/index-dialect.js';
import { postgresIndexDialect } from './index-dialect.js';
import { bytes, CLOCK, CODES, literal, type Rows, SETTINGS } from './sql.js';

export type { Rows } from './sql.js';

const CLOCK_ROW = `SELECT NULL, ${CLOCK}`;

const expiryAfter = (ttlMs: number | string): string =>
  `clock_timestamp() + ${ttlMs} * interval '1 millisecond'`;

// Planning is most of what a statement costs, and one change can do with a far simpler one.
function changeOne(table: string, { key, isWrite, expected, next, ttlMs }: RowChange): string {
  const expiry = expiryAfter(Number(ttlMs));
  if (expected !== undefined) {
    return `
      UPDATE ${table} SET value = ${bytes(next)}, expires_at = ${expiry}
      WHERE id = ${literal(key)} AND value = ${bytes(expected)} AND expires_at > clock_timestamp()
      RETURNING ${CLOCK}`;
  }
  return `
    INSERT INTO ${table} AS held (id, value, expires_at)
    VALUES (${literal(key)}, ${bytes(next)}, ${expiry})
    ON CONFLICT (id) DO UPDATE SET value = excluded.value, expires_at = ${expiry}
    ${isWrite ? '' : 'WHERE held.expires_at <= clock_timestamp()'}
    RETURNING ${CLOCK}`;
}

function inputRow({ key, isWrite, expected, next, ttlMs }: RowChange): string {
  const expectedBytes = expected === undefined ? 'NULL::bytea' : bytes(expected);
  return `(${literal(key)}, ${isWrite}, ${expectedBytes}, ${bytes(next)}, ${Number(ttlMs)})`;
}

// One upsert takes every lock in order, which separate inserts and updates would not. A swap that
// expects a value and finds no row therefore inserts one, already expired.
function upsert(table: string, changes: readonly RowChange[]): string {
  const expiry = expiryAfter('ttl');
  return `
    WITH input (id, is_write, expected, value, ttl) AS (VALUES ${changes.map(inputRow).join()}),
    changed AS (
      INSERT INTO ${table} AS held (id, value, expires_at)
      SELECT id, value, CASE WHEN expected IS NULL THEN ${expiry} ELSE '-infinity' END FROM input
      ON CONFLICT (id) DO UPDATE
      SET value = excluded.value, expires_at = (SELECT ${expiry} FROM input WHERE id = held.id LIMIT 1)
      WHERE (
        SELECT is_write OR expected IS NOT DISTINCT FROM
          CASE WHEN held.expires_at > clock_timestamp() THEN held.value END
        FROM input WHERE id = held.id LIMIT 1
      )
      RETURNING id, expires_at
    )
    SELECT id, '' FROM changed WHERE expires_at > '-infinity' UNION ALL ${CLOCK_ROW}`;
}

export function postgresDialect(table: string): Dialect<Rows> {
  return {
    name: 'postgres',
    batchSize: 32,
    table,
    codes: CODES,
    index: postgresIndexDialect(tableBeside(table, '_index')),

    createTable: (query) =>
      query(`
        CREATE TABLE IF NOT EXISTS ${table} (
          id text COLLATE "C" PRIMARY KEY,
          value bytea NOT NULL,
          expires_at timestamptz NOT NULL
        )`),

    async select(query, keys) {
      const rows = await query(`${SETTINGS}
        SELECT id, encode(value, 'hex') FROM ${table}
        WHERE id = ANY (ARRAY[${keys.map(literal).join()}]::text[])
          AND expires_at > clock_timestamp()
        UNION ALL ${CLOCK_ROW}`);
      return toSnapshot(rows);
    },

    async apply(query, changes) {
      if (changes.length === 1) {
        const [change] = changes as [RowChange];
        const [row] = await query(SETTINGS + changeOne(table, change));
        if (!row) return { written: new Set() };
        return { written: new Set([change.key]), now: Number(row[0]) / 1000 };
      }
      const { values, now } = toSnapshot(await query(SETTINGS + upsert(table, changes)));
      return { written: new Set(values.keys()), now };
    },

    async sweep(query, limit) {
      const rows = await query(`${SETTINGS}
        DELETE FROM ${table} WHERE id = ANY (ARRAY(
          SELECT id FROM ${table} WHERE expires_at <= now() LIMIT ${limit} FOR UPDATE SKIP LOCKED
        )) RETURNING id`);
      return rows.length;
    },
  };
}
