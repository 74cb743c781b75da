import type { Job } from 'bullmq';
import type { Lock } from '../../coordination/held-lock.js';
import { type Grant, Lease, type LeaseTerms } from '../../coordination/lease.js';
import { realClock } from '../../support/clock.js';
import type { Taken } from '../lines/worker-lines.js';

/** A job's places as a lock. Its lease is BullMQ's lock on the job, which runs on real time. */
export class JobLock extends Lease implements Lock {
  constructor(
    private readonly job: Job,
    { grant, askedAt }: Taken,
    terms: LeaseTerms,
    private readonly leave: () => void,
  ) {
    super(realClock, terms, Number(grant.fence), { askedAt, answeredAt: 0, until: terms.leaseMs });
  }

  // An arrow, so that it survives destructuring.
  readonly release = async (): Promise<void> => {
    this.end();
    this.leave();
  };

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  /** For a handler that has ended. The places go with the job's next move. */
  finish(): void {
    this.checkDeadlines();
    this.end();
  }

  protected free(): void {
    this.leave();
  }

  protected async renew(): Promise<Grant | undefined> {
    const { leaseMs } = this.terms;
    const askedAt = realClock.monotonic();
    const isHeld = (await this.job.extendLock(this.job.token!, leaseMs)) > 0;
    return isHeld ? { askedAt, answeredAt: 0, until: leaseMs } : undefined;
  }
}
