import type { Clock, Timer } from '../support/clock.js';
import { outsideContext } from '../support/context.js';
import { formatDuration, SECOND } from '../support/duration.js';
import { SchedulingError } from '../support/errors.js';
import type { SharedTimers } from '../support/shared-timers.js';

export interface LeaseTerms {
  /** What is locked, for messages. */
  readonly name: string;
  readonly leaseMs: number;
  /** The longest that the lease may be held, renewals included. */
  readonly capMs: number;
  /** Set if nothing is sure to release it. It is then given up as soon as it is in doubt. */
  readonly isUnattended?: boolean | undefined;
  /** For a lease that no gate grants. A gate has the keeper of its namespace. */
  readonly keeper?: LeaseKeeper | undefined;
  /** Saves most leases a timer of their own. */
  readonly renewals?: SharedTimers | undefined;
  onLost(lease: Lease, reason: string): void;
}

/** Keeps leases while the event loop is blocked and cannot renew them. Times are monotonic. */
export interface LeaseKeeper {
  /** How long a block it keeps them through. */
  readonly maxStallMs: number;
  /** Called with the grant and with each renewal. Returns when the next is overdue, if it keeps the lease. */
  keep(leaseMs: number, renewedAt: number, now: number): number | undefined;
  /** Takes back one `keep`, by what that returned. */
  drop(overdueAt: number): void;
  /** The end of a lease that its last renewal made valid until `validUntil`, for `spanMs`. */
  keptUntil(validUntil: number, spanMs: number): number;
}

/** What the store granted or renewed. */
export interface Grant {
  /** The end of the lease, on the store's clock. */
  readonly until: number;
  /** Our monotonic time just before the write. */
  readonly askedAt: number;
  /** The store's time at the write. */
  readonly answeredAt: number;
  /** Whether the store had lost the lease, and a process put it back from memory. */
  readonly isRestored?: boolean;
}

/**
 * - `held`: nobody else can have the lock.
 * - `in-doubt`: somebody else may have had it. The work goes on, so the lease is still renewed.
 * - `evicted`: somebody else took it. Only this process still holds back for the work.
 * - `ended`: it was released, or taken away on purpose.
 */
type LeaseState = 'held' | 'in-doubt' | 'evicted' | 'ended';

/** Renewal is also how a holder learns that its lock was released by hand. */
const LONGEST_RENEWAL_GAP_MS = 2 * SECOND;
/** The holder gives up early, to allow for clock drift and a late timer. */
const LONGEST_MARGIN_MS = SECOND;
export const MOST_LATE_GRANTS = 3;

/** A lock for a limited time. It renews itself, and aborts its signal once another holder could exist. */
export abstract class Lease {
  /** Called as the signal aborts. It costs far less than a listener on the signal. */
  onAbort: ((reason: Error) => void) | undefined;
  private state: LeaseState = 'held';
  private reason: Error | undefined;
  private controller: AbortController | undefined;
  private timer: Timer | undefined;
  private renewal: Promise<void> | undefined;
  /** The end by the last renewal. */
  private renewedUntil = 0;
  private overdueAt: number | undefined;
  private readonly capAt: number;
  private hasBeenLost = false;

  constructor(
    private readonly clock: Clock,
    readonly terms: LeaseTerms,
    readonly fencingToken: number,
    grant: Grant,
    private readonly keeper = terms.keeper,
  ) {
    this.capAt = grant.askedAt + terms.capMs;
    const now = clock.monotonic();
    this.extend(grant, now);
    this.planRenewal(now);
  }

  /** It is made on demand, since most work never asks for it. */
  get signal(): AbortSignal {
    return (this.controller ??= this.createController()).signal;
  }

  /** Whether enough of the lease is left to start work on. A grant can arrive late. */
  get isFresh(): boolean {
    return this.isValidAt(this.clock.monotonic() + this.terms.leaseMs / 3);
  }

  /** Whether this process must not take the lock again yet, whatever the store says. */
  get isInForce(): boolean {
    this.checkDeadlines();
    return this.state !== 'ended';
  }

  /** Whether there has been a moment at which another holder could exist. */
  get wasLost(): boolean {
    this.checkDeadlines();
    return this.hasBeenLost;
  }

  get isAborted(): boolean {
    this.checkDeadlines();
    return this.reason !== undefined;
  }

  /** Asks the work to stop. The lock stays. */
  abort(reason: Error): void {
    if (this.reason) return;
    this.reason = reason;
    // The holder's listeners run now, and must not see the context of whoever aborts.
    outsideContext(() => this.controller?.abort(reason));
    this.onAbort?.(reason);
  }

  throwIfAborted(): void {
    if (this.isAborted) throw this.reason;
  }

  /** Takes the lock away on purpose, although its work goes on. */
  revoke(why: string): void {
    this.lose('ended', why);
  }

  /** Writes a later end, and resolves to nothing if the store no longer has this holder. */
  protected abstract renew(): Promise<Grant | undefined>;

  /** Frees the lock in the store, once the lease has reached its cap. */
  protected abstract free(): void;

  /** Stops renewing, before the holder's last write. */
  protected end(): void {
    this.state = 'ended';
    this.timer?.cancel();
    this.leaveKeeper();
  }

