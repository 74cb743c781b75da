import type { HeldLock } from './held-lock.js';
import { Lease, type LeaseTerms, MOST_LATE_GRANTS, tooSlow } from './lease.js';
import { granted, type LockRecord, queued, UNUSED_LOCK } from './lock-record.js';
import type { NamedLock } from './named-lock.js';
import type { Change } from './stored-record.js';

/** One attempt to take a named lock. */
export class LockBid implements Change<LockRecord> {
  readonly readsFirst = false;
  private grant: LockRecord | undefined;
  private askedAt = 0;
  private lateGrants = 0;

  constructor(
    private readonly lock: NamedLock,
    private readonly owner: string,
    private readonly terms: LeaseTerms,
    private readonly joinsLine: boolean,
    private readonly resolve: (held: HeldLock | undefined) => void,
    private readonly reject: (error: unknown) => void,
  ) {}

  decide(record = UNUSED_LOCK, now: number, askedAt: number): LockRecord | undefined {
    this.askedAt = askedAt;
    this.grant = granted(record, now, this.owner, this.terms);
    return this.grant ?? (this.joinsLine ? queued(record, now, this.owner) : undefined);
  }

  succeed(): void {
    const { lock, grant, terms } = this;
    if (!grant) return this.resolve(undefined);
    const lease = new Lease(lock.record, grant.holders[0]!, grant.fence, this.askedAt, terms);
    if (lease.begin()) this.resolve(lock.hold(lease));
    else if (++this.lateGrants < MOST_LATE_GRANTS) lock.record.submit(this);
    else this.fail(tooSlow(terms));
  }

  fail(error: unknown): void {
    // The write may have landed all the same.
    void this.lock.withdraw(this.owner);
    this.reject(error);
  }
}
