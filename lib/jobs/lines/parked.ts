import type { Job } from 'bullmq';
import { DAY, HOUR, MINUTE } from '../../support/duration.js';
import { stampOf } from '../stamp.js';

/**
 * A job that waits in a line is a delayed job that never falls due by itself. The odd length tells it
 * from a job that the app delayed, and puts it after all of those in BullMQ's delayed set.
 */
export const PARKING_MS = 3653 * DAY + 7 * HOUR + 31 * MINUTE;
/** BullMQ works the delay out again from a time, a moment later. */
const TOLERANCE_MS = 15 * MINUTE;
/** Due for every worker, however far their clocks are behind ours. */
const OVERDUE_MS = 7 * DAY;

export function isParkingDelay(delayMs: number | undefined): boolean {
  return Math.abs((delayMs ?? 0) - PARKING_MS) < TOLERANCE_MS;
}

export function isParked(job: Job): boolean {
  return isParkingDelay(job.delay) && !job.finishedOn;
}

/** Hands a parked job back to the workers. It rejects if the job is not delayed any more. */
export function unpark(job: Job): Promise<void> {
  const isOnRedis = job.queueQualifiedName !== job.queueName;
  // On Postgres, the slower of two promotions can put back a job that has started, to run twice.
  return isOnRedis ? job.promote() : job.changeDelay(-OVERDUE_MS);
}

export function park(job: Job, token: string | undefined): Promise<void> {
  return job.moveToDelayed(Date.now() + PARKING_MS, token);
}

/** What is left of the `delay` that an ordered job was dispatched with. */
export function remainingDelay(job: Job): number {
  const delayMs = stampOf(job)?.delay;
  return delayMs === undefined ? 0 : job.timestamp + delayMs - Date.now();
}
