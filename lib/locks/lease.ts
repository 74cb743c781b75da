import type { Clock, Timer } from '../support/clock.js';
import { ignore } from '../support/contain.js';
import { formatDuration, SECOND } from '../support/duration.js';
import { SchedulingError } from '../support/errors.js';
import { findHolder, floorFence, type Holder, type Leased } from './holders.js';
import { LazySignal } from './lazy-signal.js';
import type { RankRequest } from './rank.js';
import type { StoredRecord } from './stored-record.js';
import type { YoungLease } from './young-leases.js';

export interface LeaseTerms {
  /** What is locked, for messages. */
  readonly name: string;
  readonly leaseMs: number;
  /** The longest that the lease may be held, renewals included. */
  readonly capMs: number;
  /** For a named lock, raises its highest rank along with the grant. */
  readonly rank?: RankRequest | undefined;
  onLost(lease: Lease, reason: string): void;
}

/** Renewal is also how a holder learns that its lock was released by hand. */
const LONGEST_RENEWAL_GAP_MS = 3 * SECOND;
/** The holder gives up early, to allow for clock drift and a late timer. */
const USABLE_SHARE = 0.9;
export const MOST_LATE_GRANTS = 3;

/** A grant on a record. It renews itself, and aborts its signal once another holder could exist. */
export class Lease<T extends Leased = Leased> extends LazySignal implements YoungLease {
  readonly fencingToken: number;
  slot = -1;
  private readonly clock: Clock;
  private readonly capAt: number;
  private validUntil = 0;
  private renewAt = NaN;
  private timer: Timer | undefined;
  private isRenewing = false;
  private isHeld = true;
  private hasReportedLoss = false;

  /** `askedAt` is our monotonic time just before the write that added `holder` to `record`. */
  constructor(
    private readonly record: StoredRecord<T>,
    readonly holder: T['holders'][number],
    fence: number,
    askedAt: number,
    readonly terms: LeaseTerms,
  ) {
    super();
    this.clock = record.session.clock;
    this.fencingToken = floorFence(fence, record.answeredAt);
    this.capAt = askedAt + terms.capMs;
    this.extendTo(holder.until, askedAt);
  }

  /**
   * Starts renewing, unless the grant arrived with too little of it left to start work on. Then
   * the caller asks again with the same owner, which renews the grant if it still stands.
   */
  begin(): boolean {
    const now = this.clock.monotonic();
    if (this.validUntil - now < this.terms.leaseMs / 3) return false;
    this.planRenewal(now);
    this.record.session.youngLeases.add(this);
    return true;
  }

  startTimer(): void {
    const wakeAt = Math.min(this.renewAt, this.validUntil, this.capAt);
    this.timer = this.clock.setTimer(() => this.onTimer(), wakeAt - this.clock.monotonic());
  }

  /** Stops renewing, before the holder's last write. */
  end(): void {
    this.checkDeadline();
    this.stop();
  }

  /** Gives the lease up as lost: the signal aborts, and renewal stops. */
  lose(reason: string): void {
    if (!this.isHeld) return;
    this.stop();
    this.reportLoss(reason);
  }

  protected checkDeadline(): void {
    if (!this.isHeld) return;
    const now = this.clock.monotonic();
    if (now >= this.validUntil) this.lose('its lease ran out before it could be renewed');
    else if (now >= this.capAt) this.loseAtCap();
  }

  private stop(): void {
    this.isHeld = false;
    this.record.session.youngLeases.delete(this);
    this.timer?.cancel();
  }

  private loseAtCap(): void {
    this.lose(`it was held for ${formatDuration(this.terms.capMs)}, which is its limit`);
    this.rewriteHolder(() => 0).catch(ignore);
  }

  private reportLoss(reason: string): void {
    if (this.hasReportedLoss) return;
    this.hasReportedLoss = true;
    this.abort(
      new SchedulingError('LOCK_LOST', `Lost the lock on "${this.terms.name}": ${reason}.`),
    );
    this.terms.onLost(this as Lease, reason);
  }

  // The store read its clock after we asked, so counting from the request errs on the short side.
  private extendTo(until: number, askedAt: number): void {
    const granted = Math.min(until - this.record.answeredAt, this.terms.leaseMs);
    this.validUntil = askedAt + granted * USABLE_SHARE;
  }

  private planRenewal(now: number): void {
    this.renewAt = now + Math.min(this.terms.leaseMs / 4, LONGEST_RENEWAL_GAP_MS);
  }

  private onTimer(): void {
    this.checkDeadline();
    if (!this.isHeld) return;
    this.planRenewal(this.clock.monotonic());
    this.startTimer();
    // A failed renewal is tried again at the next timer, until the deadline passes.
    if (!this.isRenewing) this.renew().catch(ignore);
  }

  private async renew(): Promise<void> {
    this.isRenewing = true;
    try {
      const renewed = await this.rewriteHolder((now) => Math.floor(now) + this.terms.leaseMs);
      this.checkDeadline();
      if (!renewed) return this.lose('it was released or taken over');
      this.extendTo(renewed.holder.until, renewed.askedAt);
      // The grant is back and keeps others out, but for a while nothing did.
      if (renewed.holder.restored && this.isHeld) this.reportLoss('the store lost its data');
    } finally {
      this.isRenewing = false;
    }
  }

  private rewriteHolder(
    until: (now: number) => number,
  ): Promise<{ holder: Holder; askedAt: number } | undefined> {
    return this.record.update((record, now, askedAt) => {
      const current = findHolder(record, this.holder.owner);
      if (!record || !current) return { result: undefined };
      const changed = { ...current, until: until(now) };
      const holders = record.holders.map((holder) => (holder === current ? changed : holder));
      const fence = Math.max(record.fence, this.fencingToken);
      return { next: { ...record, fence, holders }, result: { holder: changed, askedAt } };
    });
  }
}

export function tooSlow({ name, leaseMs }: LeaseTerms): SchedulingError {
  return new SchedulingError(
    'STORE_UNAVAILABLE',
    `The store answers too slowly to grant "${name}" a lease of ${formatDuration(leaseMs)}. ` +
      `Raise the "lease" option if that is usual.`,
  );
}
