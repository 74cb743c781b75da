import type { EventEmitter } from 'node:events';
import type { Job, Queue, QueueEvents } from 'bullmq';
import { ignore } from '../../support/contain.js';
import { SECOND } from '../../support/duration.js';
import type { Removals } from '../lines/removals.js';
import type { PolicyTable } from '../policy-table.js';
import type { StampedOptions } from '../stamp.js';
import { isOnRedis } from './claims.js';

const POLL_MS = SECOND;

/**
 * BullMQ's `waitUntilFinished()` listens only for success and failure, and a superseded job has
 * neither. This makes it reject, for every debounced job that the queue adds or reads.
 */
export function debouncedJobs(
  Base: typeof Job,
  queue: Queue,
  table: PolicyTable,
  removals: Removals,
): typeof Job {
  class DebouncedJob extends Base {
    constructor(...args: ConstructorParameters<typeof Job>) {
      super(...args);
      const { deduplication, scheduling } = this.opts as StampedOptions;
      if (deduplication?.replace && scheduling?.burst) removals.follow(this);
    }

    override async waitUntilFinished(events: EventEmitter, ttl?: number): Promise<unknown> {
      const wait = (): Promise<unknown> => super.waitUntilFinished(events as QueueEvents, ttl);
      const policy = table.of(this.name)?.collapse;
      if (policy?.mode !== 'debounce') return wait();
      const failedReason =
        `Job ${this.id} of the queue "${queue.name}" will not run: it was superseded under ` +
        `${policy.label}, or removed.`;
      // Only waits listen for this event. Ending them through it lets BullMQ tidy up after them.
      const fail = (): unknown => events.emit(`failed:${this.id}`, { failedReason });
      const stopWatching = isOnRedis(queue)
        ? listenForRemoval(events, this.id!, fail)
        : pollForRemoval(queue, this.id!, fail);
      return wait().finally(stopWatching);
    }
  }
  return DebouncedJob as typeof Job;
}

function listenForRemoval(events: EventEmitter, jobId: string, onRemoved: () => void): () => void {
  const event = `removed:${jobId}`;
  events.on(event, onRemoved);
  return () => events.off(event, onRemoved);
}

/** Postgres does not announce every removal. */
function pollForRemoval(queue: Queue, jobId: string, onRemoved: () => void): () => void {
  let wasMissing = false;
  const look = async (): Promise<void> => {
    // A job that is removed as it completes is missing too, so its event gets one more interval.
    if (wasMissing) onRemoved();
    else wasMissing = !(await queue.getJob(jobId));
  };
  const timer = setInterval(() => void look().catch(ignore), POLL_MS).unref();
  return () => clearInterval(timer);
}
