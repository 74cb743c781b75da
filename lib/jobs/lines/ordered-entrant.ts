import type { Outcome } from '../../coordination/limits/limit.js';
import { realClock, sleep } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import { SECOND } from '../../support/duration.js';
import { hasCode } from '../../support/errors.js';
import { PutBack } from '../workers/put-back.js';
import { Entrant } from './entrant.js';
import { BRIEF_WAIT_MS } from './lobby.js';
import { remainingDelay } from './parked.js';
import { hasRivals } from './room.js';
import { bringsBatch, isOfBatch, memberOf, type Ticket } from './tickets.js';

/** BullMQ gives a job to no other worker this soon after it gave it to one. */
const SURELY_OURS_MS = SECOND / 2;
const POLL_MS = 2;

/** An ordered job. It runs once it is first in line, and leaves the line when it has finished. */
export class OrderedEntrant extends Entrant {
  /** While it keeps its locks for the next job. */
  private lingering: { readonly since: number; readonly over: Promise<void> } | undefined;

  /** Call it when BullMQ has recorded the job as finished. Until then it could still run again. */
  finish(): void {
    const { lingering } = this;
    if (lingering) this.lines.pace.noteRecording(realClock.monotonic() - lingering.since);
    // Another worker that has the next job must find the locks free once it sees that it is first.
    this.leaveLine(lingering?.over);
    this.watch.lobby.wake(this.line.front(1)[0]);
  }

  protected async makeWay(outcome: Outcome | undefined): Promise<void> {
    if (outcome?.status === 'succeeded' && this.callSuccessor()) {
      this.offerLocks();
      const over = sleep(realClock, this.lines.pace.lingerMs);
      this.lingering = { since: realClock.monotonic(), over };
      await over;
    }
    await this.release(outcome);
    this.watch.lobby.exit(this.ticket);
  }

  protected async admit(): Promise<boolean> {
    const { job } = this;
    if (this.mayBeCalled && this.line.front(2).includes(this.ticket)) this.lines.intake!.skip(job);
    else await this.takePlace();
    if (!this.isFirst && !(await this.awaitTurn())) return this.park();
    const delayMs = remainingDelay(job);
    if (delayMs > 0) {
      await job.moveToDelayed(Date.now() + delayMs, this.taken.token);
      this.watch.wake();
      return false;
    }
    const mayTry = this.mayBeCalled || !(await hasRivals(this.needs)) || (await this.hasRoom());
    if (!mayTry || !(await this.take())) return this.park();
    if (Math.abs(Date.now() - job.processedOn!) > SURELY_OURS_MS) await this.checkIsUnfinished();
    this.lines.running.set(job, this);
    this.prepareSuccessor();
    return true;
  }

  private get isFirst(): boolean {
    return this.line.front(1)[0] === this.ticket;
  }

  private get wasParked(): boolean {
    const member = memberOf(this.job);
    return this.job.attemptsStarted > 1 || (member !== undefined && !bringsBatch(member));
  }

  // After a stall another worker may have finished this job, and later ones too.
  private async checkIsUnfinished(): Promise<void> {
    let isUnfinished = false;
    try {
      const stored = await this.lines.queue.getJob(this.job.id!);
      isUnfinished = stored !== undefined && !stored.finishedOn;
    } finally {
      if (!isUnfinished) await this.taken.admission.cancel();
    }
    if (!isUnfinished) throw new PutBack();
  }

  private async takePlace(): Promise<void> {
    const { job, line } = this;
    const intake = this.lines.intake!;
    if (this.mayBeCalled) {
      // The intake deals with a store that fails.
      await line.refresh().catch(ignore);
      if (line.shows(this.ticket)) return intake.skip(job);
    }
    try {
      await intake.enter(job, line);
    } catch (error) {
      if (hasCode(error, 'UNREADABLE_RECORD')) throw error;
      await job.moveToWait(this.taken.token).catch(ignore);
      throw new PutBack();
    }
  }

  /** Waits a moment if the jobs ahead are quick and in this process, or the last has called this one. */
  private async awaitTurn(): Promise<boolean> {
    const { line, ticket } = this;
    const { lobby } = this.watch;
    const front = line.front();
    const ahead = front.slice(0, Math.max(front.indexOf(ticket), 0));
    const areHere = ahead.length > 0 && ahead.every((other) => lobby.has(other));
    // The worker that called it may not have told the store yet of the last few jobs that it ran.
    const isCalled = ahead.length > 0 && this.wasParked;
    if (!isCalled && !(areHere && this.lines.pace.isWorthWaitingFor(ahead.length))) return false;
    const deadline = realClock.monotonic() + BRIEF_WAIT_MS;
    if (areHere) await lobby.sleep(ticket, BRIEF_WAIT_MS);
    while (!this.isFirst) {
      await line.refresh();
      if (this.isFirst) break;
      if (realClock.monotonic() >= deadline) return false;
      await lobby.sleep(ticket, POLL_MS);
    }
    return true;
  }

  /**
   * BullMQ then hands the next job to this worker in the very call that completes this one, unless
   * others are waiting. It returns whether the next job may come that soon.
   */
  private callSuccessor(): boolean {
    const { watch, successor } = this;
    if (successor === undefined) return false;
    if (watch.lobby.has(successor)) return true;
    const isReady = watch.calls.isReady(successor);
    watch.callAhead(successor, (jobId) => this.lines.handleOn(jobId, this.job));
    return isReady;
  }

  private prepareSuccessor(): void {
    if (!this.lines.pace.isWorthWaitingFor(1)) return;
    const { watch, successor } = this;
    if (successor !== undefined && !isOfBatch(successor)) {
      watch.calls.prepare(successor).catch(ignore);
    }
  }

  /** The next job of the line, if it needs nothing but its turn. */
  private get successor(): Ticket | undefined {
    const [first, next] = this.canHandOver ? this.line.front(2) : [];
    return first === this.ticket ? next : undefined;
  }
}
