import type { HeldLock } from './held-lock.js';
import type { OwnerIds } from './holders.js';
import type { LeaseTerms } from './lease.js';
import { lockRules } from './lock-record.js';
import { NamedLock } from './named-lock.js';
import type { StoreSession } from './store-session.js';
import { StoredRecord } from './stored-record.js';

export interface Patience {
  /** How long to wait in line. Without it there is one attempt. */
  readonly waitMs?: number | undefined;
  /** Ends the wait early. */
  readonly signal?: AbortSignal | undefined;
}

/** Remembering a free lock's record saves a round trip when it is next taken. */
const MOST_REMEMBERED = 4096;

/** The named locks of one store. */
export class Locks {
  private readonly byKey = new Map<string, NamedLock>();
  private forgetAtSize = MOST_REMEMBERED;

  constructor(
    private readonly session: StoreSession,
    private readonly owners: OwnerIds,
  ) {}

  /** Resolves to `undefined` if the lock is taken, and rejects if the store cannot say. */
  acquire(key: string, terms: LeaseTerms, patience?: Patience): Promise<HeldLock | undefined> {
    const lock = this.byKey.get(key) ?? this.remember(key);
    return patience?.waitMs ? lock.wait(terms, patience.waitMs, patience.signal) : lock.take(terms);
  }

  allHeld(): HeldLock[] {
    return [...this.byKey.values()].flatMap((lock) => lock.held ?? []);
  }

  private remember(key: string): NamedLock {
    if (this.byKey.size >= this.forgetAtSize) this.forgetUnused();
    const lock = new NamedLock(new StoredRecord(this.session, key, lockRules), this.owners);
    this.byKey.set(key, lock);
    return lock;
  }

  private forgetUnused(): void {
    for (const [key, lock] of this.byKey) {
      if (!lock.isInUse) this.byKey.delete(key);
    }
    this.forgetAtSize = this.byKey.size * 2 + MOST_REMEMBERED;
  }
}
