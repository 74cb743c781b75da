import { Gate, type WaitOptions } from './gate.js';
import type { HeldLock } from './held-lock.js';
import type { LeaseTerms } from './lease.js';
import { Breaker } from './limits/breaker.js';
import type { Limit } from './limits/limit.js';
import { Rate } from './limits/rate.js';
import { Slots } from './limits/slots.js';
import { LockKind } from './lock-record.js';
import type { OwnerIds } from './owner-ids.js';
import type { PendingWrites } from './pending-writes.js';
import { Remembered } from './remembered.js';
import type { StoreStalls } from './stall/store-stalls.js';
import type { StoreSession } from './store-session.js';
import { StoredRecord } from './stored-record.js';

/** The locks and limits of one store, by key. */
export class Locks {
  private readonly gates = new Remembered<Gate>();
  private readonly limits = new Remembered<Limit>();

  constructor(
    readonly session: StoreSession,
    private readonly owners: OwnerIds,
    readonly pendingWrites: PendingWrites,
    readonly stalls: StoreStalls,
  ) {}

  /** Resolves to `undefined` if the lock is taken, and rejects if the store cannot say. */
  acquire(key: string, terms: LeaseTerms, options?: WaitOptions): Promise<HeldLock | undefined> {
    const gate = this.gate(key);
    return options?.waitMs ? gate.enter(terms, options) : gate.tryToEnter(terms);
  }

  gate(key: string): Gate {
    return this.gates.get(key) ?? this.gates.add(key, this.createGate(key));
  }

  /** Its first slot is the lock of the same key. */
  slots(key: string): Limit {
    return this.limits.get(key) ?? this.limits.add(key, new Slots(this, key));
  }

  rate(key: string, perMs: number): Limit {
    return this.limits.get(key) ?? this.limits.add(key, new Rate(this, key, perMs));
  }

  breaker(key: string, pauseMs: number): Limit {
    return this.limits.get(key) ?? this.limits.add(key, new Breaker(this, key, pauseMs));
  }

  allHeld(): HeldLock[] {
    return this.gates.all().flatMap((gate) => gate.held ?? []);
  }

  private createGate(key: string): Gate {
    const stalls = this.stalls.at(key);
    const record = new StoredRecord(this.session, key, new LockKind(stalls.keeper));
    return new Gate(record, this.owners, this.pendingWrites, stalls);
  }
}
