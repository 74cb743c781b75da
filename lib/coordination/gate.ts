import { Alarm } from '../support/alarm.js';
import { ignore } from '../support/contain.js';
import { HeldLock } from './held-lock.js';
import {
  floorFence,
  type LeaseKeeper,
  type LeaseTerms,
  MOST_LATE_GRANTS,
  tooSlow,
} from './lease.js';
import { Line, type Ticket } from './line.js';
import { freed, granted, isTaken, type LockRecord, UNUSED_LOCK } from './lock-record.js';
import type { OwnerIds } from './owner-ids.js';
import type { PendingWrites } from './pending-writes.js';
import type { NamespaceStalls } from './stall/stalls.js';
import type { Decision, StoredRecord } from './stored-record.js';

export interface WaitOptions {
  /** How long to wait in line. Without it there is one attempt. */
  readonly waitMs?: number | undefined;
  /** Ends the wait early. */
  readonly signal?: AbortSignal | undefined;
}

/** One caller of this process that is waiting. Times are monotonic. */
interface Waiter {
  readonly owner: string;
  readonly terms: LeaseTerms;
  readonly arrivedAt: number;
  readonly alarm: Alarm;
  /** Its arrival on the store's clock, once others have been told of it. */
  since?: number;
  timeLeft(): number;
  /** Whether it has found the lock taken, or another waiter ahead of it. */
  hasWaited?: true;
}

/**
 * - `unasked`: without a look at the line, so only if nobody has had the lock since we did.
 * - `first`: nobody is ahead in line.
 * - `next`: the same, but the lock was last seen taken.
 */
type Standing = 'unasked' | 'first' | 'next';

/** A process that keeps taking a lock that nobody else seemed to want looks again this often. */
const LOOK_AGAIN_MS = 25;
const LONGEST_POLL_MS = 100;
/** Polling this many times per hold so far keeps short holds prompt and long ones cheap. */
const POLLS_PER_HOLD = 20;
const POLL_MS_PER_PLACE = 2;
/** The second ticket keeps this process's place while its first waiter is being served. */
const TICKETS_SHOWN = 2;
/** Betting that the holder has left saves the next in line a round trip in every turn. */
const EXPECT_RELEASE = { predict: freed };

/** One lock and its line, as this process deals with them. Callers are served in order of arrival. */
export class Gate {
  /** This process's latest grant, until it is released. */
  held: HeldLock | undefined;
  /** Called after each release by this process. */
  onRelease: (() => void) | undefined;
  /** Only the first of them talks to the store, so a thousand cost it no more than one. */
  private readonly waiters: Waiter[] = [];
  /** How many callers that will not wait are asking for the lock. */
  private attempts = 0;
  /** It is made once there is a reason to look at it. */
  private knownLine: Line | undefined;
  private isReused = false;
  private lookedAt: number | undefined;
  /** How many reads of the line are on their way. Until they are back, anybody may be waiting. */
  private looks = 0;
  /** The record as our last release left it. */
  private left: LockRecord | undefined;

  constructor(
    readonly record: StoredRecord<LockRecord>,
    private readonly owners: OwnerIds,
    private readonly pendingWrites: PendingWrites,
    private readonly namespace: NamespaceStalls,
  ) {}

  get keeper(): LeaseKeeper {
    return this.namespace.keeper;
  }

  get isInUse(): boolean {
    return this.isAskedFor || this.waiters.length > 0 || this.record.isBusy || this.isHeldHere;
  }

  /** Whether its key was new to the store, and is no slot of a limit. */
  get seemsUsedOnce(): boolean {
    return !this.isReused && !this.onRelease;
  }

  /** Whether an attempt of this process is under way. */
  get isAskedFor(): boolean {
    return this.attempts > 0;
  }

  get isHeldHere(): boolean {
    return this.held?.isInForce ?? false;
  }

  /** By what was last seen. A lock that this process is releasing counts as free. */
  get seemsFree(): boolean {
    const { held, record } = this;
    return held ? !held.isInForce : this.isFree(record.value, record.session.now());
  }

  /** Whether one round trip is likely to get the lock, with nobody passed over. */
  get seemsUnwanted(): boolean {
    const isAsWeLeftIt = this.record.value === this.left || this.record.isBusy;
    return isAsWeLeftIt && this.looks === 0 && !this.knownLine?.countAhead();
  }

  /** Whether it was last seen with a holder whose lease has run out. */
  get hasLapsed(): boolean {
    const { value, session } = this.record;
    return value?.holder !== undefined && !isTaken(value, session.now());
  }

  /** Whether anybody in the cluster waits for the lock. */
  async hasWaiters(): Promise<boolean> {
    if (this.waiters.length > 0) return true;
    await this.look();
    return this.waiters.length > 0 || this.line.countAhead() > 0;
  }

  /** Whether anybody in the cluster has the lock or waits for it. */
  async isWanted(): Promise<boolean> {
    if (this.isHeldHere || (await this.hasWaiters())) return true;
    return this.isHeldHere || this.isTakenByOther;
  }

