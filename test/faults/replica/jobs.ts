import { randomInt, randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { BullModule, OnWorkerEvent, Processor, WorkerHost } from '@nestjs/bullmq';
import { createPostgresBackend, type Job, type JobType, type Queue, withBackend } from 'bullmq';
import pg from 'pg';
import {
  DebounceFor,
  dispatchOutcome,
  MaxConcurrent,
  RateLimited,
  ShouldBeUnique,
  WithoutOverlapping,
} from '../../../lib/index.js';
import { LIMITS } from '../checker/limits.js';
import { machineTime } from '../history.js';
import { JOBS, LEASE_MS, TRY_AGAIN } from '../workload.js';
import { record, settings, work } from './process.js';

export const QUEUE = 'faults';
/** All replicas move on to a new identity this often, so that many payloads are a last one. */
const IDENTITY_MS = 1500;

const BULK_SIZE = 5;
const UNFINISHED: JobType[] = ['waiting', 'prioritized', 'delayed', 'active'];
const MAY_OVERLAP = ['limited', 'rated'];

const id = (data: { id: string }) => data.id;

@Processor(QUEUE, {
  concurrency: 8,
  lockDuration: LEASE_MS,
  stalledInterval: LEASE_MS / 2,
  maxStalledCount: 1000,
})
@ShouldBeUnique({ job: 'unique', id })
@ShouldBeUnique({ job: 'unique-via', id, via: 'side' })
@DebounceFor('200ms', { job: 'debounced', id, maxWait: '600ms' })
@DebounceFor('200ms', { job: 'debounced-via', id, maxWait: '600ms', via: 'side' })
@WithoutOverlapping({ job: 'exclusive', id })
@WithoutOverlapping({ job: 'exclusive-via', id, via: 'side' })
@WithoutOverlapping({ job: 'ordered', id, ordered: true })
@WithoutOverlapping({ job: 'ordered-and-limited', id, ordered: true })
@MaxConcurrent(2, { job: 'ordered-and-limited' })
@RateLimited(10, '1s', { job: 'ordered-and-limited' })
@MaxConcurrent(LIMITS.atOnce, { job: 'limited', id })
@RateLimited(LIMITS.starts, `${LIMITS.perMs}ms`, { job: 'rated', id })
export class Jobs extends WorkerHost {
  async process({ name, data, attemptsMade }: Job, _token?: string, signal?: AbortSignal) {
    const start = {
      key: `${name}/${data.id}`,
      payload: data.payload,
      mayOverlap: MAY_OVERLAP.includes(name),
    };
    await work(start, data.isProbe ? 0 : 200, signal);
    if (data.failsOnce && attemptsMade === 0) throw new Error('It fails on purpose.');
  }

  @OnWorkerEvent('error')
  logError(error: Error) {
    console.error(`BullMQ: ${error.message}`);
    // On Postgres, a worker whose first connection failed can repeat the error without a pause.
    this.worker.waitUntilReady().catch(() => process.exit(TRY_AGAIN));
  }

  @OnWorkerEvent('failed')
  logFailure(job: Job | undefined, error: Error) {
    console.error(`The job of ${job?.data.payload} failed: ${error.message}`);
  }
}

/** BullMQ does not listen while it checks its schema, so a connection that broke then would crash. */
class HeardClient extends pg.Client {
  constructor(config?: pg.ClientConfig) {
    super(config);
    this.on('error', () => undefined);
  }
}

export function bullModules() {
  const { store, url } = settings;
  if (store === 'postgres') {
    const classes = withBackend(createPostgresBackend);
    Object.assign(BullModule, { queueClass: classes.Queue, workerClass: classes.Worker });
  }
  const connection =
    store === 'redis' ? { url } : ({ connectionString: url, Client: HeardClient } as object);
  return [BullModule.forRoot({ connection }), BullModule.registerQueue({ name: QUEUE })];
}

export function dispatchAny(queue: Queue) {
  const identity = String(Math.floor(machineTime() / IDENTITY_MS));
  const job = JOBS[randomInt(JOBS.length)];
  if (job.startsWith('ordered') && randomInt(3) === 0) return dispatchBulk(queue, job, identity);
  // One at a time would seldom reach a limit.
  const copies = Array.from({ length: MAY_OVERLAP.includes(job) ? 3 : 1 });
  return Promise.all(copies.map(() => dispatch(queue, { job, id: identity })));
}

export async function dispatch(queue: Queue, what: { job: string; id: string; isProbe?: boolean }) {
  const payload = randomUUID();
  record({ type: 'dispatch', payload, ...what });
  const job = await queue.add(what.job, { ...what, payload });
  record({ type: 'dispatched', payload, outcome: dispatchOutcome(job) });
}

/** Its second job fails once, so that the line waits for a retry. */
async function dispatchBulk(queue: Queue, job: string, id: string) {
  const payloads = Array.from({ length: BULK_SIZE }, () => randomUUID());
  payloads.forEach((payload, n) =>
    record({ type: 'dispatch', payload, job, id, follows: payloads[n - 1] }),
  );
  // With ids of their own, a client that sends the list again after a lost reply doubles none.
  const jobs = payloads.map((payload, n) => ({
    name: job,
    data: { id, payload, failsOnce: n === 1 },
    opts: { jobId: payload, attempts: 2, backoff: 100 },
  }));
  await queue.addBulk(jobs);
  for (const payload of payloads) record({ type: 'dispatched', payload, outcome: 'queued' });
}

/** Resolves once the queue is empty, or after `patienceMs` to the jobs that are still in it. */
export async function drain(queue: Queue, patienceMs: number): Promise<string[]> {
  const giveUpAt = machineTime() + patienceMs;
  while ((await queue.getJobCountByTypes(...UNFINISHED)) > 0 && machineTime() < giveUpAt) {
    await delay(200);
  }
  const describe = async (state: JobType) =>
    (await queue.getJobs(state)).map(
      ({ name, data }) => `${name}/${data.id}: ${data.payload} is ${state}`,
    );
  return (await Promise.all(UNFINISHED.map(describe))).flat();
}
