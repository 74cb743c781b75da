import type { Job, Queue } from 'bullmq';
import type { OwnerIds } from '../../coordination/owner-ids.js';
import type { ReportCollapse } from '../collapse-reporter.js';
import type { DispatchOutcome } from '../../support/dispatch-outcome.js';
import type { Claims, Dispatch } from './claims.js';

/** What one unique or debounce policy has to work with on one queue. */
export interface CollapseContext {
  readonly queue: Queue;
  readonly claims: Claims;
  readonly jobIds: OwnerIds;
  readonly report: ReportCollapse;
  /** Resolves to whether this very call removed the job. */
  readonly remove: (jobId: string) => Promise<boolean>;
  /** The job that BullMQ replaced as it stored this one. */
  readonly replacedBy: (job: Job) => string | undefined;
  /** The time of the store of the policy, on which all producers agree. */
  readonly storeNow: () => number;
}

/** The producer's side of a unique or debounce policy. */
export interface Collapser {
  /** Which of several simultaneous dispatches goes to the queue, and what the others are told. */
  readonly keeps: 'first' | 'last';
  readonly othersAre: DispatchOutcome;
  /** Resolves to the stored job or, marked as a duplicate, to the job that was in the way. */
  store(dispatch: Dispatch): Promise<Job>;
}
