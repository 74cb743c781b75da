import type { Job, Queue } from 'bullmq';
import type { Limit, Waiter } from '../../coordination/limits/limit.js';
import type { Runtime } from '../../coordination/runtime.js';
import type { Timer } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import { outsideContext } from '../../support/context.js';
import { SECOND } from '../../support/duration.js';
import { hasFixedSize, type JobNeeds, type Need } from '../needs.js';
import { stampOf } from '../stamp.js';
import type { JobLine } from './job-line.js';
import { Lobby } from './lobby.js';
import { isParked, unpark } from './parked.js';
import { book, findRoom } from './room.js';
import { isOfBatch, jobIdOf, type Ticket, ticketOf } from './tickets.js';

/** What the watches of one queue share. */
export interface WatchContext {
  readonly runtime: Runtime;
  readonly queue: Queue;
  /** The watches that are under way. */
  readonly watching: Set<LineWatch>;
  /** It is `undefined` for a job that never waits, or whose data the policies refuse. */
  needsOf(job: Job): JobNeeds | undefined;
}

/** A parked job near the front. */
interface Candidate {
  readonly ticket: Ticket;
  readonly job: Job;
  readonly needs: JobNeeds;
}

/**
 * - `parked`: it waits to be called.
 * - `under-way`: BullMQ will bring it to a worker, or has.
 * - `gone`: it has finished, was removed, or has no business in this line.
 */
type Found = ({ readonly state: 'parked' } & Candidate) | { readonly state: 'under-way' | 'gone' };

/** Nothing more to do, or a wait: for a limit, or else for the job at the front. */
type Rest = 'stop' | { readonly blockedBy?: Need; readonly isShared?: boolean };
/** What a look at the line came to. */
type Next = Rest | 'again';

const AWAIT_JOB: Rest = {};

/** A job that we called is taken to be on its way for this long, without a look. */
const TRUST_CALL_MS = 250;
/** Each move of a line wakes it, so polls are only for a crash, a removal or an older worker. */
const POLL_MS = { least: 250, most: SECOND, perLine: 5 };
const POLLS_PER_WAIT = 10;
const TICKS_PER_WAIT = 50;
const MOST_TICK_MS = 16;

/**
 * Calls the jobs at the front of one line when there is room for them. Any process may do that at
 * any time. One that has been woken keeps watch until another moves the line, and so takes over.
 */
export class LineWatch implements Waiter {
  readonly lobby = new Lobby();
  private state: 'idle' | 'sleeping' | 'looking' | 'woken' = 'idle';
  private timer: Timer | undefined;
  /** The line's last move when this process was last woken. */
  private ownMove: string | undefined;
  private wokenAt = 0;
  private blockedBy: Need | undefined;
  private queuedAt: Limit | undefined;
  private readonly calledAt = new Map<Ticket, number>();

  constructor(
    readonly line: JobLine,
    private readonly context: WatchContext,
  ) {}

  get isWatching(): boolean {
    return this.state !== 'idle';
  }

  get isInUse(): boolean {
    return this.isWatching || this.line.isBusy || this.lobby.size > 0;
  }

  /** Looks at the line now, as it was last seen if `isFresh`. */
  wake(isFresh = false): void {
    this.wokenAt = this.now();
    if (this.state === 'looking' || this.state === 'woken') this.state = 'woken';
    else this.start(isFresh ? 'fresh' : 'woken');
  }

  /** Call it when a job with these needs has left the line from this process, which so takes over. */
  noteMove(needs: JobNeeds): void {
    const isResting = this.state === 'idle' || this.state === 'sleeping';
    const next = isResting ? this.foresee(needs) : undefined;
    if (!next) return this.wake(true);
    this.wokenAt = this.now();
    this.takeFront();
    // A line of quick jobs moves many times between two polls.
    const isPolling = this.state === 'sleeping' && !this.blockedBy;
    if (isPolling && next === AWAIT_JOB) return;
    this.timer?.cancel();
    this.context.watching.add(this);
    this.rest(next);
  }

  /** Keeps watch, in case the process that did so is gone. */
  takeOver(): void {
    if (!this.isWatching) this.wake();
  }

