import type { RecordFormat, Versioned } from '../record-format.js';

/** Says that a process is alive although it is late with its renewals. Only its thread writes it. */
export interface StallRecord extends Versioned<1> {
  /** The store's time at the last sign of life. Each lease of the process counts from here. */
  readonly at: number;
  /** The length of the leases whose owner names none. */
  readonly leaseMs: number;
  /** When this stall's first write was made, and the last one before it. Release 0.2 has neither. */
  readonly since?: number;
  readonly before?: number;
}

export const stallFormat: RecordFormat<StallRecord> = { version: 1 };

/** The record after one more write. A pause as long as a lease parts one stall from the next. */
export function signOfLife(
  last: StallRecord | undefined,
  at: number,
  leaseMs: number,
): StallRecord {
  if (last && at - last.at < leaseMs) return { ...last, at };
  return { v: 1, at, leaseMs, since: at, before: last?.at ?? 0 };
}

/** Until when a stall extends a lease that lapses at `until`. It revives none that ended before it. */
export function extendedEnd(stall: StallRecord, until: number, leaseMs = stall.leaseMs): number {
  const { at, since = 0, before = 0 } = stall;
  return Math.max(until, before + leaseMs) < since ? 0 : at + leaseMs;
}

/** A process has one key in each namespace in which it holds locks. */
export function stallKey(prefix: string, processId: string): string {
  return `${prefix}stall:${processId}`;
}
