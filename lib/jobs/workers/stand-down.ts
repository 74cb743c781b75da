import type { Job } from 'bullmq';
import { SECOND } from '../../support/duration.js';
import type { CollapseContext } from '../queues/collapser.js';
import { findUnfinished, inSameBurst } from '../queues/earlier-jobs.js';
import type { BurstState } from '../stamp.js';
import { PutBack } from './put-back.js';

/** A debounced job that holds its identity's place. */
export interface DebouncedRun {
  readonly job: Job;
  readonly token: string | undefined;
  readonly key: string;
  readonly burst: BurstState;
  readonly highestRank: number;
  /** Tells of a job of this identity that will never run. */
  report(jobId: string): void;
}

/** Clears away the payloads older than this one, or takes this one out if it is the stale one. */
export async function settleOrder(run: DebouncedRun, context: CollapseContext): Promise<void> {
  if (await isSuperseded(run, context)) return standDown(run, context);
  if (!run.burst.ahead) return;
  for (const { jobId, phase } of await findUnfinished(context.queue, run.burst.ahead)) {
    if (phase !== 'running' && (await context.remove(jobId))) run.report(jobId);
  }
}

// The holder of the identity is its last payload, and runs whatever the ranks say. So a producer
// whose clock is wrong cannot make us lose it.
async function isSuperseded(run: DebouncedRun, { claims }: CollapseContext): Promise<boolean> {
  const isOutranked = run.burst.rank < run.highestRank;
  if (!isOutranked && claims.isAtomic) return false;
  const holder = await claims.holderOf(run.key);
  if (holder === run.job.id) return false;
  return isOutranked || (holder !== undefined && inSameBurst(holder, run.job.id!));
}

// Returning would record a success. An active job cannot be removed, so it is put back first.
async function standDown(run: DebouncedRun, { remove }: CollapseContext): Promise<never> {
  const jobId = run.job.id!;
  await run.job.moveToDelayed(Date.now() + 5 * SECOND, run.token);
  // If this fails, the job comes back and stands down again.
  if (await remove(jobId).catch(() => false)) run.report(jobId);
  throw new PutBack();
}
