import { SchedulingError } from '../support/errors.js';

/** The version of every record that this release writes. See docs/stored-data.md. */
export const FORMAT_VERSION = 1;

/** What every stored record starts with. */
export interface Versioned {
  readonly v: typeof FORMAT_VERSION;
}

/** Refuses what this release cannot read, which also keeps it from being overwritten. */
export function decodeRecord<T extends Versioned>(key: string, text: string): T {
  const record = parse(text);
  if (record?.v === FORMAT_VERSION) return record as T;
  throw new SchedulingError(
    'UNREADABLE_RECORD',
    typeof record?.v === 'number' && record.v > FORMAT_VERSION
      ? `The record at "${key}" has format version ${record.v}, from a newer release of ` +
          `nestjs-scheduling; this one reads version ${FORMAT_VERSION}. Upgrade this process.`
      : `The value at "${key}" is not a record of nestjs-scheduling. ` +
          `Delete it, or choose another namespace.`,
  );
}

function parse(text: string): { v?: unknown } | undefined {
  try {
    return JSON.parse(text) as { v?: unknown } | undefined;
  } catch {
    return undefined;
  }
}
