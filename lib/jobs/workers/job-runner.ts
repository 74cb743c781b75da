import type { Job } from 'bullmq';
import { ignore } from '../../support/contain.js';
import { SECOND } from '../../support/duration.js';
import { hasCode, SchedulingError } from '../../support/errors.js';
import { messageOf } from '../../support/text.js';
import type { BullInternals } from '../bull-internals.js';
import { withCurrentLock } from '../current-lock.js';
import { debounceKey, idOrJobId } from '../identity.js';
import { takenOf } from '../lines/worker-lines.js';
import type { CollapsePolicy, DebouncePolicy } from '../policy.js';
import type { Policies } from '../policy-table.js';
import type { CollapseContext } from '../queues/collapser.js';
import { isRetryAfter, type RetryAfter } from '../retry-after.js';
import { isUnknownJob } from '../routing.js';
import type { JobServices } from '../services.js';
import { type Stamp, stampOf } from '../stamp.js';
import { LockKeepers } from './lock-keepers.js';
import { isPutBack, PutBack } from './put-back.js';
import { settleOrder } from './stand-down.js';
import { Turn } from './turn.js';

/** One call of a processor by its worker. */
export interface Attempt {
  readonly job: Job;
  readonly token: string | undefined;
  readonly signal: AbortSignal | undefined;
  /** The instance of the `@Processor` class, unless the worker is the app's own. */
  readonly processor: object | undefined;
  /** False if the handler has no parameter for one. Making a signal costs as much as a small job. */
  readonly takesSignal: boolean;
  handle(signal: AbortSignal | undefined): unknown;
}

/** Finds what a policy uses on the queue that a job came from, if this app has that queue. */
export type FindContext = (job: Job, policy: CollapsePolicy) => CollapseContext | undefined;

const RETRY_AFTER_OUTAGE_MS = 2 * SECOND;

/** The worker's side of the policies: what must happen before and after a job's handler. */
export class JobRunner {
  /** Policies that a producer did not know, and the names of queues that had an unknown job. */
  private readonly warnedAbout = new Set<CollapsePolicy | string>();
  private readonly keepers: LockKeepers;

  constructor(
    private readonly services: JobServices,
    private readonly bull: BullInternals,
    private readonly findContext: FindContext,
  ) {
    this.keepers = new LockKeepers(services.runtime);
  }

  run(attempt: Attempt, policies: Policies | undefined): Promise<unknown> {
    if (!policies) return this.runUnguarded(attempt);
    const { collapse, overlap, limits } = policies;
    const stamp = stampOf(attempt.job);
    if (collapse && stamp?.key === undefined) this.warnOfProducer(attempt.job, collapse);
    const mayWait = overlap !== undefined || limits.size > 0;
    const queueDoesAll = !mayWait && collapse?.mode === 'unique' && collapse.via === undefined;
    return queueDoesAll ? this.runUnguarded(attempt) : this.guard(attempt, policies, stamp);
  }

  private async runUnguarded(attempt: Attempt): Promise<unknown> {
    const { signal } = attempt;
    try {
      return await withCurrentLock(undefined, () => attempt.handle(signal));
    } catch (error) {
      if (isInterruption(signal?.reason, error)) return this.handOver(attempt, signal!.reason);
      if (isRetryAfter(error)) return this.putOff(attempt, error);
      throw error;
    }
  }

  private async guard(attempt: Attempt, policies: Policies, stamp?: Stamp): Promise<unknown> {
    const { job } = attempt;
    if (policies.lines.size > 0 && !takenOf(job)) return this.stopWorker(attempt);
    const turn = new Turn(this.services.runtime, this.keepers, job, attempt.processor);
    const { collapse } = policies;
    const signal = (): AbortSignal | undefined => turn.locks.signal ?? attempt.signal;
    try {
      await this.prepare(turn, attempt, policies, stamp);
      while (turn.isStale) await turn.renew().catch((error) => this.putBackAfter(error, attempt));
      const result = await turn.run(
        () => attempt.handle(attempt.takesSignal ? signal() : undefined),
        attempt.signal,
      );
      if (collapse?.via) this.retire(job, collapse);
      // The next job of the line must find the stores as this one leaves them.
      await turn.end({ status: 'succeeded' });
      return result;
    } catch (error) {
      const reason: unknown = turn.locks.hasStarted ? signal()?.reason : error;
      // A job that always outlasts `expiresAt` would come back for ever if that cost no attempt.
      if (isInterruption(reason, error) && !turn.isExpired) return this.handOver(attempt, reason);
      if (!isPutBack(error)) await turn.end({ status: 'failed', error });
      if (isRetryAfter(error)) return this.putOff(attempt, error);
      if (collapse?.via && isFinalFailure(job, error)) this.retire(job, collapse);
      throw error;
    } finally {
      void turn.end({ status: 'put-off' });
    }
  }

