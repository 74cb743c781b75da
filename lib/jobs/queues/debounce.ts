import type { Job } from 'bullmq';
import { ignore } from '../../support/contain.js';
import { timeBurst } from '../burst-timing.js';
import type { DebouncePolicy } from '../policy.js';
import { Recent } from '../recent.js';
import { type BurstState, stampOf } from '../stamp.js';
import { type Dispatch, isOnRedis } from './claims.js';
import type { CollapseContext, Collapser } from './collapser.js';
import {
  type EarlierJob,
  findUnfinished,
  inSameBurst,
  LONG_DUE,
  nextInBurst,
  type Payload,
} from './earlier-jobs.js';

/** How a new job relates to the jobs that its identity already has. */
interface Place {
  /** The job whose burst it continues. Without one it begins a burst. */
  readonly continues?: Payload | undefined;
  readonly outranks: number;
  readonly ahead?: readonly string[] | undefined;
}

const ALONE: Place = { outranks: 0 };
/** As fine as it can be: Redis keeps 14 digits of a number in a job's options. */
const RANKS_PER_MS = 10;
/** Postgres can remove a job that a worker is taking. Such a job is left to stand down there. */
const ABOUT_TO_START_MS = 15;

/**
 * Stores the newest payload of an identity, and takes the payloads that it supersedes out of the
 * queue. The new job is always stored before an old one goes, so a crash loses nothing.
 */
export class DebounceDispatcher implements Collapser {
  readonly keeps = 'last';
  readonly othersAre = 'superseded';
  private readonly lastStored = new Recent<Payload>();

  constructor(
    private readonly policy: DebouncePolicy,
    private readonly context: CollapseContext,
  ) {}

  async store(dispatch: Dispatch): Promise<Job> {
    const { claims } = this.context;
    const { options, key } = dispatch;
    const last = this.lastStored.get(key);
    let job: Job;
    if (!last || !this.isReplaceable(last)) job = await claims.add(this.prepare(dispatch, ALONE));
    else job = await this.replace(dispatch, last);

    const met: string[] = [];
    while (job.id !== options.jobId) job = await this.overtake(dispatch, job, met);
    const burst = options.scheduling.burst!;
    if (claims.isAtomic) this.lastStored.set(key, { jobId: job.id!, burst });
    return job;
  }

  private isReplaceable({ burst }: Payload): boolean {
    return this.context.claims.isAtomic && burst.dueAt > Date.now();
  }

  /** Replaces the job of a burst that should still be open, in one round trip. */
  private async replace(dispatch: Dispatch, expected: Payload): Promise<Job> {
    const job = await this.swap(dispatch, expected, expected);
    const replaced = this.context.replacedBy(job);
    if (job.id !== dispatch.options.jobId) return job;
    if (replaced !== undefined) this.report(dispatch, replaced);

    // If someone removed or promoted the expected job, its burst is over and so is its deadline.
    const wasOpen = replaced !== undefined && inSameBurst(replaced, expected.jobId);
    if (wasOpen || expected.burst.deadline === undefined) return job;
    const anew = await this.swap(dispatch, expected);
    this.context.replacedBy(anew);
    return anew;
  }

  /** BullMQ's own replace, which drops the new job unless the holder is delayed. */
  private swap(dispatch: Dispatch, { burst }: Payload, continues?: Payload): Promise<Job> {
    this.prepare(dispatch, { continues, outranks: burst.rank, ahead: burst.ahead });
    dispatch.options.deduplication = { id: dispatch.key, replace: true };
    return dispatch.add();
  }

  /**
   * Tries to take the identity from its holder, whatever state that is in. `met` gathers the jobs
   * that this dispatch has found, since a producer that gets in between knows nothing of them.
   */
  private async overtake(dispatch: Dispatch, holder: Job, met: string[]): Promise<Job> {
    const { claims, queue } = this.context;
    const stored = await queue.getJob(holder.id!);
    const payload = { jobId: holder.id!, burst: (stored && stampOf(stored)?.burst) ?? LONG_DUE };
    if (met.length === 0 && this.isReplaceable(payload)) {
      const job = await this.replace(dispatch, payload);
      if (job.id !== holder.id) return job;
    }

    met.push(...(payload.burst.ahead ?? []), payload.jobId);
    const earlier = await findUnfinished(queue, [...new Set(met)]);
    const superseded = supersededAmong(earlier, Date.now());
    const place = {
      continues: burstToContinue(superseded),
      outranks: Math.max(...[payload, ...earlier].map(({ burst }) => burst.rank)),
      ahead: earlier.length > 0 ? earlier.map(({ jobId }) => jobId) : undefined,
    };
    const job = await claims.add(this.prepare(dispatch, place), holder);
    if (job.id !== dispatch.options.jobId) return job;
    // The payload is stored. A job that cannot be removed now is dealt with in the worker.
    await Promise.all(superseded.map((old) => this.remove(dispatch, old).catch(ignore)));
    return job;
  }

  private async remove(dispatch: Dispatch, { jobId, burst }: EarlierJob): Promise<void> {
    const { queue } = this.context;
    const isAboutToStart = Math.abs(burst.dueAt - Date.now()) < ABOUT_TO_START_MS;
    if (isAboutToStart && !isOnRedis(queue)) return;
    if (await this.context.remove(jobId)) this.report(dispatch, jobId);
  }

  private report({ name, id }: Dispatch, jobId: string): void {
    this.context.report(name, id, jobId);
  }

  // BullMQ times delays on the producer's clock, so this does too.
  private prepare(dispatch: Dispatch, { continues, outranks, ahead }: Place): Dispatch {
    const { jobIds, queue, storeNow } = this.context;
    const { options } = dispatch;
    const now = Date.now();
    const delayMs = dispatch.delayMs ?? queue.jobsOpts.delay;
    const { dueAt, deadline } = timeBurst(this.policy, now, continues?.burst, delayMs);
    // A producer can find the identity free while older payloads remain. Only the time orders those.
    const rank = Math.max(Math.floor(storeNow() * RANKS_PER_MS), outranks + 1);
    const burst: BurstState = { rank, dueAt };
    if (deadline !== undefined) burst.deadline = deadline;
    if (ahead) burst.ahead = ahead;
    options.scheduling.burst = burst;
    options.jobId = continues ? nextInBurst(continues.jobId, jobIds.next()) : jobIds.next();
    options.timestamp = now;
    options.delay = dueAt - now;
    return dispatch;
  }
}

/**
 * All but the running jobs and the first that is due. That one keeps its place in line, so a hot
 * identity cannot starve, and a backlog holds two jobs for it.
 */
function supersededAmong(earlier: readonly EarlierJob[], now: number): EarlierJob[] {
  const front = earlier.find(({ phase, burst }) => phase === 'pending' && burst.dueAt <= now);
  return earlier.filter((job) => job !== front && job.phase !== 'running');
}

/** The latest job of the burst whose deadline comes first. Producers that race can begin several. */
function burstToContinue(superseded: readonly EarlierJob[]): EarlierJob | undefined {
  const pending = superseded.filter(({ phase }) => phase === 'pending');
  const deadlineOf = ({ burst }: EarlierJob): number => burst.deadline ?? Infinity;
  const first = Math.min(...pending.map(deadlineOf));
  return pending.findLast((job) => deadlineOf(job) === first);
}
