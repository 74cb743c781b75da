import { AsyncResource } from 'node:async_hooks';
import type { Job } from 'bullmq';
import { type DispatchOutcome, withOutcome } from '../dispatch-outcome.js';
import { identityKey, idOfJob, jsonOf } from '../identity.js';
import type { CollapsePolicy } from '../policy.js';
import type { Dispatch, RawAdd } from './claims.js';

/** A dispatch that waits for its turn, and the caller that waits for it. */
export class PendingDispatch implements Dispatch {
  readonly id: string;
  readonly key: string;
  resolve!: (job: Job) => void;
  reject!: (error: unknown) => void;
  /** BullMQ serializes at the call, so a caller is free to change its object afterwards. */
  private readonly json: string;
  /** Keeps the caller's trace, although another caller's turn may send this job. */
  private readonly origin = new AsyncResource('nestjs-scheduling.dispatch');

  constructor(
    readonly policy: CollapsePolicy,
    readonly name: string,
    private readonly data: unknown,
    readonly options: Dispatch['options'],
    private readonly rawAdd: RawAdd,
  ) {
    this.json = jsonOf(data);
    this.id = idOfJob(policy, data, this.json);
    this.key = options.scheduling.key = identityKey(name, this.id);
  }

  add(): Promise<Job> {
    const data: unknown = JSON.parse(this.json);
    return this.origin.runInAsyncScope(this.rawAdd, undefined, this.name, data, this.options);
  }

  answer(job: Job): void {
    job.data = this.data;
    this.resolve(job);
  }

  /** Like BullMQ's answer to a dropped job, this has the stored job's id and the caller's data. */
  answerInPlaceOf(stored: Job, outcome: DispatchOutcome): void {
    const standIn = Object.setPrototypeOf({ ...stored }, Object.getPrototypeOf(stored)) as Job;
    this.answer(withOutcome(standIn, outcome));
  }
}
