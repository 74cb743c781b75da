import { DAY } from '../support/duration.js';
import { SchedulingError } from '../support/errors.js';

/** The longest expiry that a store must support. It stands in for never. */
export const FOREVER_MS = 3650 * DAY;

/**
 * What every record starts with. A release may add a field without raising the version, so a
 * change must copy the record that it read: fields that it does not know then survive.
 */
export interface Versioned<Version extends number = number> {
  readonly v: Version;
}

/** How one kind of record is stored. By default it is its own JSON. See docs/internals/stored-data.md. */
export interface RecordFormat<T extends Versioned> {
  /** The newest version of this kind. */
  readonly version: T['v'];
  /** What to store as JSON. A string is taken to be JSON already. */
  encode?(record: T, now: number): unknown;
  /** The record in a parsed value, or nothing if the value is no such record. */
  decode?(stored: object, now: number): T | undefined;
}

export function encodeRecord<T extends Versioned>(
  format: RecordFormat<T>,
  record: T,
  now: number,
): string {
  const stored = format.encode ? format.encode(record, now) : record;
  return typeof stored === 'string' ? stored : JSON.stringify(stored);
}

/** Refuses what this release cannot read, which also keeps it from being overwritten. */
export function decodeRecord<T extends Versioned>(
  format: RecordFormat<T>,
  key: string,
  text: string,
  now: number,
): T {
  let version: unknown;
  try {
    const stored = JSON.parse(text) as T | unknown[];
    version = Array.isArray(stored) ? stored[0] : stored.v;
    const isKnown = typeof version === 'number' && version <= format.version;
    const record = isKnown && (format.decode ? format.decode(stored, now) : (stored as T));
    if (record && record.v === format.version) return record;
  } catch {
    // It is not ours at all, as the message below says.
  }
  throw new SchedulingError(
    'UNREADABLE_RECORD',
    typeof version === 'number' && version > format.version
      ? `The record at "${key}" has format version ${version}, from a newer release of ` +
          `nestjs-scheduling; this one reads version ${format.version}. Upgrade this process.`
      : `The value at "${key}" is not a record of nestjs-scheduling. ` +
          `Delete it, or choose another namespace.`,
  );
}
