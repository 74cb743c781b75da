import { Lease, type LeaseTerms, MOST_LATE_GRANTS, tooSlow } from '../lease.js';
import type { Change } from '../stored-record.js';
import { Outbox } from './outbox.js';
import type { Occurrence, RecordDraft, Verdict } from './record-draft.js';
import type { RunEnd } from './run-history.js';
import type { TaskLedger } from './task-ledger.js';
import type { TaskRecord } from './task-record.js';

export type RunLease = Lease<TaskRecord>;
export type Refusal = Exclude<Verdict, { kind: 'start' }>;

const NONE: readonly RunLease[] = [];

/** Claims a task's occurrences and frees its lock, and sees both through an outage. */
export class TaskLock {
  readonly outbox: Outbox;
  readonly leaseTerms: LeaseTerms;
  /** A claim that failed, but may have landed. Trying it again must use the same owner. */
  doubtful: { readonly scheduledAt: number; readonly owner: string } | undefined;
  /** The latest occurrence that this process started. */
  lastStarted = -Infinity;
  /** Whoever lost the last race has a stale record, and will likely lose the next one too. */
  lostLastClaim = false;
  private held = NONE;

  constructor(readonly ledger: TaskLedger) {
    this.outbox = new Outbox(ledger);
    this.leaseTerms = ledger.runtime.leaseTerms(ledger.terms.name, ledger.terms.capMs);
  }

  /** The pause check, the claim on the instant and the lock, in one atomic step. */
  claim(occurrence: Occurrence): Promise<RunLease | Refusal> {
    const { record, runtime } = this.ledger;
    const owner = this.ownerFor(occurrence);
    runtime.owners.active.add(owner);
    // An earlier run's release must not be left to block this one.
    this.outbox.send();
    return new Promise((resolve, reject) =>
      record.submit(new Claim(this, occurrence, owner, resolve, reject)),
    );
  }

  hold(lease: RunLease): void {
    this.held = this.held === NONE ? [lease] : [...this.held, lease];
    this.lastStarted = lease.holder.scheduledAt;
  }

  /** Ends the lease, and puts its release in the outbox. */
  release(lease: RunLease, end: RunEnd, onTried?: () => void): void {
    lease.end();
    this.held = this.held.length === 1 ? NONE : this.held.filter((other) => other !== lease);
    this.outbox.addRelease(lease, end, onTried);
  }

  /** Takes the lock from whoever has it, and resolves to whether anyone did. */
  async forceRelease(): Promise<boolean> {
    for (const lease of this.held) lease.lose('it was released by hand');
    this.outbox.send();
    return this.ledger.change((draft) => {
      const { holders } = draft.record;
      draft.evict(holders);
      return holders.length > 0;
    }, true);
  }

  keepInDoubt(scheduledAt: number, owner: string): void {
    this.dropDoubtful();
    this.doubtful = { scheduledAt, owner };
  }

  /** Gives up on a doubtful claim. If it did land, it will be reported as abandoned. */
  dropDoubtful(): void {
    if (this.doubtful) this.ledger.runtime.owners.active.delete(this.doubtful.owner);
    this.doubtful = undefined;
  }

  private ownerFor({ scheduledAt, trigger }: Occurrence): string {
    const { doubtful } = this;
    if (trigger === 'manual' || doubtful?.scheduledAt !== scheduledAt) {
      if (trigger !== 'manual') this.dropDoubtful();
      return this.ledger.runtime.owners.next();
    }
    this.doubtful = undefined;
    return doubtful.owner;
  }
}

/** One attempt to claim an occurrence. */
class Claim implements Change<TaskRecord> {
  readonly readsFirst: boolean;
  private draft: RecordDraft | undefined = undefined;
  private verdict: Verdict | undefined = undefined;
  private askedAt = NaN;
  private lateGrants = 0;

  constructor(
    private readonly lock: TaskLock,
    private readonly occurrence: Occurrence,
    private readonly owner: string,
    private readonly resolve: (outcome: RunLease | Refusal) => void,
    private readonly reject: (error: unknown) => void,
  ) {
    this.readsFirst = lock.lostLastClaim;
  }

  decide(record: TaskRecord | undefined, now: number, askedAt: number): TaskRecord | undefined {
    this.askedAt = askedAt;
    this.draft = this.lock.ledger.draft(record, now);
    this.verdict = this.draft.claim(this.occurrence, this.owner, this.lock.leaseTerms.leaseMs);
    return this.draft.changed;
  }

  succeed(): void {
    const { lock } = this;
    const { ledger, leaseTerms } = lock;
    const verdict = this.verdict!;
    ledger.accept(this.draft!);
    lock.lostLastClaim = verdict.kind === 'skip' && verdict.reason === 'already-claimed';
    if (verdict.kind !== 'start') {
      ledger.runtime.owners.active.delete(this.owner);
      return this.resolve(verdict);
    }
    const lease = new Lease(ledger.record, verdict.holder, verdict.fence, this.askedAt, leaseTerms);
    if (lease.begin()) {
      lock.hold(lease);
      return this.resolve(lease);
    }
    if (++this.lateGrants < MOST_LATE_GRANTS) ledger.record.submit(this);
    else this.fail(tooSlow(leaseTerms));
  }

  fail(error: unknown): void {
    const { lock, occurrence, owner } = this;
    if (occurrence.trigger === 'manual') lock.ledger.runtime.owners.active.delete(owner);
    else lock.keepInDoubt(occurrence.scheduledAt, owner);
    this.reject(error);
  }
}
