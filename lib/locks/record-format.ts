import { SchedulingError } from '../support/errors.js';

/** The version of every record that this release writes. See docs/stored-data.md. */
export const FORMAT_VERSION = 1;

/** What every stored record starts with. */
export interface Versioned {
  readonly v: typeof FORMAT_VERSION;
}

/**
 * Stores a record as a JSON array that starts with the version. Records that are written for every
 * lock or run do this, and by hand, because `JSON.stringify` would take most of their time.
 */
export interface ArrayFormat<T> {
  encode(record: T): string;
  decode(fields: never): T;
}

export function encodeRecord<T extends Versioned>(record: T, format?: ArrayFormat<T>): string {
  return format ? format.encode(record) : JSON.stringify(record);
}

/** Refuses what this release cannot read, which also keeps it from being overwritten. */
export function decodeRecord<T extends Versioned>(
  key: string,
  text: string,
  format?: ArrayFormat<T>,
): T {
  let version: unknown;
  try {
    const stored = JSON.parse(text) as T | unknown[];
    version = Array.isArray(stored) ? stored[0] : stored.v;
    if (version === FORMAT_VERSION) return format ? format.decode(stored as never) : (stored as T);
  } catch {
    // Not ours at all, as the message below says.
  }
  throw new SchedulingError(
    'UNREADABLE_RECORD',
    typeof version === 'number' && version > FORMAT_VERSION
      ? `The record at "${key}" has format version ${version}, from a newer release of ` +
          `nestjs-scheduling; this one reads version ${FORMAT_VERSION}. Upgrade this process.`
      : `The value at "${key}" is not a record of nestjs-scheduling. ` +
          `Delete it, or choose another namespace.`,
  );
}
