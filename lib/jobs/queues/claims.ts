import type { Job, Queue } from 'bullmq';
import type { StampedOptions } from '../stamp.js';

/** BullMQ's own `add`, from before the queue was bound. */
export type RawAdd = (name: string, data: unknown, options?: StampedOptions) => Promise<Job>;

/** Enough of a job to make another with its id, in whichever copy of BullMQ the app uses. */
export type JobRef = Pick<Job, 'id'> & { readonly constructor: unknown };

/** A job on its way into the queue. */
export interface Dispatch {
  readonly name: string;
  /** The identity within that name, as the policy's `id` gave it. */
  readonly id: string;
  readonly key: string;
  /** A copy of the caller's options, stamped. Each attempt to store it writes its own into it. */
  readonly options: StampedOptions & Required<Pick<StampedOptions, 'scheduling'>>;
  /** The `delay` that the caller asked for. */
  readonly delayMs: number | undefined;
  /** Stores the job with those options. */
  add(): Promise<Job>;
  /** Like BullMQ's answer to a dropped job, this has the stored job's id and the caller's data. */
  standIn(stored: JobRef, queue: Queue): Job;
}

/** Remembers which job holds each identity of one queue. */
export interface Claims {
  /** Whether the queue itself ends a claim with its job, and can replace a job in one step. */
  readonly isAtomic: boolean;
  /** Runs all the steps of one dispatch. */
  during<T>(key: string, steps: () => Promise<T>): Promise<T>;
  /**
   * Stores the job if its identity is free or held by `over`, which an earlier call resolved to.
   * Otherwise nothing is stored and, as in BullMQ, the result has the holder's id.
   */
  add(dispatch: Dispatch, over?: Job): Promise<Job>;
  holderOf(key: string): Promise<string | undefined>;
  /** Frees the identity if `job` still holds it. */
  release(key: string, job: Job): Promise<unknown>;
  /** Takes note that `job` is about to finish for good. */
  retire?(key: string, job: Job): Promise<unknown>;
}

/**
 * Only the Redis backend prefixes its queues. On Postgres a deduplication key can outlive its job,
 * and replacing or removing a job can delete it just as a worker takes it.
 */
export function isOnRedis(queue: Queue): boolean {
  return queue.qualifiedName !== queue.name;
}

/** Claims as BullMQ's deduplication keys, which appear with their job or not at all. */
export class QueueClaims implements Claims {
  readonly isAtomic: boolean;

  constructor(private readonly queue: Queue) {
    this.isAtomic = isOnRedis(queue);
  }

  during<T>(_key: string, steps: () => Promise<T>): Promise<T> {
    return steps();
  }

  add(dispatch: Dispatch, over?: Job): Promise<Job> {
    dispatch.options.deduplication = { id: dispatch.key };
    return over ? over.removeDeduplicationKey().then(() => dispatch.add()) : dispatch.add();
  }

  async holderOf(key: string): Promise<string | undefined> {
    return (await this.queue.getDeduplicationJobId(key)) ?? undefined;
  }

  release(_key: string, job: Job): Promise<unknown> {
    return job.removeDeduplicationKey();
  }
}
