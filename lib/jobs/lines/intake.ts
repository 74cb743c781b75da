import type { Job } from 'bullmq';
import type { Runtime } from '../../coordination/runtime.js';
import { realClock, sleep } from '../../support/clock.js';
import { outsideContext } from '../../support/context.js';
import { SECOND } from '../../support/duration.js';
import { hasCode } from '../../support/errors.js';
import { isOnRedis } from '../queues/claims.js';
import type { JobLine } from './job-line.js';
import { Numbering } from './numbering.js';
import { isBefore, linesOf } from './order-of-adding.js';
import { type Front, isSuspect, QueueView, type Seen, type ViewContext } from './queue-view.js';
import { inOrderOfAdding, isNumbered } from './tickets.js';

interface Arrival {
  readonly seen: Seen;
  resolve(): void;
  reject(error: unknown): void;
}

export interface IntakeContext extends ViewContext {
  readonly runtime: Runtime;
}

/** The time that Postgres gets to commit the start of a job that another worker has passed over. */
const COMMIT_MS = 10;
const RETRY_MS = SECOND;

/**
 * Puts ordered jobs in their lines in the order in which they were added. BullMQ hands them out in
 * that order, but to workers that race each other and can die. So before a job joins its line, we
 * look at the jobs that were handed out earlier, and those of its identity join first.
 */
export class Intake {
  private readonly view: QueueView;
  private readonly numbering: Numbering;
  private arrivals: Arrival[] = [];
  private looking: Promise<void> | undefined;

  constructor(private readonly context: IntakeContext) {
    this.view = new QueueView(context);
    this.numbering = new Numbering(context.runtime.backend().session, context.queue);
  }

  /**
   * Resolves once the job, and every job that must go before it, is in line. It waits out an outage,
   * unless the process is shutting down.
   */
  enter(job: Job, line: JobLine): Promise<void> {
    return new Promise((resolve, reject) => {
      this.arrivals.push({ seen: this.view.add(job, line), resolve, reject });
      void this.look();
    });
  }

  /** For a job that is in its line already, or is not ordered. */
  skip(job: Job): void {
    this.view.skip(job);
  }

  /** Also call it now and then, to find the jobs of a dead worker before BullMQ shuffles them. */
  look(): Promise<void> {
    return (this.looking ??= outsideContext(() => this.lookWhileWanted()));
  }

  private async lookWhileWanted(): Promise<void> {
    do {
      const { arrivals } = this;
      this.arrivals = [];
      try {
        await this.admit(arrivals.map(({ seen }) => seen));
        for (const { resolve } of arrivals) resolve();
      } catch (error) {
        this.arrivals = [...arrivals, ...this.arrivals];
        await this.recoverFrom(error);
      }
    } while (this.arrivals.length > 0);
    this.looking = undefined;
  }

  // A job that went back to the queue before it had a place could lose its turn, so it stays here.
  private async recoverFrom(error: unknown): Promise<void> {
    const { workload } = this.context.runtime;
    if (this.arrivals.length === 0) return;
    if (!workload.isStopping && !hasCode(error, 'UNREADABLE_RECORD')) {
      return sleep(realClock, RETRY_MS, workload.stopping);
    }
    // The latest first, since each goes back to the very front of the queue.
    for (const { reject } of this.arrivals.splice(0).reverse()) reject(error);
  }

  private async admit(own: readonly Seen[]): Promise<void> {
    const front = await this.readFront(own);
    const overtaken = front.waiting.filter(
      (job) => job.starts > 0 || hasLowerNumber(job, aboutToJoin(own, front)),
    );
    const active = [...front.active, ...own];
    // With no job of our own to go by, nothing says when we will look again.
    const isDue = (job: Seen): boolean => own.length === 0 || isSuspect(job);
    const due = new Set([...overtaken.filter(isDue), ...active.filter(isDue), ...own]);
    const latest = latestUnstamped([...due]);
    const passedOver = latest ? await this.readPassedOver(latest) : [];
    const isWanted = (job: Seen): boolean => due.has(job) || isBefore(job, latest) === true;
    const lines = linesOf({ overtaken, active, passedOver });
    await Promise.all(lines.map((jobs) => join(jobs.slice(0, jobs.findLastIndex(isWanted) + 1))));
    if (latest) this.numbering.noteJoined(latest);
  }

  private async readPassedOver(latest: Seen): Promise<Seen[]> {
    const ids = await this.numbering.idsBefore(latest, (id) => this.view.knows(id));
    return (await this.view.read(ids)).filter((job) => !job.isParked);
  }

  private async readFront(own: readonly Seen[]): Promise<Front> {
    const front = await this.view.readFront(own);
    if (isOnRedis(this.context.queue)) return front;
    if (!front.waiting.some((job) => mayPrecede(job, aboutToJoin(own, front)))) return front;
    await sleep(realClock, COMMIT_MS);
    return this.view.readFront(own);
  }
}

/** With no job of our own, every active job is about to join, and none may pass an earlier one. */
function aboutToJoin(own: readonly Seen[], { active }: Front): readonly Seen[] {
  return own.length > 0 ? own : active.filter((job) => !job.isInLine);
}

/** A producer that knows the policy adds no job that BullMQ could pass over. */
function latestUnstamped(jobs: readonly Seen[]): Seen | undefined {
  const joining = jobs.filter((job) => !job.isInLine && !job.isStamped && isNumbered(job.jobId));
  return inOrderOfAdding(joining).at(-1);
}

async function join(jobs: readonly Seen[]): Promise<void> {
  const joining = jobs.filter((job) => !job.isInLine);
  await joining[0]?.line.join(joining.map(({ entry }) => entry));
  for (const job of joining) job.isInLine = true;
}

function hasLowerNumber(job: Seen, others: readonly Seen[]): boolean {
  return others.some((other) => other.line === job.line && isBefore(job, other));
}

// On Postgres a worker skips the job that another is taking, which meanwhile still shows as waiting.
function mayPrecede(job: Seen, own: readonly Seen[]): boolean {
  const isRival = (other: Seen): boolean =>
    other.line === job.line &&
    job.timestamp <= other.timestamp &&
    !(isNumbered(job.jobId) && isNumbered(other.jobId));
  return job.starts === 0 && own.some(isRival);
}