  /** Whether the lease last seen has lapsed, and its holder is not merely blocked. */
  async findsHolderGone(): Promise<boolean> {
    const holder = this.record.value?.holder;
    return holder !== undefined && !this.isHeldHere && this.namespace.stalls.isOver(holder);
  }

  /** One attempt, which never jumps the line. */
  async tryToEnter(terms: LeaseTerms): Promise<HeldLock | undefined> {
    if (this.isHeldHere || this.waiters.length > 0) return undefined;
    const owner = this.owners.next(terms.leaseMs);
    this.attempts++;
    try {
      if (this.seemsUnwanted) {
        const held = await this.take(owner, terms, 'unasked');
        if (held || isTaken(this.record.value, this.record.answeredAt)) return held;
      }
      await this.look();
      const isOurTurn = !this.isTakenByOther && this.line.countAhead() === 0;
      return isOurTurn ? await this.take(owner, terms, 'first') : undefined;
    } finally {
      this.attempts--;
    }
  }

  /** Waits in line until the lock is ours, the time is up, or the signal aborts. */
  async enter(terms: LeaseTerms, options: WaitOptions): Promise<HeldLock | undefined> {
    const waiter = this.arrive(terms, options);
    options.signal?.addEventListener('abort', waiter.alarm.ring);
    try {
      while (this.firstWaiter !== waiter) {
        if (waiter.timeLeft() <= 0) return undefined;
        waiter.hasWaited = true;
        await waiter.alarm.sleep(waiter.timeLeft());
      }
      return await this.withinWait(waiter, this.takeOrWaitInLine(waiter));
    } finally {
      options.signal?.removeEventListener('abort', waiter.alarm.ring);
      this.depart(waiter);
    }
  }

  /** Applies a holder's release. It never rejects: it is tried again, and at worst the lease lapses by itself. */
  async leave(held: HeldLock): Promise<void> {
    const now = this.monotonic();
    const release = (record: LockRecord | undefined): Decision<LockRecord, void> => {
      const isOurs = record?.holder?.owner === held.owner;
      this.left = isOurs ? freed(record, held.fencingToken) : undefined;
      return { next: this.left, result: undefined };
    };
    const released = this.record.update(release);
    // Whoever has begun to wait meanwhile must be seen before this process takes the lock again.
    const looked = now - this.lookedAt! >= LOOK_AGAIN_MS ? this.look().catch(ignore) : undefined;
    try {
      await released;
    } catch {
      void this.pendingWrites.send(() => this.record.update(release), now + held.terms.leaseMs);
    }
    if (looked) await looked;
    if (this.held === held) this.held = undefined;
    this.firstWaiter?.alarm.ring();
    this.onRelease?.();
  }

  private get line(): Line {
    return (this.knownLine ??= new Line(this.record, this.owners.processId));
  }

  private get firstWaiter(): Waiter | undefined {
    return this.waiters[0];
  }

  private get isTakenByOther(): boolean {
    return !this.held && isTaken(this.record.value, this.record.answeredAt);
  }

  private arrive(terms: LeaseTerms, { waitMs = 0, signal }: WaitOptions): Waiter {
    const arrivedAt = this.monotonic();
    const timeLeft = (): number => (signal?.aborted ? 0 : arrivedAt + waitMs - this.monotonic());
    const alarm = new Alarm(this.record.session.clock);
    const waiter = { owner: this.owners.next(terms.leaseMs), terms, arrivedAt, alarm, timeLeft };
    this.waiters.push(waiter);
    return waiter;
  }

  private depart(waiter: Waiter): void {
    const wasFirst = this.firstWaiter === waiter;
    this.waiters.splice(this.waiters.indexOf(waiter), 1);
    if (waiter.since !== undefined) this.postTickets();
    if (wasFirst) this.firstWaiter?.alarm.ring();
  }

  /** However short the wait, there is one attempt. A later one that is too slow is given back. */
  private withinWait(
    waiter: Waiter,
    waiting: Promise<HeldLock | undefined>,
  ): Promise<HeldLock | undefined> {
    return new Promise((resolve, reject) => {
      const giveUp = (): void => {
        if (!waiter.hasWaited) return;
        resolve(undefined);
        waiting.then((held) => held?.giveBack(), ignore);
      };
      const timer = this.record.session.clock.setTimer(giveUp, waiter.timeLeft() + 1, false);
      void waiting.then(resolve, reject).finally(() => timer.cancel());
    });
  }

  private async takeOrWaitInLine(waiter: Waiter): Promise<HeldLock | undefined> {
    const isWorthTrying = !this.isHeldHere && this.seemsUnwanted;
    const held = isWorthTrying ? await this.take(waiter.owner, waiter.terms, 'unasked') : undefined;
    return held ?? (await this.waitInLine(waiter));
  }

