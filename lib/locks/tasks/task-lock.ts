import { SECOND } from '../../support/duration.js';
import { hasCode } from '../../support/errors.js';
import { Lease, type LeaseTerms, MOST_LATE_GRANTS, tooSlow } from '../lease.js';
import type { Occurrence, RecordDraft, Verdict } from './record-draft.js';
import type { RunEnd } from './run-history.js';
import type { TaskLedger } from './task-ledger.js';
import type { TaskRecord } from './task-record.js';

export type RunLease = Lease<TaskRecord>;
export type Refusal = Exclude<Verdict, { kind: 'start' }>;

const RETRY_MS = SECOND;

/** Claims a task's occurrences and frees its lock, and sees both through an outage. */
export class TaskLock {
  /** A claim that failed, but may have landed. Trying it again must use the same owner. */
  doubtful: { readonly scheduledAt: number; readonly owner: string } | undefined;
  /** The latest write to the history, for readers on this process to wait on. */
  lastWrite: Promise<void> | undefined;

  private readonly leaseTerms: LeaseTerms;
  private held: readonly RunLease[] = [];
  /** Writes that an outage got in the way of. */
  private retries: (() => void)[] | undefined;
  private lostLastClaim = false;

  constructor(private readonly ledger: TaskLedger) {
    this.leaseTerms = ledger.runtime.leaseTerms(ledger.terms.name, ledger.terms.capMs);
  }

  /** The pause check, the claim on the instant and the lock, in one atomic step. */
  async claim(occurrence: Occurrence): Promise<RunLease | Refusal> {
    const { ledger, leaseTerms } = this;
    const { active } = ledger.runtime.owners;
    const owner = this.ownerFor(occurrence);
    this.retryNow();
    active.add(owner);
    try {
      let askedAt = 0;
      const claim = (draft: RecordDraft, at: number): Verdict => {
        askedAt = at;
        return draft.claim(occurrence, owner, leaseTerms.leaseMs);
      };
      for (let lateGrants = 0; lateGrants < MOST_LATE_GRANTS; lateGrants++) {
        // Whoever lost the last race has a stale record, and will likely lose this one too.
        const verdict = await ledger.change(claim, this.lostLastClaim);
        this.lostLastClaim = verdict.kind === 'skip' && verdict.reason === 'already-claimed';
        if (verdict.kind !== 'start') {
          active.delete(owner);
          return verdict;
        }
        const lease = new Lease(ledger.record, verdict.holder, verdict.fence, askedAt, leaseTerms);
        if (lease.begin()) return this.hold(lease);
      }
      throw tooSlow(leaseTerms);
    } catch (error) {
      if (occurrence.trigger === 'manual') active.delete(owner);
      else this.keepInDoubt(occurrence.scheduledAt, owner);
      throw error;
    }
  }

  /** Gives up on a doubtful claim. If it did land, it will be reported as abandoned. */
  dropDoubtful(): void {
    if (this.doubtful) this.ledger.runtime.owners.active.delete(this.doubtful.owner);
    this.doubtful = undefined;
  }

  /** Writes the run into the history, now or once the store answers. Nothing waits for this. */
  recordEnd(lease: RunLease, end: RunEnd): void {
    const { history, session } = this.ledger;
    const ttlMs = this.ledger.ttlMs(undefined, session.now());
    this.lastWrite = history
      .add(lease.holder, end, ttlMs)
      .catch((error: unknown) => this.retryLater(error, () => this.recordEnd(lease, end)));
  }

  /** Frees the lock, now or once the store answers. Never rejects. */
  release(lease: RunLease, end: RunEnd): Promise<void> {
    const { holder, fencingToken } = lease;
    const { owners, workload } = this.ledger.runtime;
    lease.end();
    this.held = this.held.filter((other) => other !== lease);
    return this.ledger
      .change((draft) => draft.finish(holder, fencingToken, end.status === 'succeeded'))
      .then(
        () => void owners.active.delete(holder.owner),
        (error: unknown) =>
          this.retryLater(error, () => void workload.track(this.release(lease, end))),
      );
  }

  /** Takes the lock from whoever has it, and resolves to whether anyone did. */
  async forceRelease(): Promise<boolean> {
    for (const lease of this.held) lease.lose('it was released by hand');
    return this.ledger.change((draft) => {
      const { holders } = draft.record;
      draft.evict(holders);
      return holders.length > 0;
    }, true);
  }

  private retryLater(error: unknown, retry: () => void): void {
    if (!hasCode(error, 'STORE_UNAVAILABLE')) return;
    if (!this.retries) this.ledger.runtime.clock.setTimer(() => this.retryNow(), RETRY_MS);
    (this.retries ??= []).push(retry);
  }

  private retryNow(): void {
    const { retries } = this;
    this.retries = undefined;
    retries?.forEach((retry) => retry());
  }

  private hold(lease: RunLease): RunLease {
    this.held = [lease, ...this.held];
    return lease;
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

  private keepInDoubt(scheduledAt: number, owner: string): void {
    this.dropDoubtful();
    this.doubtful = { scheduledAt, owner };
  }
}