  /** Calls the next ordered job while the one before it is being recorded as finished. */
  callAhead(ticket: Ticket, handleOn: (jobId: string) => Job): void {
    if (this.lobby.has(ticket)) return;
    // A job of a batch has no delay of its own and its id is never used again, so it need not be read.
    const calling = isOfBatch(ticket)
      ? unpark(handleOn(jobIdOf(ticket)))
      : this.callIfParked(ticket);
    this.calledAt.set(ticket, this.now());
    calling.catch(() => this.recheck(ticket));
  }

  /** For a job that was called and has had to wait again. */
  forgetCall(ticket: Ticket): void {
    this.calledAt.delete(ticket);
  }

  stop(): void {
    this.timer?.cancel();
    this.queueAt(undefined);
    this.calledAt.clear();
    this.context.watching.delete(this);
    if (this.state === 'sleeping') this.state = 'idle';
  }

  private start(cause: 'fresh' | 'woken' | 'poll'): void {
    const { workload } = this.context.runtime;
    this.timer?.cancel();
    this.context.watching.add(this);
    const looking = workload.chore(outsideContext(() => this.watch(cause)));
    // The last jobs of a process that shuts down still call their successors.
    if (workload.isStopping) void workload.track(looking);
  }

  private async watch(cause: 'fresh' | 'woken' | 'poll'): Promise<void> {
    let next: Next;
    do {
      this.state = 'looking';
      // The store has logged its failure, BullMQ has emitted its own, and the next poll tries again.
      next = await this.look(cause).catch(() => AWAIT_JOB);
      cause = this.wasWoken() ? 'woken' : 'fresh';
    } while (next === 'again' || cause === 'woken');
    this.rest(next);
  }

  private rest(next: Rest): void {
    this.state = 'sleeping';
    if (next === 'stop' || this.context.runtime.workload.isStopping) this.stop();
    else this.sleep(next.blockedBy, next.isShared);
  }

  /** What a look at the line would come to, if that is known without asking anybody. */
  private foresee(needs: JobNeeds): Rest | undefined {
    const [first] = this.line.front(1);
    if (first === undefined) return this.line.isEmpty ? 'stop' : undefined;
    if (this.line.isOrdered) return this.isUnderWay(first) ? AWAIT_JOB : undefined;
    const closed = needs.all.find((need) => hasFixedSize(need) && need.limit.opensAt(need));
    return closed && this.blocked(closed, needs);
  }

  private wasWoken(): boolean {
    return this.state === 'woken';
  }

  private async look(cause: 'fresh' | 'woken' | 'poll'): Promise<Next> {
    const { line } = this;
    if (cause !== 'fresh') await line.refresh();
    if (line.isEmpty || (cause === 'poll' && line.lastMove !== this.ownMove)) return 'stop';
    const front = this.takeFront();
    for (const [index, ticket] of front.entries()) {
      const found = await this.find(ticket);
      if (found.state === 'gone') return this.clear(ticket);
      if (found.state === 'parked') return this.callFrom(found, front, index);
      if (line.isOrdered) break;
    }
    return AWAIT_JOB;
  }

  /** Takes over the line as it was last seen, and returns the jobs that may be called. */
  private takeFront(): Ticket[] {
    const { line } = this;
    this.ownMove = line.lastMove;
    const front = line.front(line.isOrdered ? 2 : undefined);
    for (const ticket of this.calledAt.keys()) if (!front.includes(ticket)) this.forgetCall(ticket);
    return front;
  }

  /** Calls `first`, and as many behind it as there is room for. Those before it are on their way. */
  private async callFrom(first: Candidate, front: Ticket[], index: number): Promise<Next> {
    const { needs } = first;
    const room = await findRoom(needs, { ahead: front.slice(0, index), waiter: this, front });
    if (room.count === 0) return this.blocked(room.scarcest, needs);
    const behind = needs.isOrdered ? [] : front.slice(index + 1, index + room.count);
    const found = await Promise.all(behind.map((ticket) => this.find(ticket)));
    const parked = [first, ...found.filter((each) => each.state === 'parked')];
    const booked = await book(
      needs,
      parked.map(({ ticket }) => ticket),
    );
    if (booked.count === 0) return this.blocked(booked.scarcest, needs);
    this.queueAt(undefined);
    await Promise.all(parked.slice(0, booked.count).map((candidate) => this.call(candidate)));
    const gone = behind.filter((_, place) => found[place]!.state === 'gone');
    return gone.length > 0 ? this.drop(gone) : AWAIT_JOB;
  }

