import { randomBytes } from 'node:crypto';
import type { Versioned } from './record-format.js';

/** One grant of a lease, as stored. Times are on the store's clock. */
export interface Holder {
  /** Unique to one acquisition. */
  readonly owner: string;
  readonly until: number;
  /** Set when the store lost this grant and a process put it back from memory. */
  readonly restored?: true | undefined;
}

/** A record that leases are granted on. */
export interface Leased<H extends Holder = Holder> extends Versioned {
  /** The highest fencing token known to have been handed out. */
  readonly fence: number;
  readonly holders: readonly H[];
}

/** Hands out owner ids: a random part for this app instance, then a count. */
export class OwnerIds {
  private readonly prefix = `${randomBytes(9).toString('base64url')}.`;
  private count = 0;
  /** Owners of task runs that are under way here, or whose outcome the store has yet to get. */
  readonly active = new Set<string>();

  next(): string {
    return this.prefix + (++this.count).toString(36);
  }

  /** Whether we know that nothing runs under this owner, whatever its lease says. */
  isRetired(owner: string): boolean {
    return this.isOurs(owner) && !this.active.has(owner);
  }

  isOurs(owner: string): boolean {
    return owner.startsWith(this.prefix);
  }
}

export function isLive(holder: Holder, now: number): boolean {
  return holder.until > now;
}

export function findHolder<H extends Holder>(
  record: Leased<H> | undefined,
  owner: string,
): H | undefined {
  return record?.holders.find((holder) => holder.owner === owner);
}

export function withoutOwner<H extends Holder>(holders: readonly H[], owner: string): H[] {
  return holders.filter((holder) => holder.owner !== owner);
}

// A store can lose the record, and a plain counter would then restart below tokens already handed
// out. Its clock in microseconds gives a floor that outlives the record.
export function floorFence(fence: number, now: number): number {
  return Math.max(fence, Math.floor(now * 1000));
}

/** The token to store with a grant. The reply's time, which is finer, may raise it. */
export function nextFence(fence: number, now: number): number {
  return floorFence(fence + 1, Math.floor(now));
}
