import type { Job, JobsOptions } from 'bullmq';
import { FORMAT_VERSION, type Versioned } from '../locks/record-format.js';
import { SchedulingError } from '../support/errors.js';

/** What a dispatch worked out, stored in the job's options. See docs/job-formats.md. */
export interface Stamp extends Versioned {
  /** The identity under the unique or debounce policy. */
  key?: string;
  /** The identity under `@WithoutOverlapping`. */
  overlap?: string;
  /** When `uniqueFor` ends the claim. */
  until?: number;
  /** Tells apart dispatches to which the caller gave the same `jobId`. */
  nonce?: string;
  burst?: BurstState;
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

/** `undefined` for a job from a producer that knew no policy. */
export function stampOf(job: Job): Stamp | undefined {
  const stamp = (job.opts as StampedOptions).scheduling;
  if (stamp === undefined || stamp.v === FORMAT_VERSION) return stamp;
  throw new SchedulingError(
    'UNREADABLE_RECORD',
    `Job ${job.id} of the queue "${job.queueName}" has format version ${String(stamp.v)}, and ` +
      `this release of nestjs-scheduling reads version ${FORMAT_VERSION}. Upgrade this process.`,
  );
}
