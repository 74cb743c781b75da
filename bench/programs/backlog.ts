import { setTimeout as sleep } from 'node:timers/promises';
import { BullModule, getQueueToken, Processor, WorkerHost } from '@nestjs/bullmq';
import {
  createPostgresBackend,
  DelayedError,
  type Job,
  type Queue,
  setDefaultBackendFactory,
} from 'bullmq';
import * as groupmq from 'groupmq';
import { Redis } from 'ioredis';
import { RateLimiterRedis, RateLimiterRes } from 'rate-limiter-flexible';
import { bootApp } from './shared/app.js';
import { connect } from './shared/connect.js';
import { cpuMicros } from './shared/meters.js';
import { serve } from './shared/serve.js';

export type BacklogProgram = typeof open;

export interface BacklogOptions {
  /** Of Redis or, for BullMQ, of Postgres. */
  readonly url: string;
  readonly isPipelined: boolean;
  readonly side: 'ours' | 'groupmq' | 'rate-limiter-flexible' | 'plain BullMQ';
  /** Without a rate, the jobs of an id are ordered. */
  readonly rate?: { readonly max: number; readonly perMs: number };
  readonly workMs?: number;
  /** Whether the ids take turns in the backlog. Otherwise it is added id by id. */
  readonly isInterleaved?: boolean;
  /** They share this process, each with its own connections. */
  readonly workers?: number;
}

interface Payload {
  readonly id: string;
  readonly sequence: number;
}

/** One queue and its worker, which waits for `run`. */
interface Contestant {
  add(payloads: Payload[]): Promise<unknown>;
  run(onStart: () => void, onCompleted: () => void): void;
  close(): Promise<unknown>;
}

type Work = (payload: Payload) => Promise<void>;

const QUEUE = 'bench';
const CONCURRENCY = 50;
const BULK = 1000;
const TIME_LIMIT_MS = 60_000;
const OTHER_ID = 'other';

async function open(options: BacklogOptions) {
  const { side, rate, workMs = 0, isInterleaved, workers = 1 } = options;
  let contestants: Contestant[];
  /** For each id, the times at which its jobs started. */
  let starts: Map<string, number[]>;
  let outOfOrder = 0;
  let onOtherStart = () => {};
  const active = new Set<string>();

  async function work({ id, sequence }: Payload) {
    if (id === OTHER_ID) return onOtherStart();
    const before = starts.get(id)!.push(performance.now()) - 1;
    if (!rate && side !== 'plain BullMQ' && (before !== sequence || active.has(id))) outOfOrder++;
    active.add(id);
    if (workMs > 0) await sleep(workMs);
    active.delete(id);
  }

  /** Runs the worker until so many jobs have completed, or the time is up. */
  async function runFor(jobs: number) {
    const [startedAt, cpuBefore] = [performance.now(), cpuMicros()];
    const counts = { taken: 0, calls: 0 };
    await new Promise<void>((done) => {
      setTimeout(done, TIME_LIMIT_MS).unref();
      for (const contestant of contestants) {
        contestant.run(
          () => counts.taken++,
          () => ++counts.calls === jobs && done(),
        );
      }
    });
    const perSecond = (1000 * counts.calls) / (performance.now() - startedAt);
    const mistakes = {
      'jobs not handled': Math.max(jobs - counts.calls, 0),
      'jobs out of order': outOfOrder,
    };
    return { ...counts, perSecond, cpuMicros: cpuMicros() - cpuBefore, mistakes };
  }

  return {
    async fill(ids: number, jobsPerId: number) {
      const openOne = () => (side === 'groupmq' ? openGroupmq : openBullmq)(options, work);
      contestants = await Promise.all(Array.from({ length: workers }, openOne));
      starts = new Map(Array.from({ length: ids }, (_, n) => [`customer-${n}`, []]));
      outOfOrder = 0;
      const payloads = [...starts.keys()].flatMap((id) =>
        Array.from({ length: jobsPerId }, (_, sequence) => ({ id, sequence })),
      );
      if (isInterleaved) payloads.sort((first, second) => first.sequence - second.sequence);
      for (let from = 0; from < payloads.length; from += BULK) {
        await contestants[0]!.add(payloads.slice(from, from + BULK));
      }
    },

    /** Adds a bulk to the line of the first id. A very long line takes too long for one call. */
    async lengthen(from: number) {
      const bulk = Array.from({ length: BULK }, (_, n) => ({
        id: 'customer-0',
        sequence: from + n,
      }));
      await contestants[0]!.add(bulk);
    },

    runFor,

    /** How well a rate was kept and used, over all ids. */
    async rateUse() {
      const { max, perMs } = rate!;
      const spans = [...starts.values()].flatMap((times) =>
        times.slice(max).map((time, index) => time - times[index]!),
      );
      const meanMs = spans.reduce((sum, span) => sum + span, 0) / spans.length;
      return { share: perMs / meanMs, early: spans.filter((span) => span < perMs).length };
    },

    /** The longest that a job of another id takes from its dispatch to its start, of several. */
    async otherIdMs(samples: number) {
      let longest = 0;
      for (let sequence = 0; sequence < samples; sequence++) {
        const addedAt = performance.now();
        const started = new Promise<void>((resolve) => (onOtherStart = resolve));
        await Promise.all([started, contestants[0]!.add([{ id: OTHER_ID, sequence }])]);
        longest = Math.max(longest, performance.now() - addedAt);
      }
      return longest;
    },

    close: async () => void (await Promise.all(contestants.map((each) => each.close()))),
  };
}

