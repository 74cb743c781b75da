import type { Job, Queue, Worker } from 'bullmq';
import type { Runtime } from '../../coordination/runtime.js';
import { realClock, sleep, type Timer } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import { SECOND } from '../../support/duration.js';
import { messageOf } from '../../support/text.js';
import type { JobFacts } from '../identity.js';
import type { PolicyTable } from '../policy-table.js';
import { commandsOf, type Fetched, fetchFor, insideOf, shareCommands } from './bull-layout.js';
import { labelOrNone, namesIn, readLineName } from './labels.js';
import type { Fetcher, Grant, LineStore, News, Reply, Review } from './line-store.js';
import { openLines } from './open-lines.js';
import { adoptOldJobs } from './upgrade.js';

/** A job's places, as its worker got them. */
export interface Taken {
  readonly grant: Grant;
  readonly store: LineStore;
  readonly worker: Worker;
  readonly table: PolicyTable;
  /** Real monotonic time, no later than the start of BullMQ's lock on the job. */
  readonly askedAt: number;
}

/** What a worker can be made before: the app's runtime, and its `Queue` of the same jobs. */
export type Surroundings = Promise<{ runtime: Runtime; queue: Queue | undefined }>;

const SWEEP_GAP_MS = { withinPass: 50, betweenPasses: SECOND };

const takenJobs = new WeakMap<Job, Taken>();

/** It is `undefined` for a job that was fetched past the lines. */
export function takenOf(job: Job): Taken | undefined {
  return takenJobs.get(job);
}

/** Has one worker fetch through the lines of its queue, and tells them how its jobs end. */
export class WorkerLines implements Fetcher {
  private readonly store: LineStore;
  private readonly granted = new Map<string, Taken>();
  /** By the job's key, what to do if the store can finish it and review it in one step. */
  private readonly finishes = new Map<unknown, () => Review>();
  private readonly closing: Promise<unknown>;
  private runtime: Runtime | undefined;
  /** Set while fetches must wait for jobs of an earlier release to be put in line. */
  private preparing: Promise<unknown> | undefined;
  private sweeping: Promise<void> | undefined;
  private isPrepared = false;
  private hasMore = false;
  private opening: { readonly at: number; readonly timer: Timer } | undefined;

  constructor(
    private readonly worker: Worker,
    private readonly table: PolicyTable,
    private readonly surroundings: Surroundings,
  ) {
    this.store = openLines(worker);
    this.takeOverJobs();
    this.takeOverFetches();
    this.store.serve(this);
    this.closing = new Promise((resolve) => worker.once('closing', resolve));
    void this.closing.then(() => this.opening?.timer.cancel());
  }

  terms(): ReturnType<Fetcher['terms']> {
    const { signature, namesWithLines: names } = this.table;
    return { clock: Math.floor(this.runtime!.backend().session.now()), signature, names };
  }

  hear(reply: Reply, askedAt: number): void {
    const { grants = [], unknown, paused = [], opensAt } = reply;
    // The reply to other steps can come before BullMQ has looked at that to its fetch.
    if (reply.fetches?.length) this.hasMore = reply.hasMore ?? false;
    const { store, worker, table } = this;
    for (const grant of grants) {
      this.granted.set(grant.id, { grant, store, worker, table, askedAt });
    }
    for (const { name, jobId } of paused) this.announcePause(name, jobId);
    if (unknown) this.label(unknown);
    if (opensAt !== undefined && opensAt < (this.opening?.at ?? Infinity)) this.openAt(opensAt);
  }

  finishing(args: readonly unknown[]): Review | undefined {
    return this.finishes.get(args.find((arg) => this.finishes.has(arg)))?.();
  }

  private takeOverFetches(): void {
    const commands = commandsOf(this.worker);
    const fetch = commands.moveToActive.bind(commands);
    commands.moveToActive = (...args) =>
      this.isPrepared
        ? fetch(...args)
        : this.prepare().then(() => (this.isPrepared ? fetch(...args) : []));
  }

  private takeOverJobs(): void {
    const inside = insideOf(this.worker);
    const [process, jobFrom] = [
      inside.processJob.bind(inside),
      inside.nextJobFromJobData.bind(inside),
    ];
    inside.nextJobFromJobData = async (data, id, token) => {
      // The worker sees to its other jobs, and then asks again without waiting for a new one.
      if (!data && this.hasMore) return void (inside.drained = false);
      const taken = this.granted.get(id!);
      this.granted.delete(id!);
      const job = await jobFrom(data, id, token);
      if (job && taken) takenJobs.set(job, taken);
      return job;
    };
    inside.processJob = async (job, token, wantsNext = () => true) => {
      const next = await this.process(job, token, wantsNext, (onEnd) => process(job, token, onEnd));
      if (!next) return undefined;
      inside.updateDelays(next[2], next[3]);
      return inside.nextJobFromJobData(next[0], next[1], token);
    };
  }

