import type { Job, Queue, Worker } from 'bullmq';

/** What the job policies need of BullMQ beyond its documented API. */
export interface BullInternals {
  /** Throws if the queue's BullMQ lacks what the policies are built on. */
  check(queue: Queue): void;
  /** Has the queue make every job that it adds or reads from a subclass of its own class. */
  extendJobs(queue: Queue, extend: (Base: typeof Job) => typeof Job): void;
  /** The worker that took a job. */
  workerOf(job: Job): Worker;
  /** Closes a worker that is already closing, without waiting for its jobs. */
  cutOff(worker: Worker): Promise<void>;
}
