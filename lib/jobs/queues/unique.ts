import type { Job } from 'bullmq';
import { SECOND } from '../../support/duration.js';
import { withOutcome } from '../../support/dispatch-outcome.js';
import type { UniquePolicy } from '../policy.js';
import { Recent } from '../recent.js';
import { stampOf } from '../stamp.js';
import type { Dispatch, JobRef } from './claims.js';
import type { CollapseContext, Collapser } from './collapser.js';

/** A holder that was seen alive. */
interface Sighting extends JobRef {
  readonly trustedUntil: number;
}

/** Where the queue ends a claim with its job, a second look only guards against lost data. */
const TRUST_MS = SECOND;

/** Stores a job unless a live job holds its identity. */
export class UniqueDispatcher implements Collapser {
  readonly keeps = 'first';
  readonly othersAre = 'duplicate';
  private readonly sightings = new Recent<Sighting>();

  constructor(
    private readonly policy: UniquePolicy,
    private readonly context: CollapseContext,
  ) {}

  async store(dispatch: Dispatch): Promise<Job> {
    const { claims, queue } = this.context;
    const { options, key } = dispatch;
    const callersJobId = options.jobId;

    // Asking who holds a busy identity costs a fraction of offering a job that will be dropped.
    const seen = this.sightings.get(key);
    if (seen) {
      const isTrusted = seen.trustedUntil > Date.now();
      if (isTrusted && (await claims.holderOf(key)) === seen.id) {
        return this.drop(dispatch, dispatch.standIn(seen, queue), callersJobId);
      }
      this.sightings.delete(key);
    }

    this.prepare(dispatch);
    let job = await claims.add(dispatch);
    while (job.id !== options.jobId && !(await this.isLive(key, job))) {
      job = await claims.add(dispatch, job);
    }
    const isStored = job.id === options.jobId && (!callersJobId || (await this.isOurs(dispatch)));
    return isStored ? job : this.drop(dispatch, job, callersJobId);
  }

  // BullMQ answers a dropped job with the holder's id, so every job needs an id to compare with.
  private prepare({ options }: Dispatch): void {
    const { uniqueForMs } = this.policy;
    if (options.jobId) options.scheduling.nonce = this.context.jobIds.next();
    else options.jobId = this.context.jobIds.next();
    if (uniqueForMs < Infinity) options.scheduling.until = Date.now() + uniqueForMs;
  }

  private drop({ name, id }: Dispatch, holder: Job, callersJobId: string | undefined): Job {
    this.context.report(name, id, callersJobId);
    return withOutcome(holder, 'duplicate');
  }

  private async isLive(key: string, { id, constructor }: JobRef): Promise<boolean> {
    const holder = await this.context.queue.getJob(id!);
    if (!holder || holder.finishedOn) return false;
    const now = Date.now();
    const until = stampOf(holder)?.until ?? Infinity;
    if (until > now && this.context.claims.isAtomic) {
      this.sightings.set(key, { id, constructor, trustedUntil: Math.min(until, now + TRUST_MS) });
    }
    return until > now;
  }

  // BullMQ answers alike whether it stored the job or already had one with the caller's `jobId`.
  private async isOurs({ options }: Dispatch): Promise<boolean> {
    const stored = await this.context.queue.getJob(options.jobId!);
    return !stored || stampOf(stored)?.nonce === options.scheduling.nonce;
  }
}
