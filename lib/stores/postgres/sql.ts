import { toHex } from '../sql/dialect.js';

/** The rows of the last statement. Every column is text, whatever type parsers the app has set. */
export type Rows = [string | null, string][];

// These last for one implicit transaction, so a pooler sees no session state. Without the timeout,
// statements that we have given up on would pile up behind a lock until the server is full.
export const SETTINGS = `SET LOCAL lock_timeout = '5s'; SET TRANSACTION ISOLATION LEVEL READ COMMITTED;`;
export const CODES = { missingTable: '42P01', deadlock: '40P01' };
/** The time in epoch microseconds. */
export const CLOCK = `(extract(epoch FROM clock_timestamp()) * 1000000)::bigint::text`;

export const hexBytes = (hex: string): string => `E'\\\\x${hex}'::bytea`;
export const bytes = (text: string): string => hexBytes(toHex(text));

// Not pg's `escapeLiteral`, because the root entry loads this file and pg is optional.
export const literal = (text: string): string => `E'${text.replace(/['\\]/g, '$&$&')}'`;
