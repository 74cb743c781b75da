import type { Job, Queue, Worker } from 'bullmq';
import type { BullInternals } from '../../jobs/bull-internals.js';
import { SchedulingError } from '../../support/errors.js';
import { unsupported } from './unsupported.js';

/** The first release with all of the deduplication features that the policies are built on. */
const OLDEST_BULLMQ = '5.65.0';

export const bullInternals: BullInternals = {
  check: checkBullVersion,

  // `Job` is a protected getter, which BullMQ lets a subclass of Queue replace.
  extendJobs(queue, extend) {
    const Base = Reflect.get(queue, 'Job') as typeof Job | undefined;
    if (typeof Base?.prototype?.waitUntilFinished !== 'function') {
      throw unsupported('bullmq', 'end a wait for a superseded job');
    }
    Object.defineProperty(queue, 'Job', { value: extend(Base), configurable: true });
  },

  // A job's protected `queue` is whatever made it.
  workerOf(job) {
    const worker = Reflect.get(job, 'queue') as Worker | undefined;
    if (typeof worker?.isRunning !== 'function') throw unsupported('bullmq', "find a job's worker");
    return worker;
  },

  cutOff(worker) {
    // Otherwise BullMQ would answer with the first close, which waits for the job.
    worker.closing = undefined;
    return worker.close(true);
  },
};

/** A worker's protected lock manager tracks each job from its start to its end. */
export function activeJobsOf(worker: Worker): number {
  const manager = Reflect.get(worker, 'lockManager') as
    { getActiveJobCount?(): number } | undefined;
  return manager?.getActiveJobCount?.() ?? 0;
}

function checkBullVersion(queue: Queue): void {
  const version = /^bullmq:(.+)/.exec(String(queue.metaValues?.version ?? 'bullmq:5.0'))?.[1];
  if (!version || version.localeCompare(OLDEST_BULLMQ, 'en', { numeric: true }) >= 0) return;
  throw new SchedulingError(
    'INVALID_OPTION',
    `The job policies of the queue "${queue.name}" need BullMQ ${OLDEST_BULLMQ} or later, and ` +
      `this app has an older one. Run: npm install bullmq@latest`,
  );
}
