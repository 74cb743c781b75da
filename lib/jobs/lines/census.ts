import type { Job } from 'bullmq';
import { SECOND } from '../../support/duration.js';
import { ignore } from '../../support/contain.js';
import type { JobNeeds } from '../needs.js';
import type { JobLine } from './job-line.js';
import { isParked, unpark } from './parked.js';
import type { QueueLines } from './queue-lines.js';
import {
  inOrderOfAdding,
  jobIdOf,
  type Member,
  memberId,
  memberOf,
  rangeOf,
  sequenceOf,
  type Sighting,
  ticketOf,
} from './tickets.js';

/** A parked job that its line lacked. One that is `expected` has yet to be put there by another. */
interface Stray extends Sighting {
  readonly isExpected: boolean;
}

/** A line in which a job was found parked. */
export interface FoundLine {
  readonly line: JobLine;
  readonly needs: JobNeeds;
  readonly strays: Stray[];
}

const IDS_PER_READ = 2000;
/** Jobs that leave the delayed set move the others up between two reads. */
const OVERLAP = 200;
const JOBS_PER_READ = 8;
/** Parked jobs are due last, so this many others in a row mean that there are no more. */
const OTHERS_AT_THE_END = 32;
/** The time that a producer gets to add the jobs that bring a batch. */
const ADDING_MS = 5 * SECOND;

/**
 * One pass over the parked jobs of a queue, which puts back in line whatever a store has lost. It
 * reads one job of each line, and knows the others by their ids.
 */
export class Census {
  private readonly found = new Map<string, FoundLine>();
  private readonly accounted = new Set<string>();
  private othersInARow = 0;

  constructor(private readonly lines: QueueLines) {}

  async take(): Promise<FoundLine[]> {
    const { queue } = this.lines;
    for (let start = 0; !this.isOver; start += IDS_PER_READ - OVERLAP) {
      const ids = await queue.getRanges(['delayed'], start, start + IDS_PER_READ - 1, false);
      await this.check(ids);
      if (ids.length < IDS_PER_READ) break;
    }
    for (const found of this.found.values()) await restore(found);
    return [...this.found.values()];
  }

  private get isOver(): boolean {
    return this.othersInARow >= OTHERS_AT_THE_END || this.lines.runtime.workload.isStopping;
  }

  private async check(ids: readonly string[]): Promise<void> {
    let unread: string[] = [];
    for (const id of ids) {
      if (this.isOver) return;
      if (this.accounted.has(id) || unread.push(id) < JOBS_PER_READ) continue;
      await this.read(unread);
      unread = [];
    }
    await this.read(unread);
  }

  private async read(ids: readonly string[]): Promise<void> {
    for (const job of await Promise.all(ids.map((id) => this.lines.queue.getJob(id)))) {
      if (job && isParked(job)) await this.account(job);
      else if (job && job.delay > 0) this.othersInARow++;
    }
  }

  private async account(job: Job): Promise<void> {
    this.othersInARow = 0;
    const needs = this.lines.needsOf(job);
    // No policy holds it any more.
    if (!needs) return unpark(job).catch(ignore);
    const { strays } = this.found.get(needs.line) ?? (await this.readLine(needs));
    if (this.accounted.has(job.id!)) return;
    this.accounted.add(job.id!);
    const member = memberOf(job);
    const entry = member ? rangeOf(member) : ticketOf(job);
    const isExpected = member !== undefined && (await this.accountBatch(job, member, needs));
    strays.push({
      jobId: job.id!,
      timestamp: job.timestamp,
      sequence: sequenceOf(job),
      entry,
      isExpected,
    });
  }

  private async readLine(needs: JobNeeds): Promise<FoundLine> {
    const found = { line: this.lines.lineOf(needs), needs, strays: [] };
    for (const ticket of await found.line.readAll()) this.accounted.add(jobIdOf(ticket));
    this.found.set(needs.line, found);
    return found;
  }

  /** Resolves to whether a job that brings the batch is still to come. */
  private async accountBatch(
    job: Job,
    { batch, size }: Member,
    { isOrdered }: JobNeeds,
  ): Promise<boolean> {
    for (let place = 0; place < size; place++) this.accounted.add(memberId(batch, place));
    if (Date.now() - job.timestamp < ADDING_MS) return true;
    const ids = [memberId(batch, 0), memberId(batch, size - 1)];
    const ends = await Promise.all(ids.map((id) => this.lines.queue.getJob(id)));
    // One that a worker has in hand may be waiting for earlier jobs to join.
    const isInHand = (end: Job): boolean => isOrdered && end.attemptsMade === 0 && !end.delay;
    return ends.some((end) => end && (end.attemptsStarted === 0 || isInHand(end)));
  }
}

async function restore({ line, strays }: FoundLine): Promise<void> {
  if (strays.length === 0) return;
  // Most have only joined since the line was read.
  const inLine = new Set((await line.readAll()).map(jobIdOf));
  const missing = inOrderOfAdding(strays.filter(({ jobId }) => !inLine.has(jobId)).reverse());
  const firstExpected = missing.findIndex(({ isExpected }) => isExpected);
  const entries = missing.slice(0, firstExpected === -1 ? undefined : firstExpected);
  await line.join(entries.map(({ entry }) => entry));
}
