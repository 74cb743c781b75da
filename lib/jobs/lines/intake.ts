import type { Job, Queue } from 'bullmq';
import { realClock, sleep } from '../../support/clock.js';
import { outsideContext } from '../../support/context.js';
import { SECOND } from '../../support/duration.js';
import type { JobNeeds } from '../needs.js';
import { isOnRedis } from '../queues/claims.js';
import type { JobLine } from './job-line.js';
import { entryOf, inOrderOfAdding, isNumbered, type Sighting } from './tickets.js';

/** An ordered job that was seen on its way to a worker, or with one. */
interface Seen extends Sighting {
  readonly line: JobLine;
  readonly wasStarted: boolean;
  readonly hasStalled: boolean;
  readonly seenAt: number;
  isInLine: boolean;
}

interface Arrival {
  readonly seen: Seen;
  resolve(): void;
  reject(error: unknown): void;
}

export interface IntakeContext {
  readonly queue: Queue;
  needsOf(job: Job): JobNeeds | undefined;
  lineOf(needs: JobNeeds): JobLine;
}

/** How far to look into the waiting jobs, unless stalled jobs reach further. */
const FRONT_OF_QUEUE = 16;
/** The worker of a job that has been active for this long may have died before it joined. */
const SUSPECT_AFTER_MS = SECOND / 4;
/** The time that Postgres gets to commit the start of a job that another worker has passed over. */
const COMMIT_MS = 10;

/**
 * Puts ordered jobs in their lines in the order in which they were added. BullMQ hands them out in
 * that order, but to workers that race each other and can die. So before a job joins its line, we
 * look at the jobs that were handed out earlier, and those of its identity join first.
 */
export class Intake {
  /** By job id. It is `undefined` for a job that is not ordered, or has no need to join. */
  private seen = new Map<string, Seen | undefined>();
  private arrivals: Arrival[] = [];
  private looking: Promise<void> | undefined;

  constructor(private readonly context: IntakeContext) {}

  /** Resolves once the job, and every job that must go before it, is in line. */
  enter(job: Job, line: JobLine): Promise<void> {
    return new Promise((resolve, reject) => {
      const seen = sightingOf(job, line);
      this.seen.set(job.id!, seen);
      this.arrivals.push({ seen, resolve, reject });
      void this.look();
    });
  }

