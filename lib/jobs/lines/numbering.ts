import type { Queue } from 'bullmq';
import { MergingRecord } from '../../coordination/merging-record.js';
import type { Versioned } from '../../coordination/record-format.js';
import type { StoreSession } from '../../coordination/store-session.js';
import type { RecordKind } from '../../coordination/stored-record.js';
import { ignore } from '../../support/contain.js';
import { SECOND } from '../../support/duration.js';
import { queueKey } from '../collapse-counts.js';
import { KEEP_LINE_MS } from './job-line.js';
import { isNumbered, type Sighting } from './tickets.js';

/** Every ordered job up to this one has joined its line. */
interface NumberRecord extends Versioned<1> {
  readonly number: number;
  readonly timestamp: number;
}

/** In the order in which a job moves through them, so that one which moves is not missed. */
const UNFINISHED = ['delayed', 'prioritized', 'waiting', 'active'] as const;
/** Reading one job costs about as much as listing this many ids. */
const IDS_PER_JOB_READ = 50;
/** How far the clocks of two producers are likely to be apart. */
const CLOCK_SKEW_MS = 2 * SECOND;

const numberKind: RecordKind<NumberRecord> = { version: 1, ttlMs: () => KEEP_LINE_MS };

/**
 * Finds the jobs that BullMQ has passed over, by the gaps in their numbers. A producer that knows no
 * policy can add a job with a delay or priority, which no worker would otherwise see in its turn.
 */
export class Numbering {
  private readonly record: MergingRecord<NumberRecord>;

  constructor(
    session: StoreSession,
    private readonly queue: Queue,
  ) {
    this.record = new MergingRecord(session, queueKey('numbered', queue.qualifiedName), numberKind);
  }

  /** The ids below that of `job` that may have yet to join a line, in the order of adding. */
  async idsBefore(job: Sighting, isKnown: (id: string) => boolean): Promise<string[]> {
    const end = Number(job.jobId);
    const firstUnknown = (): number => {
      let number = coveredBy(this.record.value, job) + 1;
      while (number < end && isKnown(String(number))) number++;
      return number;
    };
    // Another worker may have accounted for them.
    if (firstUnknown() < end) await this.record.refresh();
    return this.idsBetween(coveredBy(this.record.value, job) + 1, end, end - firstUnknown());
  }

  /** Call it when `job` and all before it are in line. If it fails, they are looked at again. */
  noteJoined(job: Sighting): void {
    const next = { v: 1 as const, number: Number(job.jobId), timestamp: job.timestamp };
    const noting = this.record.merge((record) => ({
      next: coveredBy(record, job) < next.number ? { ...record, ...next } : undefined,
      result: undefined,
    }));
    noting.catch(ignore);
  }

  private async idsBetween(from: number, end: number, unknown: number): Promise<string[]> {
    const isListingCheaper =
      unknown > IDS_PER_JOB_READ &&
      unknown * IDS_PER_JOB_READ > (await this.queue.getJobCountByTypes(...UNFINISHED));
    if (!isListingCheaper) {
      return Array.from({ length: Math.max(end - from, 0) }, (_, index) => String(from + index));
    }
    const ids: string[][] = [];
    for (const state of UNFINISHED) ids.push(await this.queue.getRanges([state], 0, -1, true));
    const numbers = [...new Set(ids.flat())].filter(isNumbered).map(Number);
    const inGap = numbers.filter((number) => number >= from && number < end);
    return inGap.sort((first, second) => first - second).map(String);
  }
}

// A later job with a lower number means that the queue was obliterated, and counts from 1 again.
function coveredBy(record: NumberRecord | undefined, { jobId, timestamp }: Sighting): number {
  if (!record) return 0;
  const isLater = timestamp > record.timestamp + CLOCK_SKEW_MS;
  return isLater && Number(jobId) <= record.number ? 0 : record.number;
}
