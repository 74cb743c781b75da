import type { LeaseKeeper } from '../lease.js';
import type { Holder } from '../lock-record.js';
import { readOwner } from '../owner-ids.js';
import { decodeRecord } from '../record-format.js';
import type { StoreSession } from '../store-session.js';
import { extendedEnd, stallFormat, stallKey, type StallRecord } from './stall-record.js';

interface Look {
  /** The store's time, no later than the read. */
  readonly at: number;
  readonly found: StallRecord | undefined;
}

/** Both sides of a stall, for the leases in one namespace of one store. */
export interface NamespaceStalls {
  /** Keeps this process's leases. */
  readonly keeper: LeaseKeeper;
  /** Tells of the leases of others. */
  readonly stalls: Pick<Stalls, 'extensionOf' | 'isOver' | 'look'>;
}

/** Forgetting a look costs only another one. */
const MOST_REMEMBERED = 4096;

/** What this process knows of processes whose event loop is blocked, and whose leases still count. */
export class Stalls {
  private readonly looks = new Map<string, Look>();

  constructor(
    private readonly session: StoreSession,
    /** What the keys of the namespace begin with. */
    private readonly prefix: string,
  ) {}

  /**
   * For a lease that has lapsed: the store's time until which it counts all the same, or 0 if it is
   * free to take. `undefined` means that only a `look` can tell.
   */
  extensionOf(holder: Holder, now: number): number | undefined {
    const { processId, leaseMs } = readOwner(holder.owner);
    const look = this.looks.get(processId);
    if (!look) return undefined;
    const extendedTo = look.found ? extendedEnd(look.found, holder.until, leaseMs) : 0;
    if (extendedTo > now) return extendedTo;
    // Until both had lapsed, the holder's thread could still write in time.
    return look.at >= Math.max(holder.until, extendedTo) ? 0 : undefined;
  }

  /** Whether a lease has lapsed and no stall extends it. It looks if need be. */
  async isOver(holder: Holder): Promise<boolean> {
    const { session } = this;
    if (holder.until > session.now()) return false;
    if (this.extensionOf(holder, session.now()) === undefined) await this.look([holder.owner]);
    return this.extensionOf(holder, session.now()) === 0;
  }

  /** Reads what the processes of `owners` last wrote, in one call. */
  async look(owners: readonly string[]): Promise<void> {
    const { session, looks } = this;
    const ids = [...new Set(owners.map((owner) => readOwner(owner).processId))];
    if (ids.length === 0) return;
    const keys = ids.map((id) => stallKey(this.prefix, id));
    // A slow database can read its clock well after the rows.
    const askedAt = session.knowsTime ? session.now() : -Infinity;
    const { values, now } = await session.read(keys);
    const at = Math.min(askedAt, now);
    if (looks.size >= MOST_REMEMBERED) looks.clear();
    values.forEach((text, index) => {
      const found = text ? decodeRecord(stallFormat, keys[index]!, text, now) : undefined;
      looks.set(ids[index]!, { at, found });
    });
  }
}
