import { randomInt, randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { BullModule, OnWorkerEvent, Processor, WorkerHost } from '@nestjs/bullmq';
import { createPostgresBackend, type Job, type Queue, withBackend } from 'bullmq';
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
@MaxConcurrent(LIMITS.atOnce, { job: 'limited', id })
@RateLimited(LIMITS.starts, `${LIMITS.perMs}ms`, { job: 'rated', id })
export class Jobs extends WorkerHost {
  process({ name, data }: Job, _token?: string, signal?: AbortSignal) {
    return work(
      { key: `${name}/${data.id}`, payload: data.payload, mayOverlap: MAY_OVERLAP.includes(name) },
      data.isProbe ? 0 : 200,
      signal,
    );
  }

  @OnWorkerEvent('error')
  logError(error: Error) {
    console.error(`BullMQ: ${error.message}`);
    // On Postgres, a worker whose first connection failed can repeat the error without a pause.
    this.worker.waitUntilReady().catch(() => process.exit(TRY_AGAIN));
  }

  @OnWorkerEvent('failed')
  logFailure(job: Job | undefined, error: Error) {
    console.error(`The job of ${job?.data.payload} failed: ${error.stack}`);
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

export async function drain(queue: Queue) {
  const unfinished = () => queue.getJobCountByTypes('waiting', 'prioritized', 'delayed', 'active');
  while ((await unfinished()) > 0) await delay(200);
}
