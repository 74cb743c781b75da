import type { ResultSetHeader } from 'mysql2';
import { type Change, type Dialect, toHex, toSnapshot } from '../sql/dialect.js';

type Rows = [Buffer | null, Buffer][];
/** The rows of a SELECT, with every column as bytes, or the summary of another statement. */
export type Result = Rows | ResultSetHeader;

const NOW = 'UTC_TIMESTAMP(6)';
const BATCH_SIZE = 32;
/** Proves that the server, or a proxy in front of it, passed the report on. */
const REPORT_MARK = 2 ** BATCH_SIZE;

const bytes = (text: string): string => `x'${toHex(text)}'`;
const expiry = ({ ttlMs }: Change): string => `${NOW} + INTERVAL ${ttlMs * 1000} MICROSECOND`;

// MySQL has no RETURNING, and a transaction would hold its row locks for as long as this process
// stalls. So the one statement reports through LAST_INSERT_ID(x), which comes back in its reply: bit
// n is set if change n found its key live, and holding the expected value if there is one. As in
// Postgres, a swap that expects a value and finds no row inserts one that has already expired.
function upsert(table: string, changes: readonly Change[]): string {
  const rows = changes.map((change, index) => {
    const key = bytes(change.key);
    return `(${index === 0 ? `IF(LAST_INSERT_ID(${REPORT_MARK}), ${key}, NULL)` : key},
      ${bytes(change.next)}, ${change.expected === undefined ? expiry(change) : `'1970-01-02'`})`;
  });
  const values = changes.map((change, index) => {
    const matches = change.expected === undefined ? '' : `AND value = ${bytes(change.expected)}`;
    const report = `LAST_INSERT_ID(LAST_INSERT_ID() | ${2 ** index})`;
    const found = `IF(expires_at > ${NOW} ${matches}, ${report}, 0)`;
    return `WHEN ${bytes(change.key)} THEN IF(${applies(change, found)}, VALUES(value), value)`;
  });
  const expiries = changes.map((change, index) => {
    const found = `(LAST_INSERT_ID() & ${2 ** index})`;
    return `WHEN ${bytes(change.key)} THEN IF(${applies(change, found)}, ${expiry(change)}, expires_at)`;
  });
  return `
    INSERT INTO ${table} (id, value, expires_at) VALUES ${rows.join()} ON DUPLICATE KEY UPDATE
      value = CASE id ${values.join(' ')} END,
      expires_at = CASE id ${expiries.join(' ')} END`;
}

function applies({ isWrite, expected }: Change, found: string): string {
  if (isWrite) return 'TRUE';
  return `${found} ${expected === undefined ? '=' : '>'} 0`;
}

export function mysqlDialect(table: string): Dialect<Result> {
  return {
    name: 'mysql',
    batchSize: BATCH_SIZE,
    codes: { missingTable: 'ER_NO_SUCH_TABLE', deadlock: 'ER_LOCK_DEADLOCK' },

    createTable: (query) =>
      query(`
        CREATE TABLE IF NOT EXISTS ${table} (
          id VARBINARY(250) PRIMARY KEY,
          value MEDIUMBLOB NOT NULL,
          expires_at DATETIME(6) NOT NULL
        ) ENGINE = InnoDB`),

    async select(query, keys) {
      const clock = `SELECT NULL, CAST(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', ${NOW}) AS BINARY)`;
      const values = `
        SELECT id, HEX(value) FROM ${table}
        WHERE id IN (${keys.map(bytes).join()}) AND expires_at > ${NOW}`;
      const rows = (await query(keys.length > 0 ? `${values} UNION ALL ${clock}` : clock)) as Rows;
      return toSnapshot(rows.map(([key, text]) => [key && key.toString(), text.toString()]));
    },

    async apply(query, changes) {
      const { insertId } = (await query(upsert(table, changes))) as ResultSetHeader;
      const report = BigInt(insertId);
      if (report >> BigInt(BATCH_SIZE) !== 1n) {
        throw new Error('This server does not report LAST_INSERT_ID(x) as MySQL and MariaDB do.');
      }
      const written = changes.filter(({ isWrite, expected }, index) => {
        const wasFound = ((report >> BigInt(index)) & 1n) === 1n;
        return isWrite || wasFound === (expected !== undefined);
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
