import { Lease, type LeaseTerms } from '../lease.js';
import type { Occurrence, Verdict } from './record-draft.js';
import type { RunEnd } from './run-history.js';
import type { TaskLedger } from './task-ledger.js';
import type { TaskRecord } from './task-record.js';

export type RunLease = Lease<TaskRecord>;
export type Refusal = Exclude<Verdict, { kind: 'start' }>;

/** Claims a task's occurrences and frees its lock, and sees both through an outage. */
export class TaskLock {
  /** A claim that failed, but may have landed. Trying it again must use the same owner. */
  doubtful: { readonly scheduledAt: number; readonly owner: string } | undefined;
  /** The latest write to the history, for readers on this process to wait on. */
  lastWrite: Promise<void> | undefined;

  private readonly leaseTerms: LeaseTerms;
  private held: readonly RunLease[] = [];
  private unreleased: Map<RunLease, RunEnd> | undefined;
  private unrecorded: Map<RunLease, RunEnd> | undefined;
  private lostLastClaim = false;

  constructor(private readonly ledger: TaskLedger) {
    this.leaseTerms = ledger.runtime.leaseTerms(ledger.terms.name, ledger.terms.capMs);
  }

  /** The pause check, the claim on the instant and the lock, in one atomic step. */
  async claim(occurrence: Occurrence): Promise<RunLease | Refusal> {
    const { ledger, leaseTerms } = this;
    const { active } = ledger.runtime.owners;
    const owner = this.ownerFor(occurrence);
    this.retryReleases();
    active.add(owner);
    try {
      for (let tries = 1; ; tries++) {
        // Whoever lost the last race has a stale record, and will likely lose this one too.
        const verdict = await ledger.change(
          (draft) => draft.claim(occurrence, owner, leaseTerms.leaseMs),
          this.lostLastClaim,
        );
        this.lostLastClaim = verdict.kind === 'skip' && verdict.reason === 'already-claimed';
        if (verdict.kind !== 'start') {
          active.delete(owner);
          return verdict;
        }
        const lease = new Lease(ledger.record, verdict.holder, verdict.fence, leaseTerms);
        if (!lease.begin(tries)) continue;
        this.held = [...this.held, lease];
        return lease;
      }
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

  /** Writes the run into the history. Nothing waits for this. `retryReleases` repeats a failure. */
  recordEnd(lease: RunLease, end: RunEnd): void {
    const { history, session } = this.ledger;
    const ttlMs = this.ledger.ttlMs(undefined, session.now());
    this.lastWrite = history.add(lease.holder, end, ttlMs).catch(() => {
      (this.unrecorded ??= new Map()).set(lease, end);
    });
  }

  /** Never rejects. If the store is down, `retryReleases` finishes the job later. */
  async release(lease: RunLease, end: RunEnd): Promise<void> {
    const { holder, fencingToken } = lease;
    lease.end();
    this.held = this.held.filter((other) => other !== lease);
    try {
      await this.ledger.change((draft) =>
        draft.finish(holder, fencingToken, end.status === 'succeeded'),
      );
      this.ledger.runtime.owners.active.delete(holder.owner);
    } catch {
      (this.unreleased ??= new Map()).set(lease, end);
    }
  }

  retryReleases(): void {
    const { unrecorded, unreleased } = this;
    if (!unrecorded && !unreleased) return;
    this.unrecorded = this.unreleased = undefined;
    for (const [lease, end] of unrecorded ?? []) this.recordEnd(lease, end);
    for (const [lease, end] of unreleased ?? []) {
      void this.ledger.runtime.workload.track(this.release(lease, end));
    }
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
