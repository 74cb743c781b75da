import { MINUTE } from '../support/duration.js';
import { nextFence } from './lease.js';
import type { Versioned } from './record-format.js';
import type { RecordKind } from './stored-record.js';

/** Who has a lock. Only the holder and the next one to take it write here; waiters never do. */
export interface LockRecord extends Versioned<1> {
  /** The highest fencing token known to have been handed out. */
  readonly fence: number;
  readonly holder: { readonly owner: string; readonly until: number } | undefined;
  /** The highest rank that the lock was granted to. */
  readonly rank: { readonly value: number; readonly keepUntil: number } | undefined;
  /** Whatever a later release stores after the fields above. */
  readonly rest: readonly unknown[];
}

/** A holder's place in some order, for work that must not follow newer work. */
export interface RankRequest {
  readonly value: number;
  /** How long the lock must remember it, beyond the time that any free lock is kept. */
  readonly keepMs: number;
}

type Fields = [
  version: 1,
  fence: number,
  holder: [owner: string, until: number] | [],
  unused?: unknown[],
  rank?: [value: number, keepUntil: number] | null,
  ...rest: unknown[],
];

/** A free lock keeps its last token this long, in case the store's clock steps back. */
const KEEP_FENCE_MS = 5 * MINUTE;

export const UNUSED_LOCK: LockRecord = {
  v: 1,
  fence: 0,
  holder: undefined,
  rank: undefined,
  rest: [],
};

// A lock stays the array of format version 1. During a deploy old replicas take the same locks, and
// nothing in a short-lived record could tell when the last of them has gone.
export class LockKind implements RecordKind<LockRecord> {
  readonly version = 1;

  /** A holder may be blocked for `maxStallMs`, during which nothing renews its record. */
  constructor(private readonly maxStallMs: number) {}

  encode({ fence, holder, rank, rest }: LockRecord): Fields | string {
    // On numbers this long, a template takes a fraction of the time of `JSON.stringify`.
    if (!rank && rest.length === 0) {
      return `[1,${fence},[${holder ? `${JSON.stringify(holder.owner)},${holder.until}` : ''}]]`;
    }
    const held: Fields[2] = holder ? [holder.owner, holder.until] : [];
    return [1, fence, held, [], rank ? [rank.value, rank.keepUntil] : null, ...rest];
  }

  decode(stored: object): LockRecord {
    const [v, fence, held, , rank, ...rest] = stored as Fields;
    return {
      v,
      fence,
      holder: held.length === 0 ? undefined : { owner: held[0], until: held[1] },
      rank: rank ? { value: rank[0], keepUntil: rank[1] } : undefined,
      rest,
    };
  }

  ttlMs({ holder, rank }: LockRecord, now: number): number {
    const neededMs = Math.ceil(Math.max(holder?.until ?? 0, rank?.keepUntil ?? 0, now) - now);
    return neededMs + (holder ? this.maxStallMs : 0) + KEEP_FENCE_MS;
  }
}

/** Whether its lease is running. One that has lapsed may still count, as `Stalls` can tell. */
export function isTaken(record: LockRecord | undefined, now: number): boolean {
  return (record?.holder?.until ?? 0) > now;
}

export function granted(
  record: LockRecord,
  holder: NonNullable<LockRecord['holder']>,
  request: RankRequest | undefined,
  now: number,
): LockRecord {
  const rank = request && {
    value: Math.max(record.rank?.value ?? 0, request.value),
    keepUntil: Math.max(record.rank?.keepUntil ?? 0, Math.floor(now) + request.keepMs),
  };
  const fence = nextFence(record.fence, now);
  return { v: 1, fence, holder, rank: rank ?? record.rank, rest: record.rest };
}

/** The record with no holder. It keeps the holder's token, so that the next one is higher. */
export function freed({ fence, rank, rest }: LockRecord, fencingToken = 0): LockRecord {
  return { v: 1, fence: Math.max(fence, fencingToken), holder: undefined, rank, rest };
}
