import { MINUTE, SECOND } from '../support/duration.js';
import {
  findHolder,
  type Holder,
  isLive,
  type Leased,
  nextFence,
  withoutOwner,
} from './holders.js';
import { lockFormat } from './lock-format.js';
import { raiseRank, type Rank, type RankRequest } from './rank.js';
import { FORMAT_VERSION } from './record-format.js';
import type { Decision, RecordRules } from './stored-record.js';

/** A named lock: at most one holder, and the processes that wait for it, first come first. */
export interface LockRecord extends Leased {
  readonly waiters?: readonly Holder[] | undefined;
  readonly rank?: Rank | undefined;
}

/** How a request for the lock ended: with a grant, or with `ahead` others to be served first. */
export type Attempt =
  | { readonly holder: Holder; readonly fence: number }
  | { readonly holder?: undefined; readonly ahead: number };

export interface LockRequest {
  readonly owner: string;
  readonly leaseMs: number;
  readonly joinsLine: boolean;
  readonly rank?: RankRequest | undefined;
}

/** A waiter that dies holds up the line for this long at most. */
const PLACE_IN_LINE_MS = 2 * SECOND;
/** A free lock keeps its last token this long, in case the store's clock steps back. */
const KEEP_FENCE_MS = 5 * MINUTE;

const NOBODY: readonly Holder[] = [];
const UNUSED = lockRecord(0, NOBODY, undefined, undefined);

export const lockRules: RecordRules<LockRecord> = {
  format: lockFormat,
  ttlMs: ({ holders, rank }, now) =>
    Math.ceil(Math.max(holders[0]?.until ?? 0, rank?.keepUntil ?? 0, now) - now) + KEEP_FENCE_MS,
};

export function requestLock(
  record: LockRecord = UNUSED,
  now: number,
  request: LockRequest,
): Decision<LockRecord, Attempt> {
  const { owner } = request;
  const waiters = record.waiters?.filter((waiter) => isLive(waiter, now)) ?? NOBODY;
  const place = waiters.findIndex((waiter) => waiter.owner === owner);
  const isHeld = record.holders.some((holder) => isLive(holder, now));
  const ahead = (place === -1 ? waiters.length : place) + (isHeld ? 1 : 0);

  // Finding our own grant means that an earlier write landed although its reply did not.
  if (ahead === 0 || findHolder(record, owner)) {
    const holder = { owner, until: Math.floor(now) + request.leaseMs };
    const fence = nextFence(record.fence, now);
    const rank = raiseRank(record.rank, request.rank, now);
    const next = lockRecord(fence, [holder], lineWithout(waiters, owner), rank);
    return { next, result: { holder, fence } };
  }
  const keepsPlace = place !== -1 && isLive(waiters[place]!, now + PLACE_IN_LINE_MS / 2);
  if (!request.joinsLine || keepsPlace) return { result: { ahead } };

  const waiter = { owner, until: Math.floor(now) + PLACE_IN_LINE_MS };
  const line = place === -1 ? [...waiters, waiter] : waiters.with(place, waiter);
  return { next: lockRecord(record.fence, record.holders, line, record.rank), result: { ahead } };
}

/** Frees the lock if `owner` still has it, and keeps its token so that the next one is higher. */
export function releaseLock(
  record: LockRecord | undefined,
  owner: string,
  fencingToken: number,
): Decision<LockRecord, void> {
  if (record?.holders[0]?.owner !== owner) return { next: undefined, result: undefined };
  const fence = Math.max(record.fence, fencingToken);
  return { next: lockRecord(fence, NOBODY, record.waiters, record.rank), result: undefined };
}

/** Removes every trace of a request that gave up, or whose outcome is unknown. */
export function withdraw(
  record: LockRecord | undefined,
  owner: string,
): Decision<LockRecord, void> {
  const isWaiting = record?.waiters?.some((waiter) => waiter.owner === owner);
  if (!record || !(isWaiting || findHolder(record, owner))) return { result: undefined };
  const holders = withoutOwner(record.holders, owner);
  const waiters = lineWithout(record.waiters ?? [], owner);
  return { next: { ...record, holders, waiters }, result: undefined };
}

function lineWithout(waiters: readonly Holder[], owner: string): Holder[] | undefined {
  if (waiters.length === 0) return undefined;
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
