import type { Job } from 'bullmq';
import { ignore } from '../../support/contain.js';
import { timeBurst } from '../burst-timing.js';
import type { DebouncePolicy } from '../policy.js';
import { Recent } from '../recent.js';
import { stampOf } from '../stamp.js';
import type { Dispatch } from './claims.js';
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
  readonly lowestRank: number;
  readonly ahead?: readonly string[] | undefined;
}

const ALONE: Place = { lowestRank: 0 };
/** Postgres can remove a job that a worker is taking. Such a job is left to stand down there. */
const ABOUT_TO_START_MS = 50;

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
    const { claims, queue } = this.context;
    const { options, key } = dispatch;
    const delayMs = options.delay ?? queue.jobsOpts.delay;
    const prepare = (place: Place): Dispatch => this.prepare(dispatch, place, delayMs);

    const last = this.lastStored.get(key);
    let job = await (last && this.isReplaceable(last)
      ? this.replace(dispatch, last, prepare)
      : claims.add(prepare(ALONE)));
    if (job.id !== options.jobId) job = await this.overtake(dispatch, job, prepare);
    if (claims.isAtomic) {
      this.lastStored.set(key, { jobId: job.id!, burst: options.scheduling.burst! });
    }
    return job;
  }

  private isReplaceable({ burst }: Payload): boolean {
    return this.context.claims.isAtomic && burst.dueAt > Date.now();
  }

  /** Swaps the job for that of a burst that is still open, in one round trip. */
  private async replace(
    dispatch: Dispatch,
    expected: Payload,
    prepare: (place: Place) => Dispatch,
  ): Promise<Job> {
    const { claims, report } = this.context;
    const { options } = dispatch;
    const { rank: lowestRank, ahead } = expected.burst;
    const swap = (continues?: Payload): Promise<Job> => {
      prepare({ continues, lowestRank, ahead });
      options.deduplication = { id: dispatch.key, replace: true };
      return dispatch.add();
    };
    // BullMQ does not say which job it replaced, so the question travels just ahead of the job.
    const [replaced, job] = await Promise.all([claims.holderOf(dispatch.key), swap(expected)]);
    if (job.id !== options.jobId) return job;
    if (replaced !== undefined) report(dispatch.name, dispatch.id, replaced);

    // If someone removed or promoted the expected job, its burst is over and so is its deadline.
    const wasOpen = replaced !== undefined && inSameBurst(replaced, expected.jobId);
    return wasOpen || expected.burst.deadline === undefined ? job : swap();
  }

  /** Takes the identity from the job that holds it, and from any other that gets in between. */
  private async overtake(
    dispatch: Dispatch,
    firstHolder: Job,
    prepare: (place: Place) => Dispatch,
  ): Promise<Job> {
    const { claims, queue } = this.context;
    let known: string[] = [];
    for (let job = firstHolder; ;) {
      const stored = await queue.getJob(job.id!);
      const holder = { jobId: job.id!, burst: (stored && stampOf(stored)?.burst) ?? LONG_DUE };
      const canSwap = known.length === 0 && this.isReplaceable(holder);
      if (canSwap) job = await this.replace(dispatch, holder, prepare);
      if (job.id === dispatch.options.jobId) return job;
      if (job.id !== holder.jobId) continue;

      const ids = new Set([...known, ...(holder.burst.ahead ?? []), holder.jobId]);
      const earlier = await findUnfinished(queue, [...ids]);
      const superseded = supersededAmong(earlier, Date.now());
      known = earlier.map(({ jobId }) => jobId);
      const place = {
        continues: superseded.find(({ phase }) => phase === 'pending'),
        lowestRank: Math.max(holder.burst.rank, ...earlier.map(({ burst }) => burst.rank)) + 1,
        ahead: known,
      };
      job = await claims.add(prepare(place), job);
      if (job.id !== dispatch.options.jobId) continue;
      // The payload is stored. A job that cannot be removed now stands down in the worker.
      await Promise.all(superseded.map((old) => this.remove(dispatch, old).catch(ignore)));
      return job;
    }
  }

  private async remove(dispatch: Dispatch, { jobId, burst }: EarlierJob): Promise<void> {
    const { claims, queue, report } = this.context;
    const isAboutToStart = Math.abs(burst.dueAt - Date.now()) < ABOUT_TO_START_MS;
    if (isAboutToStart && !claims.isAtomic) return;
    if ((await queue.remove(jobId)) === 1) report(dispatch.name, dispatch.id, jobId);
  }

  // BullMQ times delays on the producer's clock, so this does too.
  private prepare(dispatch: Dispatch, place: Place, delayMs: number | undefined): Dispatch {
    const { options } = dispatch;
    const { continues, lowestRank, ahead } = place;
    const now = Date.now();
    const timing = timeBurst(this.policy, now, continues?.burst, delayMs);
    const burst = { rank: Math.max(now, lowestRank), ...timing };
    const jobId = this.context.jobIds.next();
    options.jobId = continues ? nextInBurst(continues.jobId, jobId) : jobId;
    options.timestamp = now;
    options.delay = timing.dueAt - now;
    options.scheduling.burst = ahead?.length ? { ...burst, ahead } : burst;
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
