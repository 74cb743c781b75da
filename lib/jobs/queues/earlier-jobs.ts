import type { Job, Queue } from 'bullmq';
import { type BurstState, stampOf } from '../stamp.js';

/** A stored payload of a debounced identity. */
export interface Payload {
  readonly jobId: string;
  readonly burst: BurstState;
}

/** A debounced job that has not finished. */
export interface EarlierJob extends Payload {
  /** `retrying` is the pause after a failed attempt. */
  readonly phase: 'pending' | 'running' | 'retrying';
}

/** Stands in for the state of a job that was stored under another policy. */
export const LONG_DUE: BurstState = { rank: 0, dueAt: 0 };

const BURST_END = '~';

/** The jobs of one burst have ids that start with the id of its first job. */
export function nextInBurst(jobId: string, suffix: string): string {
  return burstOf(jobId) + BURST_END + suffix;
}

export function inSameBurst(first: string, second: string): boolean {
  return burstOf(first) === burstOf(second);
}

/** Those of `jobIds` that are still in the queue and unfinished, in the same order. */
export async function findUnfinished(
  queue: Queue,
  jobIds: readonly string[],
): Promise<EarlierJob[]> {
  const found = await Promise.all(jobIds.map((jobId) => inspect(queue, jobId)));
  return found.filter((job) => job !== undefined);
}

async function inspect(queue: Queue, jobId: string): Promise<EarlierJob | undefined> {
  const job = await queue.getJob(jobId);
  if (!isUnfinished(job)) return undefined;
  const phase = await phaseOf(queue, job);
  return phase && { jobId, burst: stampOf(job)?.burst ?? LONG_DUE, phase };
}

// `getJobState()` would search the list of waiting jobs, at a cost that grows with the backlog.
async function phaseOf(queue: Queue, job: Job): Promise<EarlierJob['phase'] | undefined> {
  if (!job.processedOn && job.attemptsMade === 0) return 'pending';
  const [isActive, isDelayed] = await Promise.all([job.isActive(), job.isDelayed()]);
  if (isActive) return 'running';
  if (isDelayed && job.attemptsMade > 0) return 'retrying';
  if (isDelayed) return 'pending';
  // It is either waiting again, or has finished since it was read.
  return isUnfinished(await queue.getJob(job.id!)) ? 'pending' : undefined;
}

function isUnfinished(job: Job | undefined): job is Job {
  return job !== undefined && !job.finishedOn;
}

function burstOf(jobId: string): string {
  const end = jobId.indexOf(BURST_END);
  return end === -1 ? jobId : jobId.slice(0, end);
}
