import type { ResultSetHeader } from 'mysql2';
import { toHex } from '../sql/dialect.js';

export type Rows = [Buffer | null, Buffer][];
/** The rows of a SELECT, with every column as bytes, or the summary of another statement. */
export type Result = Rows | ResultSetHeader;

export const CODES = { missingTable: 'ER_NO_SUCH_TABLE', deadlock: 'ER_LOCK_DEADLOCK' };
export const NOW = 'UTC_TIMESTAMP(6)';
/** The time in epoch microseconds. */
export const CLOCK = `CAST(TIMESTAMPDIFF(MICROSECOND, '1970-01-01', ${NOW}) AS BINARY)`;

export const bytes = (text: string): string => `x'${toHex(text)}'`;

// MySQL has no RETURNING, and a transaction would hold its row locks for as long as this process
// stalls. So one statement reports on its changes through LAST_INSERT_ID(x), which comes back in
// its reply, with one bit for each change.
export const BATCH_SIZE = 32;
/** Proves that the server, or a proxy in front of it, passed the report on. */
const REPORT_MARK = 2 ** BATCH_SIZE;

/** Gives `value`, and clears the report. It must be the first thing that a statement evaluates. */
export function startingReport(value: string): string {
  return `IF(LAST_INSERT_ID(${REPORT_MARK}), ${value}, NULL)`;
}

/** Sets the bit of a change, and gives a number above 0. */
export function report(index: number): string {
  return `LAST_INSERT_ID(LAST_INSERT_ID() | ${2 ** index})`;
}

/** Gives a number above 0 if the bit of a change has been set, and otherwise 0. */
export function isReported(index: number): string {
  return `(LAST_INSERT_ID() & ${2 ** index})`;
}

/** Tells for each change whether the statement set its bit. */
export function readReport(result: Result): (index: number) => boolean {
  const bits = BigInt((result as ResultSetHeader).insertId);
  if (bits >> BigInt(BATCH_SIZE) !== 1n) {
    throw new Error('This server does not report LAST_INSERT_ID(x) as MySQL and MariaDB do.');
  }
  return (index) => ((bits >> BigInt(index)) & 1n) === 1n;
}
