import type { Lease } from './lease.js';
import { type LockRecord, released } from './lock-record.js';
import type { NamedLock } from './named-lock.js';

/** A lock that this process holds. It renews itself until it is released. */
export interface Lock {
  /** Greater than every token handed out for this key before. Store it with what you write. */
  readonly fencingToken: number;
  /** Aborts once another holder could exist. */
  readonly signal: AbortSignal;
  /** Frees the key only if this holder still has it. Safe to call twice, and never rejects. */
  release(): Promise<void>;
}

export class HeldLock implements Lock {
  readonly fencingToken: number;
  /** The highest rank among this holder and those before it. */
  readonly highestRank: number;
  // Bound, to survive destructuring. V8 would put an arrow, and all it holds, in the old heap.
  readonly release = this.releaseOnce.bind(this);
  private freed: Promise<void> | undefined;

  constructor(
    private readonly lock: NamedLock,
    private readonly lease: Lease<LockRecord>,
  ) {
    this.fencingToken = lease.fencingToken;
    this.highestRank = lock.record.value?.rank?.value ?? 0;
  }

  get signal(): AbortSignal {
    return this.lease.signal;
  }

  abort(reason: Error): void {
    this.lease.abort(reason);
  }

  throwIfAborted(): void {
    this.lease.throwIfAborted();
  }

  private releaseOnce(): Promise<void> {
    return (this.freed ??= this.free());
  }

  private free(): Promise<void> {
    const { lock, lease } = this;
    lease.end();
    return new Promise((resolve) => {
      // If the store is down the lease lapses by itself, and the session has logged why.
      const done = (): void => resolve(lock.letGo(this));
      lock.record.submit({
        readsFirst: false,
        decide: (record) => released(record, lease.holder.owner, lease.fencingToken),
        succeed: done,
        fail: done,
      });
    });
  }
}
