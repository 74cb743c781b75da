import type { Job, JobsOptions } from 'bullmq';
import type { Versioned } from '../coordination/record-format.js';
import { SchedulingError } from '../support/errors.js';

export const STAMP_VERSION = 1;

/** What a dispatch worked out, stored in the job's options. See docs/internals/job-formats.md. */
export interface Stamp extends Versioned<typeof STAMP_VERSION> {
  /** The identity under the unique or debounce policy. */
  key?: string;
  /** The label that lists its lines. */
  lines?: string;
  /** When `uniqueFor` ends the claim. */
  until?: number;
  /** Tells apart dispatches to which the caller gave the same `jobId`. */
  nonce?: string;
  burst?: BurstState;
  /** The `delay` of an ordered job, which takes its place in line first and waits there. */
  delay?: number;
  /** Only release 0.2 wrote these: a count of its ordered jobs, and the size of a parked batch. */
  sequence?: number;
  batch?: number;
}

/** A debounced job's timing, and its place among the payloads of its identity. */
export interface BurstState {
  /** Higher for a payload that was stored later: at least the time, in tenths of a millisecond. */
  readonly rank: number;
  readonly dueAt: number;
  /** The latest that this burst can fall due. */
  deadline?: number;
  /** The older jobs of this identity that may still be in the queue, oldest first. */
  ahead?: readonly string[];
}

export interface StampedOptions extends JobsOptions {
  scheduling?: Stamp;
  /** The occurrence for which `schedule.job()` dispatched the job. */
  scheduledAt?: number;
  isCatchUp?: boolean;
}

/** A random prefix, a dot and a counter, then a second such id in a burst or a place in a batch. */
const GENERATED_JOB_ID = /^[\w-]{12}\.\w+(~[\w-]{12}\.\w+|-\d+)?$/;

/** Options that were copied from a stored job, without what its own dispatch added to them. */
export function withoutStamp(given: StampedOptions | undefined): StampedOptions | undefined {
  if (!given?.scheduling) return given;
  const { scheduling, ...options } = given;
  if (scheduling.delay !== undefined) options.delay ||= scheduling.delay;
  if (scheduling.batch !== undefined) {
    if (GENERATED_JOB_ID.test(options.jobId ?? '')) delete options.jobId;
    delete options.delay;
  }
  if (scheduling.key === undefined) return options;
  if (options.deduplication?.id === scheduling.key) delete options.deduplication;
  if (!scheduling.nonce && GENERATED_JOB_ID.test(options.jobId ?? '')) delete options.jobId;
  if (scheduling.burst) delete options.timestamp;
  return options;
}

/** `undefined` for a job from a producer that knew no policy. */
export function stampOf(job: Job): Stamp | undefined {
  const stamp = (job.opts as StampedOptions).scheduling;
  if (stamp === undefined || stamp.v === STAMP_VERSION) return stamp;
  throw new SchedulingError(
    'UNREADABLE_RECORD',
    `Job ${job.id} of the queue "${job.queueName}" has format version ${String(stamp.v)}, and ` +
      `this release of nestjs-scheduling reads version ${STAMP_VERSION}. Upgrade this process.`,
  );
}
