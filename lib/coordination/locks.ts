import { Gate, type LockTerms, type WaitOptions } from './gate.js';
import type { HeldLock } from './held-lock.js';
import { lockKindFor } from './lock-record.js';
import type { OwnerIds } from './owner-ids.js';
import type { PendingWrites } from './pending-writes.js';
import type { StoreStalls } from './stall/store-stalls.js';
import type { StoreSession } from './store-session.js';
import { StoredRecord } from './stored-record.js';

/** Remembering a free lock's record saves a round trip when it is next taken. */
const MOST_REMEMBERED = 4096;

/** The locks of one store, by key. */
export class Locks {
  private readonly gates = new Map<string, Gate>();
  private forgetAtSize = MOST_REMEMBERED;

  constructor(
    private readonly session: StoreSession,
    private readonly owners: OwnerIds,
    private readonly pendingWrites: PendingWrites,
    readonly stalls: StoreStalls,
  ) {}

  /** Resolves to `undefined` if the lock is taken, and rejects if the store cannot say. */
  acquire(key: string, terms: LockTerms, options?: WaitOptions): Promise<HeldLock | undefined> {
    const gate = this.gates.get(key) ?? this.remember(key);
    return options?.waitMs ? gate.enter(terms, options) : gate.tryToEnter(terms);
  }

  allHeld(): HeldLock[] {
    return [...this.gates.values()].flatMap((gate) => gate.held ?? []);
  }

  private remember(key: string): Gate {
    if (this.gates.size >= this.forgetAtSize) this.forgetUnused();
    const stalls = this.stalls.at(key);
    const record = new StoredRecord(this.session, key, lockKindFor(stalls.keeper.maxStallMs));
    const gate = new Gate(record, this.owners, this.pendingWrites, stalls);
    this.gates.set(key, gate);
    return gate;
  }

  private forgetUnused(): void {
    for (const [key, gate] of this.gates) {
      if (!gate.isInUse) this.gates.delete(key);
    }
    this.forgetAtSize = this.gates.size * 2 + MOST_REMEMBERED;
  }
}