  private async waitInLine(waiter: Waiter): Promise<HeldLock | undefined> {
    let ahead = Infinity;
    let seen = { holder: this.record.value?.holder?.owner, at: this.monotonic() };
    for (;;) {
      if (this.record.session.knowsTime) this.postTickets();
      // Whoever arrives later is behind us, so the first in line need not look again.
      const isFirstLook = ahead === Infinity;
      if (ahead > 0) ahead = await this.look().then(() => this.line.countAhead(waiter.since));
      if (isFirstLook && ahead > 0) this.markAsWanted();
      if (ahead === 0 && !this.isHeldHere) {
        const held = await this.take(waiter.owner, waiter.terms, 'next');
        if (held) return held;
      }
      if (waiter.timeLeft() <= 0) return undefined;
      waiter.hasWaited = true;
      const holder = this.record.value?.holder?.owner;
      if (holder !== seen.holder) seen = { holder, at: this.monotonic() };
      await waiter.alarm.sleep(Math.min(this.pauseMs(ahead, seen.at), waiter.timeLeft()));
    }
  }

  /** The last holder may have seen no line, and would take a free lock unasked if it is as it left it. */
  private markAsWanted(): void {
    const seen = this.record.value;
    if (!seen || seen.holder || seen === this.left) return;
    const mark = (record?: LockRecord) =>
      record === seen ? freed(seen, seen.fence + 1) : undefined;
    this.record.change(mark).catch(ignore);
  }

  private pauseMs(ahead: number, heldSince: number): number {
    if (this.isHeldHere) return LONGEST_POLL_MS;
    const forHold = Math.floor((this.monotonic() - heldSince) / POLLS_PER_HOLD);
    return Math.min(Math.max(forHold, (ahead - 1) * POLL_MS_PER_PLACE, 1), LONGEST_POLL_MS);
  }

  private postTickets(): void {
    const { session } = this.record;
    const tickets: Ticket[] = [];
    for (const waiter of this.waiters) {
      // Our idea of the store's clock can step back, and tickets out of order would wait for each other.
      waiter.since ??= Math.max(session.now(waiter.arrivedAt), tickets[0]?.since ?? 0);
      if (tickets.push({ owner: waiter.owner, since: waiter.since }) === TICKETS_SHOWN) break;
    }
    this.line.post(tickets);
  }

  private look(): Promise<void> {
    this.lookedAt = this.monotonic();
    this.looks++;
    return this.line.refresh().finally(() => this.looks--);
  }

  private async take(
    owner: string,
    terms: LeaseTerms,
    standing: Standing,
  ): Promise<HeldLock | undefined> {
    let hasWritten = false;
    const decide = (record: LockRecord | undefined, now: number, askedAt: number) => {
      this.isReused ||= record !== undefined;
      const isOthers = standing === 'unasked' && record !== undefined && record !== this.left;
      if (isOthers || !this.isFree(record, now) || this.isHeldHere) return { result: undefined };
      hasWritten = true;
      const holder = { owner, until: Math.floor(now) + terms.leaseMs };
      const next = granted(record ?? UNUSED_LOCK, holder, now);
      return { next, result: { next, askedAt, isFirstEver: record === undefined } };
    };
    try {
      for (let lateGrants = 0; lateGrants < MOST_LATE_GRANTS; lateGrants++) {
        let won = await this.record.update(
          decide,
          standing === 'next' ? EXPECT_RELEASE : undefined,
        );
        const mayTakeOver = !won && standing !== 'unasked' && (await this.findsHolderGone());
        if (mayTakeOver) won = await this.record.update(decide);
        const held = won && this.hold(won.next, terms, won.askedAt, won.isFirstEver);
        if (!held || held.isFresh) return held;
        await held.giveBack();
      }
    } catch (error) {
      if (hasWritten) void this.withdraw(owner, terms);
      throw error;
    }
    throw tooSlow(terms);
  }

  private isFree(record: LockRecord | undefined, now: number): boolean {
    if (!record?.holder) return true;
    return !isTaken(record, now) && this.namespace.stalls.extensionOf(record.holder, now) === 0;
  }

  private hold(record: LockRecord, terms: LeaseTerms, askedAt: number, isNew: boolean): HeldLock {
    const { answeredAt } = this.record;
    // With no earlier token to go by, only the exact time is sure to be above all of them.
    const token = isNew ? floorFence(record.fence, answeredAt) : record.fence;
    const { owner, until } = record.holder!;
    this.lookedAt ??= askedAt;
    return (this.held = new HeldLock(this, owner, terms, token, { until, askedAt, answeredAt }));
  }

  /** Takes back a grant whose reply was lost. Any write will stop one that is still on its way. */
  private withdraw(owner: string, terms: LeaseTerms): Promise<void> {
    const edit = (record = UNUSED_LOCK): LockRecord | undefined => {
      const isOthers = record.holder !== undefined && record.holder.owner !== owner;
      return isOthers ? undefined : freed(record, record.fence + 1);
    };
    return this.pendingWrites.send(
      () => this.record.change(edit),
      this.monotonic() + terms.leaseMs,
    );
  }

  private monotonic(): number {
    return this.record.session.clock.monotonic();
  }
}