  private blocked(need: Need, { shared }: JobNeeds): Rest {
    return { blockedBy: need, isShared: shared.includes(need) };
  }

  private async callIfParked(ticket: Ticket): Promise<void> {
    const found = await this.find(ticket);
    if (found.state === 'parked') await this.call(found);
    else this.recheck(ticket);
  }

  private recheck(ticket: Ticket): void {
    this.forgetCall(ticket);
    this.wake();
  }

  private async call({ ticket, job }: Omit<Candidate, 'needs'>): Promise<void> {
    const delayMs = remainingDelay(job);
    this.calledAt.set(ticket, this.now());
    // If another process was quicker this fails, and any other failure shows at the next look.
    await (delayMs > 0 ? job.changeDelay(delayMs) : unpark(job)).catch(ignore);
  }

  private isUnderWay(ticket: Ticket): boolean {
    const calledAt = this.calledAt.get(ticket) ?? -Infinity;
    return this.lobby.has(ticket) || this.now() - calledAt < TRUST_CALL_MS;
  }

  private async find(ticket: Ticket): Promise<Found> {
    if (this.isUnderWay(ticket)) return { state: 'under-way' };
    const job = await this.context.queue.getJob(jobIdOf(ticket));
    if (!job || job.finishedOn || ticketOf(job) !== ticket) return { state: 'gone' };
    if (!isParked(job)) {
      // Only an ordered job keeps its place through the pause between two attempts.
      return { state: job.delay > 0 && !this.line.isOrdered ? 'gone' : 'under-way' };
    }
    const needs = this.context.needsOf(job);
    if (needs?.line === this.line.key) return { state: 'parked', ticket, job, needs };
    // Its data or the policies have changed. A worker will find out what it needs now.
    await unpark(job);
    return { state: 'gone' };
  }

  /** Where one job is gone, as after `drain`, those behind it are likely to be gone too. */
  private async clear(first: Ticket): Promise<Next> {
    const behind = this.line.front().filter((ticket) => ticket !== first);
    const found = await Promise.all(behind.map((ticket) => this.find(ticket)));
    return this.drop([first, ...behind.filter((_, place) => found[place]!.state === 'gone')]);
  }

  private async drop(tickets: readonly Ticket[]): Promise<Next> {
    await this.line.leave(tickets);
    return this.context.runtime.workload.isStopping ? 'stop' : 'again';
  }

  private sleep(blockedBy: Need | undefined, isShared = false): void {
    this.blockedBy = blockedBy;
    this.queueAt(isShared ? blockedBy!.limit : undefined);
    const pauseMs = this.pauseMs(blockedBy);
    this.timer = this.context.runtime.clock.setTimer(() => this.start('poll'), pauseMs);
  }

  private pauseMs(blockedBy: Need | undefined): number {
    const leastMs = this.context.watching.size * POLL_MS.perLine;
    const usualMs = (this.now() - this.wokenAt) / POLLS_PER_WAIT;
    const pollMs = Math.max(Math.min(usualMs, POLL_MS.most), POLL_MS.least, leastMs);
    if (!blockedBy) return pollMs;
    const { limit } = blockedBy;
    // Of the lines that wait for one limit only the first looks, and it wakes the next in turn.
    if (this.queuedAt && limit.waiters.values().next().value !== this) return 5 * pollMs;
    const opensAt = limit.opensAt(blockedBy);
    if (opensAt !== undefined) return Math.min(untilTick(opensAt, limit.session.now()), 5 * pollMs);
    return this.queuedAt ? Math.max(limit.pauseMs(blockedBy, this.wokenAt), 10) : pollMs;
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

/** What is left of the `delay` that an ordered job was dispatched with. */
export function remainingDelay(job: Job): number {
  const delayMs = stampOf(job)?.delay;
  return delayMs === undefined ? 0 : job.timestamp + delayMs - Date.now();
}

/** Lines that open at about the same time wake together, and so share their round trips. */
function untilTick(opensAt: number, now: number): number {
  const tickMs = Math.min(
    2 ** Math.floor(Math.log2((opensAt - now) / TICKS_PER_WAIT)),
    MOST_TICK_MS,
  );
  return Math.ceil(opensAt / tickMs) * tickMs - now;
}
