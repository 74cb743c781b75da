import type { Job } from 'bullmq';
import { SECOND } from '../../support/duration.js';
import { withOutcome } from '../dispatch-outcome.js';
import type { UniquePolicy } from '../policy.js';
import { Recent } from '../recent.js';
import { stampOf } from '../stamp.js';
import type { Dispatch } from './claims.js';
import type { CollapseContext, Collapser } from './collapser.js';

/** Where the queue ends a claim with its job, a second look only guards against lost data. */
const TRUST_MS = SECOND;

/** Stores a job unless a live job holds its identity. */
export class UniqueDispatcher implements Collapser {
  readonly keeps = 'first';
  readonly othersAre = 'duplicate';
  private readonly trusted = new Recent<{ readonly jobId: string; readonly until: number }>();

  constructor(
    private readonly policy: UniquePolicy,
    private readonly context: CollapseContext,
  ) {}

  async store(dispatch: Dispatch): Promise<Job> {
    const { claims, jobIds, report } = this.context;
    const { options } = dispatch;
    const callersJobId = options.jobId;
    if (callersJobId) options.scheduling.nonce = jobIds.next();
    else options.jobId = jobIds.next();
    if (this.policy.uniqueForMs < Infinity) {
      options.scheduling.until = Date.now() + this.policy.uniqueForMs;
    }

    let job = await claims.add(dispatch);
    while (job.id !== options.jobId && !this.isTrusted(dispatch, job)) {
      if (await this.isLive(dispatch, job.id!)) break;
      job = await claims.add(dispatch, job);
    }
    const isStored = job.id === options.jobId && (!callersJobId || (await this.isOurs(dispatch)));
    if (isStored) return job;
    report(dispatch.name, dispatch.id, callersJobId);
    return withOutcome(job, 'duplicate');
  }

  private isTrusted({ key }: Dispatch, holder: Job): boolean {
    const trusted = this.trusted.get(key);
    return trusted !== undefined && trusted.jobId === holder.id && trusted.until > Date.now();
  }

  private async isLive({ key }: Dispatch, jobId: string): Promise<boolean> {
    const holder = await this.context.queue.getJob(jobId);
    if (!holder || holder.finishedOn) return false;
    const now = Date.now();
    const until = stampOf(holder)?.until ?? Infinity;
    if (this.context.claims.isAtomic) {
      this.trusted.set(key, { jobId, until: Math.min(until, now + TRUST_MS) });
    }
    return until > now;
  }

  // BullMQ answers alike whether it stored the job or already had one with the caller's `jobId`.
  private async isOurs({ options }: Dispatch): Promise<boolean> {
    const stored = await this.context.queue.getJob(options.jobId!);
    return !stored || stampOf(stored)?.nonce === options.scheduling.nonce;
  }
}
