import type { Job } from 'bullmq';
import type { Limit, Waiter } from '../../coordination/limits/limit.js';
import type { Timer } from '../../support/clock.js';
import { outsideContext } from '../../support/context.js';
import { hasFixedSize, type JobNeeds, type Need } from '../needs.js';
import { type CallContext, Calls, type Candidate } from './calls.js';
import type { JobLine } from './job-line.js';
import { Lobby } from './lobby.js';
import { pauseOf } from './polling.js';
import { book, findRoom } from './room.js';
import type { Ticket } from './tickets.js';

/** What the watches of one queue share. */
export interface WatchContext extends CallContext {
  /** The watches that are under way. */
  readonly watching: Set<LineWatch>;
}

/** Why a watch looks: this process has just seen the line, something may have changed, or a timer. */
type Cause = 'fresh' | 'woken' | 'poll';
/** Nothing more to do, or a wait: for a limit, or else for the job at the front. */
type Rest = 'stop' | { readonly blockedBy?: Need; readonly isShared?: boolean };
/** What a look at the line came to. */
type Next = Rest | 'again';

const AWAIT_JOB: Rest = {};

/**
 * Calls the jobs at the front of one line when there is room for them. Any process may do that at
 * any time. One that has been woken keeps watch until another moves the line, and so takes over.
 */
export class LineWatch implements Waiter {
  readonly lobby = new Lobby();
  readonly calls: Calls;
  private state: 'idle' | 'sleeping' | 'looking' | 'woken' = 'idle';
  private timer: Timer | undefined;
  /** The line's last move when this process was last woken. */
  private ownMove: string | undefined;
  private wokenAt = 0;
  private blockedBy: Need | undefined;
  private queuedAt: Limit | undefined;

  constructor(
    readonly line: JobLine,
    private readonly context: WatchContext,
  ) {
    this.calls = new Calls(line, this.lobby, context);
  }

  get isWatching(): boolean {
    return this.state !== 'idle';
  }

  get isInUse(): boolean {
    return this.isWatching || this.line.isBusy || this.lobby.size > 0;
  }

  /** Whether no job has been seen to wait in the line. */
  get seemsUsedOnce(): boolean {
    return this.line.lastMove === undefined;
  }

  /** Looks at the line now, as it was last seen if `isFresh`. */
  wake(isFresh = false): void {
    this.wokenAt = this.now();
    if (this.isLooking) this.state = 'woken';
    else this.start(isFresh ? 'fresh' : 'woken');
  }

  /** Call it when a job with these needs has left the line from this process, which so takes over. */
  noteMove(needs: JobNeeds): void {
    if (!this.restIfForeseen(this.foresee(needs))) this.wake(true);
  }

  /** Call it when a job with these needs has been parked, and may be the next to be called. */
  noteParking(needs: JobNeeds): void {
    if (!this.restIfForeseen(this.awaitOpening(needs))) this.wake();
  }

  /** Keeps watch, in case the process that did so is gone. */
  takeOver(): void {
    if (!this.isWatching) this.wake();
  }

  /** Calls the next ordered job while the one before it is being recorded as finished. */
  callAhead(ticket: Ticket, handleOn: (jobId: string) => Job): void {
    this.calls.callNext(ticket, handleOn).catch(() => {
      this.calls.forget(ticket);
      this.wake();
    });
  }

  stop(): void {
    this.timer?.cancel();
    this.queueAt(undefined);
    this.calls.forgetAllBut([]);
    this.context.watching.delete(this);
    if (this.state === 'sleeping') this.state = 'idle';
  }

  private get isLooking(): boolean {
    return this.state === 'looking' || this.state === 'woken';
  }

  private start(cause: Cause): void {
    const { workload } = this.context.runtime;
    this.timer?.cancel();
    this.context.watching.add(this);
    const looking = workload.chore(outsideContext(() => this.watch(cause)));
    // The last jobs of a process that shuts down still call their successors.
    if (workload.isStopping) void workload.track(looking);
  }

  private async watch(cause: Cause): Promise<void> {
    let next: Next;
    do {
      this.state = 'looking';
      // The store has logged its failure, BullMQ has emitted its own, and the next poll tries again.
      next = await this.look(cause).catch(() => AWAIT_JOB);
      cause = this.wasWoken() ? 'woken' : 'fresh';
    } while (next === 'again' || cause === 'woken');
    this.rest(next);
  }

  private wasWoken(): boolean {
    return this.state === 'woken';
  }

  private async look(cause: Cause): Promise<Next> {
    const { line } = this;
    if (cause !== 'fresh') await line.refresh();
    if (line.isEmpty || (cause === 'poll' && line.lastMove !== this.ownMove)) return 'stop';
    const front = this.takeFront();
    for (const [index, ticket] of front.entries()) {
      const found = await this.calls.find(ticket);
      if (found.state === 'gone') return this.clear(ticket);
      if (found.state === 'parked') return this.callFrom(found, front, index);
      if (line.isOrdered) break;
    }
    return AWAIT_JOB;
  }

