import { MINUTE, SECOND } from '../support/duration.js';
import {
  findHolder,
  type Holder,
  isLive,
  type Leased,
  nextFence,
  withoutOwner,
} from './holders.js';
import type { LeaseTerms } from './lease.js';
import { lockFormat } from './lock-format.js';
import { raiseRank, type Rank } from './rank.js';
import { FORMAT_VERSION } from './record-format.js';
import type { RecordRules } from './stored-record.js';

/** A named lock: at most one holder, and the processes that wait for it, first come first. */
export interface LockRecord extends Leased {
  readonly waiters?: readonly Holder[] | undefined;
  readonly rank?: Rank | undefined;
}

/** A waiter that dies holds up the line for this long at most. */
const PLACE_IN_LINE_MS = 2 * SECOND;
/** A free lock keeps its last token this long, in case the store's clock steps back. */
const KEEP_FENCE_MS = 5 * MINUTE;

const NOBODY: readonly Holder[] = [];
export const UNUSED_LOCK = lockRecord(0, NOBODY, undefined, undefined);

export const lockRules: RecordRules<LockRecord> = {
  format: lockFormat,
  ttlMs: ({ holders, rank }, now) =>
    Math.ceil(Math.max(holders[0]?.until ?? 0, rank?.keepUntil ?? 0, now) - now) + KEEP_FENCE_MS,
};

/** The record with the lock granted to `owner`, unless someone else is to be served first. */
export function granted(
  record: LockRecord,
  now: number,
  owner: string,
  terms: LeaseTerms,
): LockRecord | undefined {
  const holder = record.holders[0];
  const waiters = record.waiters && liveWaiters(record, now);
  const isFirst = !(holder && isLive(holder, now)) && (waiters?.[0]?.owner ?? owner) === owner;
  // Finding our own grant means that an earlier one came too late to use.
  if (!isFirst && holder?.owner !== owner) return undefined;
  return lockRecord(
    nextFence(record.fence, now),
    [{ owner, until: Math.floor(now) + terms.leaseMs }],
    waiters && lineWithout(waiters, owner),
    raiseRank(record.rank, terms.rank, now),
  );
}

/** The record with `owner` in line, unless its place there is still good for a while. */
export function queued(record: LockRecord, now: number, owner: string): LockRecord | undefined {
  const waiters = liveWaiters(record, now);
  const place = waiters.findIndex((waiter) => waiter.owner === owner);
  if (place !== -1 && isLive(waiters[place]!, now + PLACE_IN_LINE_MS / 2)) return undefined;
  const waiter = { owner, until: Math.floor(now) + PLACE_IN_LINE_MS };
  const line = place === -1 ? [...waiters, waiter] : waiters.with(place, waiter);
  return lockRecord(record.fence, record.holders, line, record.rank);
}

/** The record freed, if `owner` still has it. It keeps the token so that the next one is higher. */
export function released(
  record: LockRecord | undefined,
  owner: string,
  fencingToken: number,
): LockRecord | undefined {
  if (record?.holders[0]?.owner !== owner) return undefined;
  return lockRecord(Math.max(record.fence, fencingToken), NOBODY, record.waiters, record.rank);
}

/** The record with no trace of a request that gave up, or whose outcome is unknown. */
export function withdrawn(record: LockRecord | undefined, owner: string): LockRecord | undefined {
  const isWaiting = record?.waiters?.some((waiter) => waiter.owner === owner);
  if (!record || !(isWaiting || findHolder(record, owner))) return undefined;
  const waiters = lineWithout(record.waiters ?? NOBODY, owner);
  return lockRecord(record.fence, withoutOwner(record.holders, owner), waiters, record.rank);
}

function liveWaiters({ waiters = NOBODY }: LockRecord, now: number): Holder[] {
  return waiters.filter((waiter) => isLive(waiter, now));
}

function lineWithout(waiters: readonly Holder[], owner: string): Holder[] | undefined {
  const rest = withoutOwner(waiters, owner);
  return rest.length > 0 ? rest : undefined;
}

// A literal, because spreading a record costs more than all the rest of a grant.
function lockRecord(
  fence: number,
  holders: LockRecord['holders'],
  waiters: LockRecord['waiters'],
  rank: LockRecord['rank'],
): LockRecord {
  return { v: FORMAT_VERSION, fence, holders, waiters, rank };
}
