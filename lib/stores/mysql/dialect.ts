import { type RowChange, type Dialect, toSnapshot } from '../sql/dialect.js';
import { tableBeside } from '../sql/index-dialect.js';
import { mysqlIndexDialect } from './index-dialect.js';
import {
  BATCH_SIZE,
  bytes,
  CLOCK,
  CODES,
  isReported,
  NOW,
  readReport,
  report,
  type Result,
  type Rows,
  startingReport,
} from './sql.js';

export type { Result } from './sql.js';

const expiry = ({ ttlMs }: RowChange): string => `${NOW} + INTERVAL ${ttlMs * 1000} MICROSECOND`;

// Reports each change that found its key live, and holding the expected value if there is one. As
// in Postgres, a swap that expects a value and finds no row inserts one that has already expired.
function upsert(table: string, changes: readonly RowChange[]): string {
  const rows = changes.map((change, index) => {
    const key = bytes(change.key);
    return `(${index === 0 ? startingReport(key) : key},
      ${bytes(change.next)}, ${change.expected === undefined ? expiry(change) : `'1970-01-02'`})`;
  });
  const values = changes.map((change, index) => {
    const matches = change.expected === undefined ? '' : `AND value = ${bytes(change.expected)}`;
    const found = `IF(expires_at > ${NOW} ${matches}, ${report(index)}, 0)`;
    return `WHEN ${bytes(change.key)} THEN IF(${applies(change, found)}, VALUES(value), value)`;
  });
  const expiries = changes.map((change, index) => {
    const found = isReported(index);
    return `WHEN ${bytes(change.key)} THEN IF(${applies(change, found)}, ${expiry(change)}, expires_at)`;
  });
  return `
    INSERT INTO ${table} (id, value, expires_at) VALUES ${rows.join()} ON DUPLICATE KEY UPDATE
      value = CASE id ${values.join(' ')} END,
      expires_at = CASE id ${expiries.join(' ')} END`;
}

function applies({ isWrite, expected }: RowChange, found: string): string {
  if (isWrite) return 'TRUE';
  return `${found} ${expected === undefined ? '=' : '>'} 0`;
}

export function mysqlDialect(table: string): Dialect<Result> {
  return {
    name: 'mysql',
    batchSize: BATCH_SIZE,
    table,
    codes: CODES,
    index: mysqlIndexDialect(tableBeside(table, '_index')),

    createTable: (query) =>
      query(`
        CREATE TABLE IF NOT EXISTS ${table} (
          id VARBINARY(250) PRIMARY KEY,
          value MEDIUMBLOB NOT NULL,
          expires_at DATETIME(6) NOT NULL
        ) ENGINE = InnoDB`),

    async select(query, keys) {
      const clock = `SELECT NULL, ${CLOCK}`;
      const values = `
        SELECT id, HEX(value) FROM ${table}
        WHERE id IN (${keys.map(bytes).join()}) AND expires_at > ${NOW}`;
      const rows = (await query(keys.length > 0 ? `${values} UNION ALL ${clock}` : clock)) as Rows;
      return toSnapshot(rows.map(([key, text]) => [key && key.toString(), text.toString()]));
    },

    async apply(query, changes) {
      const wasFound = readReport(await query(upsert(table, changes)));
      const written = changes.filter(({ isWrite, expected }, index) => {
        return isWrite || wasFound(index) === (expected !== undefined);
      });
      return { written: new Set(written.map(({ key }) => key)) };
    },

    // A DELETE that searched by itself would lock every row that it passed.
    async sweep(query, limit) {
      const expired = `expires_at <= ${NOW}`;
      const rows = (await query(`SELECT id FROM ${table} WHERE ${expired} LIMIT ${limit}`)) as Rows;
      const keys = rows.map(([key]) => bytes(String(key)));
      if (keys.length > 0) await query(`DELETE FROM ${table} WHERE id IN (${keys}) AND ${expired}`);
      return keys.length;
    },
  };
}
