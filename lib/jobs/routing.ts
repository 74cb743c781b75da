import { formatDuration, MINUTE, SECOND } from '../support/duration.js';
import { didYouMean, show } from '../support/text.js';
import { RetryAfter } from './retry-after.js';

/** The part of a BullMQ job that a router goes by. */
export interface RoutedJob {
  readonly name: string;
  readonly attemptsStarted?: number;
}

/** Its pauses double from a second to a minute, so these starts cover ten minutes. */
const MOST_STARTS = 16;

/** BullMQ fails a job for good, whatever its attempts, on an error of this name. */
class UnknownJobError extends Error {
  override readonly name = 'UnrecoverableError';
}

/** What to throw for a job that a router has no method for. A newer replica may have one. */
export function refuseUnknownJob(job: RoutedJob, router: string, known: readonly string[]): Error {
  // A job that no worker started comes from a direct call, as in a unit test.
  const starts = job.attemptsStarted || MOST_STARTS;
  const error = new UnknownJobError(
    `${router} has no @OnJob for the job name ${show(job.name)}.` +
      `${didYouMean(String(job.name), known)} It knows: ${known.join(', ')}.`,
  );
  if (starts >= MOST_STARTS) return error;
  const pauseMs = Math.min(SECOND * 2 ** (starts - 1), MINUTE);
  return new RetryAfter(formatDuration(pauseMs), { cause: error, holdRate: false });
}

export function isUnknownJob(error: unknown): error is Error {
  return error instanceof UnknownJobError;
}
