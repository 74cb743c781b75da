import { type Grant, Lease, type LeaseKeeper, type LeaseTerms } from './lease.js';
import type { LockRecord } from './lock-record.js';
import type { StoredRecord } from './stored-record.js';

/** A lock that this process holds. It renews itself until it is released. */
export interface Lock {
  /** Greater than every token handed out for this key before. Store it with what you write. */
  readonly fencingToken: number;
  /** Aborts once another holder could exist. */
  readonly signal: AbortSignal;
  /** Frees the key only if this holder still has it. Safe to call twice, and never rejects. */
  release(): Promise<void>;
  /** Releases the lock at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void>;
}

/** What a lock needs of the gate that granted it. */
interface Grantor {
  readonly record: StoredRecord<LockRecord>;
  readonly keeper: LeaseKeeper;
  leave(held: HeldLock): Promise<void>;
}

export class HeldLock extends Lease implements Lock {
  private released: Promise<void> | undefined;

  constructor(
    private readonly gate: Grantor,
    readonly owner: string,
    terms: LeaseTerms,
    fencingToken: number,
    grant: Grant,
  ) {
    super(gate.record.session.clock, terms, fencingToken, grant, gate.keeper);
  }

  // An arrow, so that it survives destructuring.
  readonly release = (): Promise<void> => {
    this.checkDeadlines();
    return this.giveBack();
  };

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  /** Frees the lock without a word of its loss, for a grant that no work was started on. */
  giveBack(): Promise<void> {
    this.end();
    return (this.released ??= this.gate.leave(this));
  }

  protected free(): void {
    void this.giveBack();
  }

  protected async renew(): Promise<Grant | undefined> {
    const { record } = this.gate;
    const grant = await record.update((lock, now, askedAt) => {
      if (lock?.holder?.owner !== this.owner) return { result: undefined };
      const until = Math.floor(now) + this.terms.leaseMs;
      const fence = Math.max(lock.fence, this.fencingToken);
      const next = { ...lock, fence, holder: { owner: this.owner, until } };
      return { next, result: { until, askedAt } };
    });
    return grant && { ...grant, answeredAt: record.answeredAt };
  }
}
