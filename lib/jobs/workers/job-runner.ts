import type { Job } from 'bullmq';
import type { RankRequest } from '../../coordination/lock-record.js';
import type { Backend } from '../../coordination/runtime.js';
import { ignore } from '../../support/contain.js';
import { SECOND } from '../../support/duration.js';
import { hasCode, SchedulingError } from '../../support/errors.js';
import { messageOf } from '../../support/text.js';
import { queueKey } from '../collapse-counts.js';
import { withCurrentLock } from '../current-lock.js';
import { identityKey, idOfJob, overlapKeys } from '../identity.js';
import type { CollapsePolicy, DebouncePolicy, OverlapPolicy } from '../policy.js';
import type { Policies } from '../policy-table.js';
import type { CollapseContext } from '../queues/collapser.js';
import type { JobServices } from '../services.js';
import { type Stamp, stampOf } from '../stamp.js';
import { Parking } from './parking.js';
import { rankOf, settleOrder } from './stand-down.js';
import { type NeededLock, PutBack, Turn } from './turn.js';

/** One call of a processor by its worker. */
export interface Attempt {
  readonly job: Job;
  readonly token: string | undefined;
  readonly signal: AbortSignal | undefined;
  handle(signal: AbortSignal | undefined): unknown;
}

/** Finds what a policy uses on the queue that a job came from, if this app has that queue. */
export type FindContext = (job: Job, policy: CollapsePolicy) => CollapseContext | undefined;

const RETRY_AFTER_OUTAGE_MS = 2 * SECOND;
/** The errors with which a handler tells BullMQ that it has put its job back. */
const PUT_BACK = ['DelayedError', 'WaitingError', 'WaitingChildrenError', 'RateLimitError'];

/** The worker's side of the policies: what must happen before and after a job's handler. */
export class JobRunner {
  private readonly parkings = new Map<Backend, Parking>();
  private readonly warnedAbout = new Set<CollapsePolicy>();

  constructor(
    private readonly services: JobServices,
    private readonly findContext: FindContext,
  ) {}

  async run(attempt: Attempt, policies: Policies | undefined): Promise<unknown> {
    if (!policies) return this.runUnguarded(attempt);
    const { collapse, overlap } = policies;
    const stamp = stampOf(attempt.job);
    if (collapse && stamp?.key === undefined) this.warnOfProducer(attempt.job, collapse);
    const queueDoesAll = !overlap && collapse?.mode === 'unique' && collapse.via === undefined;
    return queueDoesAll ? this.runUnguarded(attempt) : this.guard(attempt, policies, stamp);
  }

  private async runUnguarded(attempt: Attempt): Promise<unknown> {
    const { signal } = attempt;
    try {
      return await withCurrentLock(undefined, () => attempt.handle(signal));
    } catch (error) {
      if (isInterruption(signal?.reason, error)) return this.handOver(attempt, signal!.reason);
      throw error;
    }
  }

  private async guard(attempt: Attempt, policies: Policies, stamp?: Stamp): Promise<unknown> {
    const { job, token } = attempt;
    const turn = new Turn(this.services.runtime, job, token);
    const { collapse } = policies;
    const signal = (): AbortSignal | undefined => turn.locks.signal ?? attempt.signal;
    try {
      await this.prepare(turn, attempt, policies, stamp);
      const result = await turn.locks.run(() => attempt.handle(signal()), attempt.signal);
      if (collapse?.via) this.retire(job, collapse);
      return result;
    } catch (error) {
      const reason: unknown = turn.locks.hasStarted ? signal()?.reason : error;
      // A job that always outlasts `expiresAt` would come back for ever if that cost no attempt.
      if (isInterruption(reason, error) && !turn.isExpired) return this.handOver(attempt, reason);
      if (collapse?.via && isFinalFailure(job, error)) this.retire(job, collapse);
      throw error;
    } finally {
      void turn.end();
    }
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
    { collapse, overlap }: Policies,
    stamp: Stamp | undefined,
  ): Promise<void> {
    const { job } = attempt;
    const keys = overlap ? overlapKeys(overlap, job, stamp) : [];
    try {
      for (const key of keys) await turn.take(this.lockFor(job, overlap!, key));
      if (collapse?.mode === 'debounce') await this.awaitNewest(turn, attempt, collapse, stamp);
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

  private async awaitNewest(
    turn: Turn,
    { job, token }: Attempt,
    policy: DebouncePolicy,
    stamp: Stamp | undefined,
  ): Promise<void> {
    const key = stamp?.key ?? identityKey(job.name, idOrJobId(policy, job));
    const burst = stamp?.burst;
    const { highestRank } = await turn.take(this.lockFor(job, policy, key, burst && rankOf(burst)));
    const context = this.findContext(job, policy);
    if (!burst || !context) return;
    const report = (jobId: string): void => context.report(job.name, idOrJobId(policy, job), jobId);
    await settleOrder({ job, token, key, burst, highestRank, report }, context);
  }

  private lockFor(
    job: Job,
    policy: OverlapPolicy | DebouncePolicy,
    key: string,
    rank?: RankRequest,
  ): NeededLock {
    const { runtime } = this.services;
    const backend = runtime.backend(policy.via);
    if (!this.parkings.has(backend)) this.parkings.set(backend, new Parking(runtime, backend));
    const name = `${job.queueQualifiedName}/${key}`;
    const isDebounce = policy.mode === 'debounce';
    return {
      backend,
      parking: this.parkings.get(backend)!,
      key: queueKey(isDebounce ? 'debounce' : 'overlap', name),
      terms: runtime.leaseTerms(name, { capMs: isDebounce ? Infinity : policy.expiresAtMs, rank }),
    };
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

/** A job still runs when its data no longer yields an id. */
function idOrJobId(policy: CollapsePolicy, job: Job): string {
  try {
    return idOfJob(policy, job.data);
  } catch {
    return job.id!;
  }
}

/** Whether this library, and not the app, stopped a job that the handler has not put back itself. */
function isInterruption(reason: unknown, error: unknown): boolean {
  const isOurs = hasCode(reason, 'SHUTTING_DOWN') || hasCode(reason, 'LOCK_LOST');
  return isOurs && !PUT_BACK.includes(nameOf(error));
}

function isFinalFailure(job: Job, error: unknown): boolean {
  const name = nameOf(error);
  const isLastAttempt = job.attemptsMade + 1 >= (job.opts.attempts ?? 0);
  return name === 'UnrecoverableError' || (isLastAttempt && !PUT_BACK.includes(name));
}

function nameOf(error: unknown): string {
  return (error as Error | undefined)?.name ?? '';
}