  /** Acts now on what a timer that has not had its turn yet would. */
  protected checkDeadlines(): void {
    if (this.state === 'ended') return;
    const now = this.clock.monotonic();
    if (now >= this.capAt) {
      this.revoke(`it was held for ${formatDuration(this.terms.capMs)}, which is its limit`);
      this.free();
    } else if (this.state === 'held' && !this.isValidAt(now)) {
      this.lose('in-doubt', 'its lease ran out before it could be renewed');
    }
  }

  private isValidAt(time: number): boolean {
    return time < this.renewedUntil || time < this.keptUntil;
  }

  private get keptUntil(): number {
    const { leaseMs } = this.terms;
    return this.keeper?.keptUntil(this.renewedUntil, leaseMs - marginOf(leaseMs)) ?? 0;
  }

  private lose(next: Exclude<LeaseState, 'held'>, why: string): void {
    const previous = this.state;
    if (previous === 'ended') return;
    if (next === 'ended' || this.terms.isUnattended) this.end();
    else this.state = next;
    if (next === 'evicted') this.leaveKeeper();
    if (previous !== 'held') return;
    this.hasBeenLost = true;
    this.abort(new SchedulingError('LOCK_LOST', `Lost the lock on "${this.terms.name}": ${why}.`));
    this.terms.onLost(this, why);
  }

  // The store read its clock after we asked, so counting from the request errs on the short side.
  private extend({ until, askedAt, answeredAt }: Grant, now: number): void {
    const { leaseMs } = this.terms;
    this.renewedUntil = askedAt + Math.min(until - answeredAt, leaseMs) - marginOf(leaseMs);
    this.leaveKeeper();
    if (this.state !== 'ended') this.overdueAt = this.keeper?.keep(leaseMs, askedAt, now);
  }

  private leaveKeeper(): void {
    if (this.overdueAt !== undefined) this.keeper!.drop(this.overdueAt);
    this.overdueAt = undefined;
  }

  private planRenewal(now: number): void {
    const gapMs = Math.min(this.terms.leaseMs / 4, LONGEST_RENEWAL_GAP_MS);
    const mayLapse = this.state === 'held' && !this.isValidAt(now + gapMs);
    const lapsesAt = mayLapse ? Math.max(this.renewedUntil, this.keptUntil) : Infinity;
    const delayMs = Math.min(gapMs, lapsesAt - now, this.capAt - now);
    const onTime = (): void => this.onTimer();
    // A shared timer can be early, which a renewal may be and a deadline may not.
    const shared = delayMs === gapMs ? this.terms.renewals : undefined;
    this.timer = shared?.set(onTime, delayMs, now) ?? this.clock.setTimer(onTime, delayMs);
  }

  private onTimer(): void {
    this.checkDeadlines();
    if (this.state === 'ended') return;
    this.planRenewal(this.clock.monotonic());
    if (this.state === 'evicted') return;
    this.renewal ??= this.tryRenewal().finally(() => (this.renewal = undefined));
  }

  private async tryRenewal(): Promise<void> {
    let grant: Grant | undefined;
    try {
      grant = await this.renew();
    } catch {
      // The session has logged why, and the next timer tries again.
      return;
    }
    this.checkDeadlines();
    if (!grant) {
      // Nobody evicts a lease that is still valid, so that one was released by hand.
      const hasLapsed = !this.isValidAt(this.clock.monotonic());
      return this.lose(hasLapsed ? 'evicted' : 'ended', 'it was released or taken over');
    }
    this.extend(grant, this.clock.monotonic());
    // The grant is back and keeps others out, but for a while nothing did.
    if (grant.isRestored) this.lose('in-doubt', 'the store lost its data');
  }

  private createController(): AbortController {
    const controller = new AbortController();
    if (this.reason) controller.abort(this.reason);
    const { signal } = controller;
    signal.throwIfAborted = throwIfLeaseAborted;
    Object.defineProperty(signal, LEASE, { value: this });
    Object.defineProperty(signal, 'aborted', { get: isLeaseAborted });
    return controller;
  }
}

// After a stall the holder's own code can run before our timer does, so every look at a signal asks
// its lease. All signals share these functions, because a getter of its own makes an object slow.
const LEASE = Symbol('lease');

type LeaseSignal = AbortSignal & { [LEASE]: Lease };

function isLeaseAborted(this: LeaseSignal): boolean {
  return this[LEASE].isAborted;
}

function throwIfLeaseAborted(this: LeaseSignal): void {
  this[LEASE].throwIfAborted();
}

function marginOf(leaseMs: number): number {
  return Math.min(leaseMs / 10, LONGEST_MARGIN_MS);
}

// A store can lose the record, and a plain counter would then restart below tokens already handed
// out. Its clock in microseconds gives a floor that outlives the record.
export function floorFence(fence: number, now: number): number {
  return Math.max(fence, Math.floor(now * 1000));
}

export function nextFence(fence: number, now: number): number {
  return floorFence(fence + 1, Math.floor(now));
}

export function tooSlow({ name, leaseMs }: LeaseTerms): SchedulingError {
  return new SchedulingError(
    'STORE_UNAVAILABLE',
    `The store answers too slowly to grant "${name}" a lease of ${formatDuration(leaseMs)}. ` +
      `Raise the "lease" option if that is usual.`,
  );
}
