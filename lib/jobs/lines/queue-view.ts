import type { Job, Queue } from 'bullmq';
import { chunks } from '../../stores/shared/chunks.js';
import { realClock } from '../../support/clock.js';
import type { JobNeeds } from '../needs.js';
import { isOnRedis } from '../queues/claims.js';
import { stampOf } from '../stamp.js';
import type { JobLine } from './job-line.js';
import { isParked } from './parked.js';
import { isNumbered, memberOf, rangeOf, sequenceOf, type Sighting, ticketOf } from './tickets.js';

/** An ordered job that was seen on its way to a worker, or with one. */
export interface Seen extends Sighting {
  readonly line: JobLine;
  /** Whether its producer knew the policy. */
  readonly isStamped: boolean;
  readonly isParked: boolean;
  /** How many times BullMQ has handed it out. */
  readonly starts: number;
  /** When it was first seen, on the monotonic clock. */
  readonly seenAt: number;
  isInLine: boolean;
}

/** The ordered jobs at the front of the queue and with workers, each in the queue's order. */
export interface Front {
  readonly waiting: readonly Seen[];
  readonly active: readonly Seen[];
}

export interface ViewContext {
  readonly queue: Queue;
  needsOf(job: Job): JobNeeds | undefined;
  lineOf(needs: JobNeeds): JobLine;
}

/** By job id. It is `undefined` for a job that is not ordered, or has no need to join. */
type Sightings = Map<string, Seen | undefined>;

/** How far to look into the waiting jobs, unless those that have come back reach further. */
const FRONT_OF_QUEUE = 16;
/** A longer row of jobs that have started before, and none stalled, is one of promoted jobs. */
const MOST_PUT_BACK = 1024;
const JOBS_PER_READ = 1000;
const SUSPECT_AFTER_MS = 250;

/** Reads the ordered jobs of a queue. It remembers a job for as long as each look sees it. */
export class QueueView {
  private seen: Sightings = new Map();
  private earlier: Sightings = new Map();

  constructor(private readonly context: ViewContext) {}

  /** For a job that this process has in hand, and that must join `line`. */
  add(job: Job, line: JobLine): Seen {
    const seen = sightingOf(job, line);
    this.seen.set(job.id!, seen);
    return seen;
  }

  /** Saves the reading of a job that is in its line already, or is not ordered. */
  skip(job: Job): void {
    this.seen.set(job.id!, undefined);
  }

  knows(jobId: string): boolean {
    return this.seen.has(jobId) || this.earlier.has(jobId);
  }

  /** `own` are the jobs that are about to join. New jobs that were added later may be left out. */
  async readFront(own: readonly Seen[]): Promise<Front> {
    const { queue } = this.context;
    this.earlier = this.seen;
    this.seen = new Map();
    // The active jobs are read before and after the waiting ones, so that a job is not missed if it
    // starts in between, or is put back. Redis answers in the order of asking.
    const readActive = (): Promise<string[]> => queue.getRanges(['active'], 0, -1, true);
    const before = isOnRedis(queue) ? readActive() : await readActive();
    const [wereActive, waiting] = await Promise.all([before, this.readWaiting(own)]);
    const activeIds = await readActive();
    const active = await this.read(activeIds);
    const gone = wereActive.filter((id) => !this.seen.has(id));
    const stillWaiting = waiting.filter(({ jobId }) => !activeIds.includes(jobId));
    return { waiting: [...(await this.putBackAmong(gone)), ...stillWaiting], active };
  }

  /** The ordered jobs among `ids`. */
  async read(ids: readonly string[]): Promise<Seen[]> {
    const { seen, earlier } = this;
    const unknown: string[] = [];
    for (const id of ids) {
      if (seen.has(id)) continue;
      // A suspect may have come back and been handed out again since it was read.
      if (earlier.has(id) && !isSuspect(earlier.get(id))) seen.set(id, earlier.get(id));
      else unknown.push(id);
    }
    for (const part of chunks(unknown, JOBS_PER_READ)) {
      const found = await Promise.all(part.map((id) => this.readOne(id)));
      part.forEach((id, index) => seen.has(id) || seen.set(id, found[index]));
    }
    return ids.map((id) => seen.get(id)).filter((job) => job !== undefined);
  }

  /** Most jobs that are no longer active have ended, which only a fresh read can tell. */
  private async putBackAmong(ids: string[]): Promise<Seen[]> {
    const { earlier } = this;
    const unsettled = ids.filter((id) => !earlier.has(id) || earlier.get(id)?.isInLine === false);
    const jobs = await Promise.all(unsettled.map((id) => this.readOne(id)));
    return jobs.flatMap((job) => (job && !job.isParked ? job : []));
  }

  private async readWaiting(own: readonly Seen[]): Promise<Seen[]> {
    const { ids, mayHaveComeBack } = await this.readFrontIds();
    // It may have been with a worker since the last look.
    for (const id of ids) if (this.earlier.get(id)?.isInLine === false) this.earlier.delete(id);
    const areNumbered = own.length > 0 && own.every(({ jobId }) => isNumbered(jobId));
    if (mayHaveComeBack || !areNumbered) return this.read(ids);
    const latest = Math.max(...own.map(({ jobId }) => Number(jobId)));
    return this.read(ids.filter((id) => !(isNumbered(id) && Number(id) > latest)));
  }

  /** Jobs that come back go to the very front, so none is behind a job that has never started. */
  private async readFrontIds(): Promise<{ ids: string[]; mayHaveComeBack: boolean }> {
    const { queue } = this.context;
    const readIds = (count: number) => queue.getRanges(['waiting'], 0, count - 1, true);
    const isNew = (job: Job | undefined): boolean => job?.attemptsStarted === 0;
    let ids = await readIds(FRONT_OF_QUEUE);
    if (ids.length === 0 || isNew(await queue.getJob(ids[0]!))) {
      return { ids, mayHaveComeBack: false };
    }
    for (let count = FRONT_OF_QUEUE; ids.length === count; ids = await readIds((count *= 8))) {
      const jobs = await Promise.all(ids.map((id) => queue.getJob(id)));
      const mayGoOn = count < MOST_PUT_BACK || jobs.some((job) => job?.stalledCounter);
      if (!mayGoOn || jobs.some(isNew)) break;
    }
    return { ids, mayHaveComeBack: true };
  }

  private async readOne(jobId: string): Promise<Seen | undefined> {
    const job = await this.context.queue.getJob(jobId);
    const needs = job && !job.finishedOn ? this.context.needsOf(job) : undefined;
    return needs?.isOrdered
      ? sightingOf(job!, this.context.lineOf(needs), this.earlier.get(jobId)?.seenAt)
      : undefined;
  }
}

/** Whether it has been on its way for so long that its worker may have died before it joined. */
export function isSuspect(job: Seen | undefined): boolean {
  return job?.isInLine === false && realClock.monotonic() - job.seenAt > SUSPECT_AFTER_MS;
}

function sightingOf(job: Job, line: JobLine, seenAt = realClock.monotonic()): Seen {
  const member = memberOf(job);
  return {
    jobId: job.id!,
    timestamp: job.timestamp,
    sequence: sequenceOf(job),
    // One that was promoted by hand must not join ahead of the rest of its batch.
    entry: member && job.attemptsMade === 0 ? rangeOf(member) : ticketOf(job),
    line,
    isStamped: stampOf(job) !== undefined,
    isParked: isParked(job),
    starts: job.attemptsStarted,
    seenAt,
    isInLine: false,
  };
}
