import type { Job } from 'bullmq';
import type { Admission } from '../../coordination/limits/admission.js';
import type { Outcome } from '../../coordination/limits/limit.js';
import { realClock } from '../../support/clock.js';
import { type JobNeeds, type Need, settle } from '../needs.js';
import type { JobLine } from './job-line.js';
import type { LineWatch } from './line-watch.js';
import { park } from './parked.js';
import type { QueueLines } from './queue-lines.js';
import { cancelBookings, findRoom } from './room.js';
import { isOfBatch, type Ticket, ticketOf } from './tickets.js';

/** A job that a worker has taken. */
export interface Taken {
  readonly job: Job;
  readonly token: string | undefined;
  readonly needs: JobNeeds;
  readonly admission: Admission<Need>;
}

/** One start of one job, from its arrival at its line until it has ended or gone back to wait. */
export abstract class Entrant {
  protected readonly job: Job;
  protected readonly needs: JobNeeds;
  protected readonly watch: LineWatch;
  protected readonly line: JobLine;
  protected readonly ticket: Ticket;
  /** Whether it can have been in line before this start. */
  protected readonly mayBeCalled: boolean;
  private admittedAt = 0;

  constructor(
    protected readonly lines: QueueLines,
    protected readonly taken: Taken,
  ) {
    this.job = taken.job;
    this.needs = taken.needs;
    this.watch = lines.watchOf(taken.needs);
    this.line = this.watch.line;
    this.ticket = ticketOf(taken.job);
    this.mayBeCalled = taken.job.attemptsStarted > 1 || isOfBatch(this.ticket);
  }

  /** Resolves to whether the job has all that it needs. If not, it has been put back. */
  async enter(): Promise<boolean> {
    let isIn = false;
    this.watch.lobby.enter(this.ticket);
    try {
      isIn = await this.admit();
      this.admittedAt = realClock.monotonic();
      return isIn;
    } finally {
      if (!isIn) this.watch.lobby.exit(this.ticket);
    }
  }

  /** Frees what the job holds. It has no outcome if its handler never started. It never rejects. */
  end(outcome: Outcome | undefined): Promise<void> {
    this.lines.pace.note(realClock.monotonic() - this.admittedAt);
    return this.makeWay(outcome);
  }

  protected abstract makeWay(outcome: Outcome | undefined): Promise<void>;

  protected abstract admit(): Promise<boolean>;

  protected release(outcome: Outcome | undefined): Promise<void> {
    const { admission } = this.taken;
    return outcome ? settle(admission, outcome) : admission.cancel();
  }

  /** Whether the next job of the line needs nothing but the locks that this one has. */
  protected get canHandOver(): boolean {
    return this.lines.hasOnlyLocks && this.needs.shared.length === 0;
  }

  /** Lets a job that arrives before the release have the locks with no round trip. */
  protected offerLocks(): void {
    for (const lock of this.taken.admission.locks) lock.isOffered = true;
  }

  protected async hasRoom(ahead: Ticket[] = [], front = [this.ticket]): Promise<boolean> {
    return (await findRoom(this.needs, { ahead, front })).count > 0;
  }

  protected async take(): Promise<boolean> {
    const { needs } = this;
    try {
      return (await this.taken.admission.complete()) === undefined;
    } finally {
      if (this.mayBeCalled && needs.shared.length > 0) void cancelBookings(needs, [this.ticket]);
    }
  }

  protected async park(): Promise<false> {
    const { watch, ticket } = this;
    watch.lobby.exit(ticket);
    await park(this.job, this.taken.token);
    watch.calls.forget(ticket);
    // Its turn may have come while it was still active, when nobody could call it.
    const isNext = this.line.front(this.needs.isOrdered ? 1 : undefined).includes(ticket);
    if (isNext || !watch.isWatching) watch.noteParking(this.needs);
    return false;
  }

  protected leaveLine(after?: Promise<void>): void {
    const { watch } = this;
    // If this fails, the watch finds the job gone.
    const leaving = this.line.leave([this.ticket], after).then(
      () => watch.noteMove(this.needs),
      () => watch.wake(),
    );
    void this.lines.runtime.workload.track(leaving);
  }
}