  /** What a look would come to, if that is known without asking anybody. */
  private foresee(needs: JobNeeds): Rest | undefined {
    const [first] = this.line.front(1);
    if (first === undefined) return this.line.isEmpty ? 'stop' : undefined;
    return this.line.isOrdered && this.calls.isUnderWay(first)
      ? AWAIT_JOB
      : this.awaitOpening(needs);
  }

  /** The wait for a rate or pause that is known to hold up every job of the line. */
  private awaitOpening(needs: JobNeeds): Rest | undefined {
    if (this.line.isOrdered) return undefined;
    const closed = needs.all.find((need) => hasFixedSize(need) && need.limit.opensAt(need));
    return closed && blocked(closed, needs);
  }

  /** Saves the look whose outcome is known, and returns whether it could. */
  private restIfForeseen(next: Rest | undefined): boolean {
    if (!next || this.isLooking) return false;
    this.wokenAt = this.now();
    this.takeFront();
    // A line of quick jobs moves many times between two polls.
    if (next === AWAIT_JOB && this.state === 'sleeping' && !this.blockedBy) return true;
    this.timer?.cancel();
    this.context.watching.add(this);
    this.rest(next);
    return true;
  }

  /** Takes over the line as it was last seen, and returns the jobs that may be called. */
  private takeFront(): Ticket[] {
    const { line } = this;
    const front = line.front(line.isOrdered ? 2 : undefined);
    this.ownMove = line.lastMove;
    this.calls.forgetAllBut(front);
    return front;
  }

  /** Calls `first`, and as many behind it as there is room for. Those before it are on their way. */
  private async callFrom(first: Candidate, front: Ticket[], index: number): Promise<Next> {
    const { needs } = first;
    const room = await findRoom(needs, { ahead: front.slice(0, index), waiter: this, front });
    if (room.count === 0) return blocked(room.scarcest, needs);
    const behind = needs.isOrdered ? [] : front.slice(index + 1, index + room.count);
    const { parked, gone } = await this.findAll(behind);
    const next = [first, ...parked];
    const tickets = next.map(({ ticket }) => ticket);
    const booked = await book(needs, tickets);
    if (booked.count === 0) return blocked(booked.scarcest, needs);
    this.queueAt(undefined);
    await Promise.all(next.slice(0, booked.count).map((each) => this.calls.call(each)));
    return gone.length > 0 ? this.drop(gone) : AWAIT_JOB;
  }

  private async findAll(tickets: Ticket[]): Promise<{ parked: Candidate[]; gone: Ticket[] }> {
    const found = await Promise.all(tickets.map((ticket) => this.calls.find(ticket)));
    return {
      parked: found.filter((each) => each.state === 'parked'),
      gone: tickets.filter((_, place) => found[place]!.state === 'gone'),
    };
  }

  /** Where one job is gone, as after `drain`, those behind it are likely to be gone too. */
  private async clear(first: Ticket): Promise<Next> {
    const { gone } = await this.findAll(this.line.front().filter((ticket) => ticket !== first));
    return this.drop([first, ...gone]);
  }

  private async drop(tickets: readonly Ticket[]): Promise<Next> {
    await this.line.leave(tickets);
    return this.context.runtime.workload.isStopping ? 'stop' : 'again';
  }

  private rest(next: Rest): void {
    const { runtime, watching } = this.context;
    this.state = 'sleeping';
    if (next === 'stop' || runtime.workload.isStopping) return this.stop();
    const { blockedBy, isShared } = next;
    this.blockedBy = blockedBy;
    this.queueAt(isShared ? blockedBy!.limit : undefined);
    const isFirst = this.queuedAt?.waiters.values().next().value === this;
    const pauseMs = pauseOf({
      since: this.wokenAt,
      lengthMs: this.now() - this.wokenAt,
      lines: watching.size,
      blockedBy,
      place: isShared ? (isFirst ? 'first' : 'behind') : 'alone',
    });
    this.timer = runtime.clock.setTimer(() => this.start('poll'), pauseMs);
  }

  private queueAt(limit: Limit | undefined): void {
    const previous = this.queuedAt;
    if (previous === limit) return;
    this.queuedAt = limit;
    limit?.waiters.add(this);
    previous?.waiters.delete(this);
    if (!this.context.runtime.workload.isStopping) previous?.wake();
  }

  private now(): number {
    return this.context.runtime.clock.monotonic();
  }
}

function blocked(need: Need, { shared }: JobNeeds): Rest {
  return { blockedBy: need, isShared: shared.includes(need) };
}
