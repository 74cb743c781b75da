import type { Clock, Timer } from '../../support/clock.js';
import { SECOND } from '../../support/duration.js';
import type { LeaseKeeper } from '../lease.js';
import { NEVER, SharedTimes } from './shared-times.js';
import type { WatchOrder } from './stall-watch.js';

/** What runs a `StallWatch` for each order, beside the event loop. */
export interface StallThread {
  /** False if it cannot run at all, or not on the clock as that is now. */
  readonly isUsable: boolean;
  /** Why it cannot run at all, for the boot line. */
  readonly obstacle?: string | undefined;
  /** Starts a watch, or wakes the one that has this key. */
  watch(order: WatchOrder): void;
  /** Passes on a password that the app has changed, which it cannot do once it is blocked. */
  updateCredentials?(): void;
  stop(): void;
}

/** A lease is renewed after a quarter of its length. */
const OVERDUE_SHARE = 0.4;
/** Long leases are renewed every two seconds. */
const LONGEST_OVERDUE_MS = 5 * SECOND;
/** Locks that follow each other more closely than this share one look at the credentials. */
const CREDENTIALS_GAP_MS = 50;
const REVIEWS_PER_LEASE = 20;
const LONGEST_REVIEW_GAP_MS = SECOND;

/** The main thread's side: it shows the stall thread when the leases of one namespace need it. */
export class Keeper implements LeaseKeeper {
  private readonly times = new SharedTimes();
  /** How many leases are overdue for renewal from each millisecond on. */
  private readonly counts = new Map<number, number>();
  private overdueAt = NEVER;
  private shortestMs = NEVER;
  private longestMs = 0;
  private credentialsAt = -Infinity;
  private review: Timer | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly thread: StallThread,
    private readonly order: Omit<WatchOrder, 'memory'>,
  ) {}

  get maxStallMs(): number {
    return this.thread.isUsable ? this.order.maxStallMs : 0;
  }

  keep(leaseMs: number, renewedAt: number, now: number): number | undefined {
    if (!this.thread.isUsable) return undefined;
    const overdueAt = Math.floor(renewedAt + Math.min(leaseMs * OVERDUE_SHARE, LONGEST_OVERDUE_MS));
    this.counts.set(overdueAt, (this.counts.get(overdueAt) ?? 0) + 1);
    this.showRenewal(now);
    if (overdueAt < this.overdueAt) this.showOverdueAt(overdueAt);
    this.showLength(leaseMs);
    this.planReview();
    return overdueAt;
  }

  drop(overdueAt: number): void {
    const left = this.counts.get(overdueAt)! - 1;
    if (left > 0) this.counts.set(overdueAt, left);
    else this.counts.delete(overdueAt);
    this.planReview();
  }

  keptUntil(validUntil: number, spanMs: number): number {
    // A lock's record outlives its lease by no more than this.
    return Math.min(this.times.keptUntil(validUntil, spanMs), validUntil + this.maxStallMs);
  }

  private showRenewal(now: number): void {
    this.times.set('renewedAt', now);
    if (now - this.credentialsAt < CREDENTIALS_GAP_MS) return;
    this.credentialsAt = now;
    this.thread.updateCredentials?.();
  }

  private showLength(leaseMs: number): void {
    if (leaseMs > this.longestMs) this.times.set('longestLeaseMs', (this.longestMs = leaseMs));
    if (leaseMs >= this.shortestMs) return;
    this.times.set('shortestLeaseMs', (this.shortestMs = leaseMs));
    this.review?.cancel();
    this.review = undefined;
    this.thread.watch({ ...this.order, memory: this.times.memory });
  }

  private showOverdueAt(time: number): void {
    this.times.set('overdueAt', (this.overdueAt = time));
  }

  // Looking through the leases only now and then keeps each lock cheap. It also covers a lease
  // that has ended while its last write is still on its way.
  private planReview(): void {
    const delayMs = Math.min(this.shortestMs / REVIEWS_PER_LEASE, LONGEST_REVIEW_GAP_MS);
    this.review ??= this.clock.setTimer(() => {
      this.review = undefined;
      let earliest = NEVER;
      for (const overdueAt of this.counts.keys()) earliest = Math.min(earliest, overdueAt);
      this.showOverdueAt(earliest);
    }, delayMs);
  }
}
