import type { RecordFormat, Versioned } from '../record-format.js';

/** Says that a process is alive although it is late with its renewals. Only its thread writes it. */
export interface StallRecord extends Versioned<1> {
  /** The store's time at the last sign of life. Each lease of the process counts from here. */
  readonly at: number;
  /** The length of the leases whose owner names none. */
  readonly leaseMs: number;
}

export const stallFormat: RecordFormat<StallRecord> = { version: 1 };

/** A process has one key in each namespace in which it holds locks. */
export function stallKey(prefix: string, processId: string): string {
  return `${prefix}stall:${processId}`;
}