  /** Saves a later look the reading of a job that is in its line already, or is not ordered. */
  note(job: Job): void {
    this.seen.set(job.id!, undefined);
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
        await this.admit(arrivals);
      } catch (error) {
        // The latest first, since each may go back to the very front of the queue.
        for (const { reject } of arrivals.reverse()) reject(error);
      }
    } while (this.arrivals.length > 0);
    this.looking = undefined;
  }

  private async admit(arrivals: readonly Arrival[]): Promise<void> {
    const own = arrivals.map(({ seen }) => seen);
    let view = await this.view(own);
    // With no job of our own, every active job is about to join, and none may pass an earlier one.
    const joining = (): Seen[] =>
      own.length > 0 ? own : view.active.filter((job) => !job.isInLine);
    if (!isOnRedis(this.context.queue) && view.waiting.some((job) => mayPrecede(job, joining()))) {
      await sleep(realClock, COMMIT_MS);
      view = await this.view(own);
    }
    const isWanted = (job: Seen): boolean =>
      own.includes(job) || (!job.isInLine && realClock.monotonic() - job.seenAt > SUSPECT_AFTER_MS);
    const overtaken = view.waiting.filter(
      (job) => job.wasStarted || hasLowerNumber(job, joining()),
    );
    const lines = new Map<JobLine, Seen[]>();
    for (const job of new Set([...overtaken, ...view.active, ...own])) {
      if (!lines.get(job.line)?.push(job)) lines.set(job.line, [job]);
    }
    // With no job of our own to go by, nothing says when we will look again.
    const upToLast = (jobs: Seen[]): Seen[] =>
      own.length === 0 ? jobs : jobs.slice(0, jobs.findLastIndex(isWanted) + 1);
    await Promise.all([...lines].map(([line, jobs]) => join(line, upToLast(inOrder(jobs)))));
    for (const { resolve } of arrivals) resolve();
  }

  /** The ordered jobs at the front of the queue and with workers, each in the queue's order. */
  private async view(own: readonly Seen[]): Promise<{ waiting: Seen[]; active: Seen[] }> {
    const { queue } = this.context;
    const earlier = this.seen;
    this.seen = new Map();
    const read = (ids: string[]): Promise<Seen[]> => this.read(ids, earlier);
    // The active jobs are read before and after the waiting ones, so that a job is not missed if it
    // starts in between, or is found stalled. Redis answers in the order of asking.
    const readActive = (): Promise<string[]> => queue.getRanges(['active'], 0, -1, true);
    const before = isOnRedis(queue) ? readActive() : await readActive();
    const [wereActive, waiting] = await Promise.all([before, this.readFront(own, read)]);
    const activeIds = await readActive();
    const active = await read(activeIds);
    const gone = wereActive.filter((id) => !this.seen.has(id));
    const stillWaiting = waiting.filter(({ jobId }) => !activeIds.includes(jobId));
    return { waiting: [...(await this.stalledAmong(gone, earlier)), ...stillWaiting], active };
  }

  /** Most jobs that are no longer active have ended, which only a fresh read can tell. */
  private async stalledAmong(
    ids: string[],
    earlier: Map<string, Seen | undefined>,
  ): Promise<Seen[]> {
    const unsettled = ids.filter((id) => !earlier.has(id) || earlier.get(id)?.isInLine === false);
    const jobs = await Promise.all(unsettled.map((id) => this.readOne(id)));
    return jobs.flatMap((job) => (job?.hasStalled ? job : []));
  }

  private async readFront(
    own: readonly Seen[],
    read: (ids: string[]) => Promise<Seen[]>,
  ): Promise<Seen[]> {
    const areNumbered = own.length > 0 && own.every(({ jobId }) => isNumbered(jobId));
    const latest = areNumbered ? Math.max(...own.map(({ jobId }) => Number(jobId))) : Infinity;
    for (let count = FRONT_OF_QUEUE; ; count *= 8) {
      const ids = await this.context.queue.getRanges(['waiting'], 0, count - 1, true);
      const jobs = await read(ids.filter((id) => !(isNumbered(id) && Number(id) > latest)));
      const mayGoOn = ids.length === count && jobs.some((job) => job.hasStalled && !job.isInLine);
      if (!mayGoOn) return jobs;
    }
  }

  private async read(ids: string[], earlier: Map<string, Seen | undefined>): Promise<Seen[]> {
    const { seen } = this;
    const unknown: string[] = [];
    for (const id of ids) {
      if (seen.has(id)) continue;
      if (earlier.has(id)) seen.set(id, earlier.get(id));
      else unknown.push(id);
    }
    const found = await Promise.all(unknown.map((id) => this.readOne(id)));
    unknown.forEach((id, index) => seen.has(id) || seen.set(id, found[index]));
    return ids.flatMap((id) => seen.get(id) ?? []);
  }

  private async readOne(jobId: string): Promise<Seen | undefined> {
    const job = await this.context.queue.getJob(jobId);
    const needs = job && !job.finishedOn ? this.context.needsOf(job) : undefined;
    return needs?.isOrdered ? sightingOf(job!, this.context.lineOf(needs)) : undefined;
  }
}

function sightingOf(job: Job, line: JobLine): Seen {
  return {
    jobId: job.id!,
    timestamp: job.timestamp,
    entry: entryOf(job),
    line,
    wasStarted: job.attemptsStarted > 0,
    hasStalled: job.stalledCounter > 0,
    seenAt: realClock.monotonic(),
    isInLine: false,
  };
}

/** BullMQ brings stalled jobs back in any order, but all were handed out before the others. */
function inOrder(jobs: readonly Seen[]): Seen[] {
  if (jobs.every(({ jobId }) => isNumbered(jobId))) return inOrderOfAdding(jobs);
  const stalled = inOrderOfAdding(jobs.filter((job) => job.hasStalled));
  return [...stalled, ...jobs.filter((job) => !job.hasStalled)];
}

async function join(line: JobLine, jobs: readonly Seen[]): Promise<void> {
  const joining = jobs.filter((job) => !job.isInLine);
  if (joining.length > 0) await line.join(joining.map(({ entry }) => entry));
  for (const job of joining) job.isInLine = true;
}

function hasLowerNumber({ jobId, line }: Seen, own: readonly Seen[]): boolean {
  const isBefore = (other: Seen): boolean =>
    other.line === line && isNumbered(other.jobId) && Number(jobId) < Number(other.jobId);
  return isNumbered(jobId) && own.some(isBefore);
}

// On Postgres a worker skips the job that another is taking, which meanwhile still shows as waiting.
function mayPrecede(job: Seen, own: readonly Seen[]): boolean {
  const isRival = (other: Seen): boolean =>
    other.line === job.line &&
    job.timestamp <= other.timestamp &&
    !(isNumbered(job.jobId) && isNumbered(other.jobId));
  return !job.wasStarted && own.some(isRival);
}