  /** The job was fetched past its lines, so neither it nor any other may run on this worker. */
  private async stopWorker({ job, token }: Attempt): Promise<never> {
    const error = new SchedulingError(
      'INVALID_OPTION',
      `A worker of the queue "${job.queueName}" was paused, because its job policies cannot reach ` +
        `it. Pass what JobPolicies.wrap() returns straight to new Worker(), and put code of your ` +
        `own inside the handler.`,
    );
    this.services.runtime.report(error, { name: job.name, source: 'job' });
    await this.bull.workerOf(job).pause(true);
    await job.moveToWait(token).catch(ignore);
    throw new PutBack();
  }

  private async putOff({ job, token }: Attempt, { delayMs, cause }: RetryAfter): Promise<never> {
    if (isUnknownJob(cause) && !this.warnedAbout.has(job.queueName)) {
      this.warnedAbout.add(job.queueName);
      this.services.runtime.log.warn(`${cause.message} The job waits for a replica that knows it.`);
    }
    // If this fails, the job stays active until BullMQ brings it back as stalled.
    await job.moveToDelayed(Date.now() + delayMs, token).catch(ignore);
    throw new PutBack();
  }

  /** Returns a job that this library stopped to the front of its queue, at no cost in attempts. */
  private async handOver({ job, token }: Attempt, reason: unknown): Promise<never> {
    this.services.runtime.log.warn(
      `Job ${job.id} of the queue "${job.queueName}" was stopped and goes back to the queue, ` +
        `with its attempts intact. ${messageOf(reason)}`,
    );
    // If this fails, the job stays active until BullMQ brings it back as stalled.
    await job.moveToWait(token).catch(ignore);
    throw new PutBack();
  }

  private async prepare(
    turn: Turn,
    attempt: Attempt,
    policies: Policies,
    stamp: Stamp | undefined,
  ): Promise<void> {
    const { job } = attempt;
    const { collapse } = policies;
    const taken = takenOf(job);
    if (taken) await turn.take(taken, policies);
    try {
      if (collapse?.mode === 'debounce') {
        await this.standDownIfStale(attempt, collapse, Number(taken!.grant.rank ?? 0));
      }
      if (collapse?.mode === 'unique-until-processing' && stamp?.key !== undefined) {
        const claims = this.findContext(job, collapse)?.claims;
        await (claims ? claims.release(stamp.key, job) : job.removeDeduplicationKey());
      }
    } catch (error) {
      await this.putBackAfter(error, attempt);
    }
  }

  /** The handler has not run, so trouble with the store or the queue must not fail the job. */
  private async putBackAfter(error: unknown, { job, token }: Attempt): Promise<never> {
    const isOutage = hasCode(error, 'STORE_UNAVAILABLE') || hasCode(error, 'SHUTTING_DOWN');
    if (!isOutage) {
      if (error instanceof PutBack || error instanceof SchedulingError) throw error;
      this.services.runtime.log.warn(
        `Job ${job.id} of the queue "${job.queueName}" could not start and will be tried ` +
          `again: ${messageOf(error)}`,
      );
    }
    // If this fails too, the job stays active until BullMQ brings it back as stalled.
    await job.moveToDelayed(Date.now() + RETRY_AFTER_OUTAGE_MS, token).catch(ignore);
    throw new PutBack();
  }

  private async standDownIfStale(
    { job, token }: Attempt,
    policy: DebouncePolicy,
    highestRank: number,
  ): Promise<void> {
    const burst = stampOf(job)?.burst;
    const context = this.findContext(job, policy);
    if (!burst || !context) return;
    const key = debounceKey(policy, job);
    const report = (jobId: string): void => context.report(job.name, idOrJobId(policy, job), jobId);
    await settleOrder({ job, token, key, burst, highestRank, report }, context);
  }

  private retire(job: Job, policy: CollapsePolicy): void {
    const key = stampOf(job)?.key;
    const retiring = key && this.findContext(job, policy)?.claims.retire?.(key, job);
    if (retiring) this.services.runtime.workload.track(retiring).catch(ignore);
  }

  private warnOfProducer(job: Job, policy: CollapsePolicy): void {
    if (this.warnedAbout.has(policy)) return;
    this.warnedAbout.add(policy);
    this.services.runtime.log.warn(
      `A "${job.name}" job of the queue "${job.queueName}" came from a producer that does not ` +
        `know ${policy.label}, so it runs without having been collapsed. Import ` +
        `SchedulingModule.forFeature([TheProcessor]) in the app that adds it.`,
    );
  }
}

/** Whether this library, and not the app, stopped a job that the handler has not put back itself. */
function isInterruption(reason: unknown, error: unknown): boolean {
  const isOurs = hasCode(reason, 'SHUTTING_DOWN') || hasCode(reason, 'LOCK_LOST');
  return isOurs && !isPutBack(error);
}

function isFinalFailure(job: Job, error: unknown): boolean {
  const isLastAttempt = job.attemptsMade + 1 >= (job.opts.attempts ?? 0);
  const isUnrecoverable = (error as Error | undefined)?.name === 'UnrecoverableError';
  return isUnrecoverable || (isLastAttempt && !isPutBack(error));
}
