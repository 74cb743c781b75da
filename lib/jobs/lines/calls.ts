import type { Job, Queue } from 'bullmq';
import type { Runtime } from '../../coordination/runtime.js';
import { ignore } from '../../support/contain.js';
import type { JobNeeds } from '../needs.js';
import type { JobLine } from './job-line.js';
import type { Lobby } from './lobby.js';
import { isParked, remainingDelay, unpark } from './parked.js';
import { isOfBatch, jobIdOf, type Ticket, ticketOf } from './tickets.js';

export interface CallContext {
  readonly runtime: Runtime;
  readonly queue: Queue;
  /** It is `undefined` for a job that never waits, or whose data the policies refuse. */
  needsOf(job: Job): JobNeeds | undefined;
}

/** A parked job near the front. */
export interface Candidate {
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

/** What this process has done about a job, and when. */
interface Step {
  readonly ticket: Ticket;
  readonly at: number;
}

/** A job that we called is taken to be on its way for this long, without a look. */
const TRUST_CALL_MS = 250;
/** A job that we saw parked is taken to be so for this long. */
const TRUST_READ_MS = 100;

/** Finds the jobs of one line in their queue, and hands parked ones back to the workers. */
export class Calls {
  private made: readonly Step[] = [];
  private prepared: Step | undefined;

  constructor(
    private readonly line: JobLine,
    private readonly lobby: Lobby,
    private readonly context: CallContext,
  ) {}

  /** Whether that is known without asking the queue. */
  isUnderWay(ticket: Ticket): boolean {
    const call = this.made.find((each) => each.ticket === ticket);
    return this.lobby.has(ticket) || (call !== undefined && this.now() - call.at < TRUST_CALL_MS);
  }

  async find(ticket: Ticket): Promise<Found> {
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

  async call({ ticket, job }: Candidate): Promise<void> {
    const delayMs = remainingDelay(job);
    this.note(ticket);
    // If another process was quicker this fails, and any other failure shows at the next look.
    await (delayMs > 0 ? job.changeDelay(delayMs) : unpark(job)).catch(ignore);
  }

  /** Reads a job that is soon to be called, so that calling it will take no round trip. */
  async prepare(ticket: Ticket): Promise<void> {
    const at = this.now();
    const found = await this.find(ticket);
    if (found.state === 'parked' && remainingDelay(found.job) <= 0) this.prepared = { ticket, at };
  }

  /** Whether a job can be promoted without being read first. */
  isReady(ticket: Ticket): boolean {
    const { prepared } = this;
    // A job of a batch has no delay of its own, and its id is never used again.
    if (isOfBatch(ticket)) return true;
    return prepared?.ticket === ticket && this.now() - prepared.at < TRUST_READ_MS;
  }

  /** Calls the job that is next, and rejects if it is not parked. */
  callNext(ticket: Ticket, handleOn: (jobId: string) => Job): Promise<void> {
    const calling = this.isReady(ticket)
      ? unpark(handleOn(jobIdOf(ticket)))
      : this.findAndCall(ticket);
    this.note(ticket);
    return calling;
  }

  forget(ticket: Ticket): void {
    this.made = this.made.filter((call) => call.ticket !== ticket);
  }

  forgetAllBut(tickets: readonly Ticket[]): void {
    this.made = this.made.filter((call) => tickets.includes(call.ticket));
  }

  private async findAndCall(ticket: Ticket): Promise<void> {
    const found = await this.find(ticket);
    if (found.state !== 'parked') throw new Error('The job is not parked.');
    await this.call(found);
  }

  private note(ticket: Ticket): void {
    this.forget(ticket);
    this.made = [...this.made, { ticket, at: this.now() }];
  }

  private now(): number {
    return this.context.runtime.clock.monotonic();
  }
}
