import { AsyncResource } from 'node:async_hooks';
import type { Job, Queue } from 'bullmq';
import { collapseKey, idOfJob } from '../identity.js';
import type { CollapsePolicy } from '../policy.js';
import { payloadOf } from '../snapshot.js';
import type { Dispatch, JobRef, RawAdd } from './claims.js';

/** A dispatch that waits for its turn, and the caller that waits for it. */
export class PendingDispatch implements Dispatch {
  readonly id: string;
  readonly key: string;
  readonly delayMs: number | undefined;
  resolve!: (job: Job) => void;
  reject!: (error: unknown) => void;
  /** BullMQ serializes at the call, so a caller is free to change its object afterwards. */
  private readonly payload: unknown;
  /** Keeps the caller's trace, although another caller's turn may send this job. */
  private readonly origin = new AsyncResource('nestjs-scheduling.dispatch');

  constructor(
    readonly policy: CollapsePolicy,
    readonly name: string,
    private readonly data: unknown,
    readonly options: Dispatch['options'],
    private readonly rawAdd: RawAdd,
  ) {
    this.delayMs = options.delay;
    this.payload = payloadOf(name, data);
    this.id = idOfJob(policy, data);
    this.key = options.scheduling.key = collapseKey(name, this.id, options);
  }

  add(): Promise<Job> {
    return this.origin.runInAsyncScope(
      this.rawAdd,
      undefined,
      this.name,
      this.payload,
      this.options,
    );
  }

  answer(job: Job): void {
    job.data = this.data;
    this.resolve(job);
  }

  standIn(stored: JobRef, queue: Queue): Job {
    const JobClass = stored.constructor as typeof Job;
    return new JobClass(queue, this.name, this.data, this.options, stored.id);
  }
}
