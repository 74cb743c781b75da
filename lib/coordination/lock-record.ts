import { MINUTE } from '../support/duration.js';
import { type LeaseKeeper, nextFence } from './lease.js';
import type { Versioned } from './record-format.js';
import type { RecordKind } from './stored-record.js';

export interface Holder {
  readonly owner: string;
  /** The end of its lease, on the store's clock. */
  readonly until: number;
}

/** Who has a lock. Only the holder and the next one to take it write here; waiters never do. */
export interface LockRecord extends Versioned<1> {
  /** The highest fencing token known to have been handed out. */
  readonly fence: number;
  readonly holder: Holder | undefined;
  /** Whatever another release stores after the fields above. */
  readonly rest: readonly unknown[];
}

type Fields = [
  version: 1,
  fence: number,
  holder: [owner: string, until: number] | [],
  ...rest: unknown[],
];

/** A free lock keeps its last token this long, in case the store's clock steps back. */
const KEEP_FENCE_MS = 5 * MINUTE;

export const UNUSED_LOCK: LockRecord = { v: 1, fence: 0, holder: undefined, rest: [] };

// A lock stays the array of format version 1. During a deploy old replicas take the same locks, and
// nothing in a short-lived record could tell when the last of them has gone.
export class LockKind implements RecordKind<LockRecord> {
  readonly version = 1;

  /** A holder may be blocked for `maxStallMs`, during which nothing renews its record. */
  constructor(private readonly keeper: LeaseKeeper) {}

  encode({ fence, holder, rest }: LockRecord): Fields | string {
    if (rest.length > 0) return [1, fence, holder ? [holder.owner, holder.until] : [], ...rest];
    // A template takes a fraction of the time of `JSON.stringify`, and an owner needs no escapes.
    return holder ? `[1,${fence},["${holder.owner}",${holder.until}]]` : `[1,${fence},[]]`;
  }

  decode(stored: object): LockRecord {
    const [v, fence, held, ...rest] = stored as Fields;
    const holder = held.length === 0 ? undefined : { owner: held[0], until: held[1] };
    return { v, fence, holder, rest };
  }

  ttlMs({ holder }: LockRecord, now: number): number {
    if (!holder) return KEEP_FENCE_MS;
    return Math.ceil(Math.max(holder.until - now, 0)) + this.keeper.maxStallMs + KEEP_FENCE_MS;
  }
}

/** Whether its lease is running. One that has lapsed may still count, as `Stalls` can tell. */
export function isTaken(record: LockRecord | undefined, now: number): boolean {
  return (record?.holder?.until ?? 0) > now;
}

export function granted({ fence, rest }: LockRecord, holder: Holder, now: number): LockRecord {
  return { v: 1, fence: nextFence(fence, now), holder, rest };
}

/** The record with no holder. It keeps the holder's token, so that the next one is higher. */
export function freed({ fence, rest }: LockRecord, fencingToken = 0): LockRecord {
  return { v: 1, fence: Math.max(fence, fencingToken), holder: undefined, rest };
}
