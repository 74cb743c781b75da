import type { OwnerIds } from './holders.js';
import type { Lease, LeaseTerms } from './lease.js';
import { type LockRecord, lockRules } from './lock-record.js';
import { NamedLock } from './named-lock.js';
import type { StoreSession } from './store-session.js';
import { StoredRecord } from './stored-record.js';

/** A lock that this process holds. It renews itself until it is released. */
export interface Lock {
  /** Greater than every token handed out for this key before. Store it with what you write. */
  readonly fencingToken: number;
  /** Aborts once another holder could exist. */
  readonly signal: AbortSignal;
  /** Frees the key only if this holder still has it. Safe to call twice, and never rejects. */
  release(): Promise<void>;
}

export interface Patience {
  /** How long to wait in line. Without it there is one attempt. */
  readonly waitMs?: number | undefined;
  /** Ends the wait early. */
  readonly signal?: AbortSignal | undefined;
}

/** Remembering a free lock's record saves a round trip when it is next taken. */
const MOST_REMEMBERED = 4096;

export class HeldLock implements Lock {
  readonly fencingToken: number;
  private released: Promise<void> | undefined;

  constructor(
    private readonly lease: Lease<LockRecord>,
    private readonly free: () => Promise<void>,
  ) {
    this.fencingToken = lease.fencingToken;
  }

  get signal(): AbortSignal {
    return this.lease.signal;
  }

  /** The highest rank among this holder and those before it. */
  get highestRank(): number {
    return this.lease.record.value?.rank?.value ?? 0;
  }

  abort(reason: Error): void {
    this.lease.abort(reason);
  }

  readonly release = (): Promise<void> => (this.released ??= this.free());
}

/** The named locks of one store. */
export class Locks {
  readonly held = new Set<HeldLock>();
  private readonly byKey = new Map<string, NamedLock>();
  private forgetAtSize = MOST_REMEMBERED;

  constructor(
    private readonly session: StoreSession,
    private readonly owners: OwnerIds,
  ) {}

  /** Resolves to `undefined` if the lock is taken, and rejects if the store cannot say. */
  async acquire(
    key: string,
    terms: LeaseTerms,
    { waitMs, signal }: Patience = {},
  ): Promise<HeldLock | undefined> {
    const lock = this.byKey.get(key) ?? this.remember(key);
    lock.users++;
    try {
      const lease = await (waitMs ? lock.wait(terms, waitMs, signal) : lock.take(terms));
      return lease && this.hold(lock, lease);
    } finally {
      lock.users--;
    }
  }

  private hold(lock: NamedLock, lease: Lease<LockRecord>): HeldLock {
    const held = new HeldLock(lease, () => {
      lock.users--;
      this.held.delete(held);
      return lock.release(lease);
    });
    lock.users++;
    this.held.add(held);
    return held;
  }

  private remember(key: string): NamedLock {
    if (this.byKey.size >= this.forgetAtSize) this.forgetUnused();
    const lock = new NamedLock(new StoredRecord(this.session, key, lockRules), this.owners);
    this.byKey.set(key, lock);
    return lock;
  }

  private forgetUnused(): void {
    for (const [key, lock] of this.byKey) {
      if (lock.users === 0) this.byKey.delete(key);
    }
    this.forgetAtSize = this.byKey.size * 2 + MOST_REMEMBERED;
  }
}