async function openBullmq(options: BacklogOptions, work: Work): Promise<Contestant> {
  const { url, isPipelined, side } = options;
  const client =
    side === 'rate-limiter-flexible' ? await connect({ url, isPipelined: true }) : undefined;
  const isOnPostgres = url.startsWith('postgres');
  if (isOnPostgres) setDefaultBackendFactory(createPostgresBackend);
  const connection = isOnPostgres
    ? { connectionString: url, migrate: true }
    : { url, enableAutoPipelining: isPipelined };
  const handle = client ? limitedByPeer(client, options, work) : (job: Job) => work(job.data);

  @Processor(QUEUE, { autorun: false, concurrency: CONCURRENCY })
  class Handler extends WorkerHost {
    process(job: Job<Payload>, token?: string) {
      return handle(job, token);
    }
  }

  const app = await bootApp({
    imports: [
      BullModule.forRoot({ connection }),
      // groupmq keeps no finished jobs either.
      BullModule.registerQueue({ name: QUEUE, defaultJobOptions: { removeOnComplete: true } }),
      ...(side === 'ours' ? [await addPolicy(Handler, options)] : []),
    ],
    providers: [Handler],
  });
  const queue = app.get<Queue<Payload>>(getQueueToken(QUEUE));
  const { worker } = app.get(Handler);
  return {
    add: (payloads) => queue.addBulk(payloads.map((data) => ({ name: 'deliver', data }))),
    run: (onStart, onCompleted) =>
      void worker.on('active', onStart).on('completed', onCompleted).run(),
    close: () => app.close().then(() => client?.disconnect()),
  };
}

async function addPolicy(processor: new () => WorkerHost, { rate }: BacklogOptions) {
  const { RateLimited, SchedulingModule, WithoutOverlapping } = await import('nestjs-scheduling');
  const id = (data: Payload) => data.id;
  if (rate) RateLimited(rate.max, `${rate.perMs}ms`, { id })(processor);
  else WithoutOverlapping({ id, ordered: true })(processor);
  return SchedulingModule.forRoot();
}

function limitedByPeer(storeClient: Redis, { rate }: BacklogOptions, work: Work) {
  const limiter = new RateLimiterRedis({
    storeClient,
    points: rate!.max,
    duration: rate!.perMs / 1000,
  });
  return async (job: Job<Payload>, token?: string) => {
    try {
      await limiter.consume(job.data.id);
    } catch (refusal) {
      if (!(refusal instanceof RateLimiterRes)) throw refusal;
      await job.moveToDelayed(Date.now() + refusal.msBeforeNext, token);
      throw new DelayedError();
    }
    await work(job.data);
  };
}

async function openGroupmq({ url, isPipelined }: BacklogOptions, work: Work): Promise<Contestant> {
  const redis = new Redis(url, { maxRetriesPerRequest: null, enableAutoPipelining: isPipelined });
  const queue = new groupmq.Queue<Payload>({ redis, namespace: QUEUE });
  let worker: groupmq.Worker<Payload>;
  return {
    add: (payloads) => Promise.all(payloads.map((data) => queue.add({ groupId: data.id, data }))),
    run(onStart, onCompleted) {
      const handler = ({ data }: { data: Payload }) => (onStart(), work(data));
      worker = new groupmq.Worker({ queue, concurrency: CONCURRENCY, handler });
      worker.on('completed', onCompleted);
      void worker.run();
    },
    close: () => worker.close(0).then(() => redis.disconnect()),
  };
}

serve(open);