  /** BullMQ's own finish would fetch the next job past the lines, so it is told to fetch none. */
  private async process(
    job: Job,
    token: string,
    wantsNext: () => boolean,
    run: (onEnd: () => boolean) => Promise<unknown>,
  ): Promise<Fetched | undefined> {
    const { worker, store } = this;
    const key = worker.toKey(job.id!);
    const review = reviewOf(job);
    let next: Promise<Fetched | undefined> | undefined;
    shareCommands(job, worker);
    if (this.table.toRun(job.name)?.overlap?.pausesOnFailure) this.pauseOnFailure(job, review);
    await run(() => {
      this.finishes.set(key, () => ((next ??= this.fetchNext(token, wantsNext)), review));
      return false;
    });
    this.finishes.delete(key);
    if (next && job.finishedOn) return next;
    // A worker that is closing waits for the review, and so for every step before it.
    const reviewed = store.run('review', review).catch(ignore);
    return (await Promise.all([next ?? this.fetchNext(token, wantsNext), reviewed]))[0];
  }

  private async fetchNext(token: string, isWanted: () => boolean): Promise<Fetched | undefined> {
    const { worker } = this;
    try {
      while (isWanted() && !worker.closing && !worker.isPaused()) {
        const fetched = await fetchFor(worker, token);
        if (fetched[0] || !this.hasMore) return fetched;
      }
    } catch (error) {
      if (!worker.closing) worker.emit('error', error as Error);
    }
    return undefined;
  }

  /** A job can be removed as it fails, so its line is told beforehand. */
  private pauseOnFailure(job: Job, { id, label }: Review): void {
    const fail = job.moveToFailed.bind(job);
    const [name] = namesIn(label);
    job.moveToFailed = async (error, token, fetchNext) => {
      if (name !== undefined) await this.store.run('fail', { id, token, name });
      return fail(error, token, fetchNext);
    };
  }

  private announcePause(name: string, jobId: string): void {
    const { policyKey, id } = readLineName(name);
    const { log, events } = this.runtime!;
    const queue = this.worker.name;
    const policy =
      this.table.linePolicies.find(({ lineKey }) => lineKey === policyKey)?.label ?? policyKey;
    log.warn(
      `Job ${jobId} of the queue "${queue}" failed for good, so the line of "${id}" is paused.`,
    );
    events.emit('LinePaused', () => ({ queue, policy, id, jobId }));
  }

  private label(unknown: NonNullable<News['unknown']>): void {
    const jobs = unknown.map((job) => ({
      ...job,
      data: parse(job.data),
      opts: parse(job.opts) ?? {},
    }));
    const send = (): void => {
      for (const job of jobs) {
        const label = labelOrNone(this.table, job as JobFacts);
        this.store.send('label', { id: job.id, timestamp: job.timestamp, label });
      }
    };
    if (!jobs.some((job) => (job as JobFacts).opts.scheduling?.batch)) return send();
    // A producer of release 0.2 has parked the rest of this job's batch.
    this.isPrepared = false;
    this.prepare().then(send, ignore);
  }

  private prepare(): Promise<unknown> {
    return Promise.race([(this.preparing ??= this.adopt()), this.closing]);
  }

  private async adopt(): Promise<void> {
    const { runtime, queue } = await this.surroundings;
    this.runtime = runtime;
    try {
      if (queue) await adoptOldJobs(queue, this.table, this.store);
      this.isPrepared = true;
      this.sweeping ??= this.keepSweeping();
    } catch (error) {
      // BullMQ fetches again at once after an error.
      await sleep(realClock, SECOND);
      throw new Error(`The lines of "${this.worker.name}" are not ready: ${messageOf(error)}`, {
        cause: error,
      });
    } finally {
      this.preparing = undefined;
    }
  }

  /** Any exchange opens the lines that are due, so an empty one will do. */
  private openAt(at: number): void {
    const { clock } = this.runtime!;
    const open = (): void => {
      this.opening = undefined;
      if (!this.worker.closing) this.store.send('list', { offset: 0, limit: 1 });
    };
    this.opening?.timer.cancel();
    this.opening = { at, timer: clock.setTimer(open, Math.max(at - this.terms().clock, 0)) };
  }

  /** Finds the jobs that were removed, or otherwise moved, where no line was told. */
  private async keepSweeping(): Promise<void> {
    const { withinPass, betweenPasses } = SWEEP_GAP_MS;
    const policies = JSON.stringify(this.table.linePolicies);
    for (let gapMs = withinPass; !this.worker.closing;) {
      const step = { policies, restMs: gapMs - 5 };
      gapMs = (await this.store.run('sweep', step).catch(() => false)) ? withinPass : betweenPasses;
      await new Promise<void>((resume) => realClock.setTimer(resume, gapMs));
    }
  }
}

function reviewOf(job: Job): Review {
  const { id, timestamp, parent, queueQualifiedName } = job;
  const parentId = parent?.queueKey === queueQualifiedName ? parent.id : undefined;
  return {
    id: id!,
    timestamp: String(timestamp),
    label: takenOf(job)?.grant.label ?? '',
    parentId,
  };
}

function parse(json: string): unknown {
  try {
    return JSON.parse(json);
  } catch {
    return undefined;
  }
}
