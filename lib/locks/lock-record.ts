import { MINUTE, SECOND } from '../support/duration.js';
import {
  findHolder,
  floorFence,
  type Holder,
  isLive,
  type Leased,
  withoutOwner,
} from './holders.js';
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

const UNUSED: LockRecord = { v: FORMAT_VERSION, fence: 0, holders: [] };

export const lockRules: RecordRules<LockRecord> = {
  ttlMs: ({ holders, rank }, now) =>
    Math.ceil(Math.max(holders[0]?.until ?? 0, rank?.keepUntil ?? 0, now) - now) + KEEP_FENCE_MS,
};

export function requestLock(
  record: LockRecord = UNUSED,
  now: number,
  request: LockRequest,
): Decision<LockRecord, Attempt> {
  const { owner } = request;
  const waiters = record.waiters?.filter((waiter) => isLive(waiter, now)) ?? [];
  const place = waiters.findIndex((waiter) => waiter.owner === owner);
  const isHeld = record.holders.some((holder) => isLive(holder, now));
  const ahead = (place === -1 ? waiters.length : place) + (isHeld ? 1 : 0);

  // Finding our own grant means that an earlier write landed although its reply did not.
  if (ahead === 0 || findHolder(record, owner)) {
    const holder = { owner, until: Math.floor(now) + request.leaseMs };
    const fence = floorFence(record.fence + 1, now);
    const rank = raiseRank(record.rank, request.rank, now);
    const next = {
      ...record,
      fence,
      rank,
      holders: [holder],
      waiters: lineWithout(waiters, owner),
    };
    return { next, result: { holder, fence } };
  }
  const keepsPlace = place !== -1 && isLive(waiters[place]!, now + PLACE_IN_LINE_MS / 2);
  if (!request.joinsLine || keepsPlace) return { result: { ahead } };

  waiters[place === -1 ? waiters.length : place] = {
    owner,
    until: Math.floor(now) + PLACE_IN_LINE_MS,
  };
  return { next: { ...record, waiters }, result: { ahead } };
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
  const rest = withoutOwner(waiters, owner);
  return rest.length > 0 ? rest : undefined;
}
