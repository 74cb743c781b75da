import { BullModule, getQueueToken, Processor, WorkerHost } from '@nestjs/bullmq';
import type { Provider } from '@nestjs/common';
import type { Job, JobsOptions, Queue } from 'bullmq';
import { bootApp } from './app.js';
import type { RedisSettings } from './connect.js';

/** A job is named after its policy. */
export type Policy = 'unique' | 'debounce' | 'no-overlap' | 'no policy';

export interface Payload {
  readonly id: string;
  readonly sequence: number;
  readonly details?: unknown;
}

export interface QueueAppOptions extends RedisSettings {
  /** Otherwise the app has BullMQ alone, and dispatches with BullMQ's own deduplication. */
  readonly isOurs: boolean;
}

export interface QueueWork {
  readonly debounceMs: number;
  readonly handle?: (job: Job<Payload>) => Promise<unknown>;
  readonly providers?: Provider[];
  readonly defaultJobOptions?: JobsOptions;
}

const QUEUE = 'bench';
const CONCURRENCY = 50;

/** An app with one queue, and a worker that waits for `run()`. */
export async function bootQueueApp(options: QueueAppOptions, work: QueueWork) {
  const { url, isPipelined = false, isOurs } = options;
  const { debounceMs, handle, providers = [], defaultJobOptions } = work;

  @Processor(QUEUE, { autorun: false, concurrency: CONCURRENCY })
  class Handler extends WorkerHost {
    process(job: Job<Payload>) {
      return handle!(job);
    }
  }

  const app = await bootApp({
    imports: [
      BullModule.forRoot({ connection: { url, enableAutoPipelining: isPipelined } }),
      BullModule.registerQueue({ name: QUEUE, defaultJobOptions }),
      ...(isOurs ? [await addPolicies(Handler, debounceMs)] : []),
    ],
    providers: [Handler, ...providers],
  });
  const queue = app.get<Queue<Payload>>(getQueueToken(QUEUE));
  const dispatch = (policy: Policy, data: Payload) =>
    queue.add(policy, data, isOurs ? undefined : deduplicate(policy, data.id, debounceMs));
  return { app, queue, worker: app.get(Handler).worker, dispatch };
}

async function addPolicies(processor: new () => WorkerHost, debounceMs: number) {
  const { DebounceFor, SchedulingModule, ShouldBeUnique, WithoutOverlapping } =
    await import('nestjs-scheduling');
  const id = (data: Payload) => data.id;
  ShouldBeUnique({ job: 'unique', id })(processor);
  DebounceFor(`${debounceMs}ms`, { job: 'debounce', id })(processor);
  WithoutOverlapping({ job: 'no-overlap', id })(processor);
  return SchedulingModule.forRoot();
}

function deduplicate(policy: Policy, id: string, delay: number): JobsOptions | undefined {
  if (policy === 'unique') return { deduplication: { id } };
  if (policy !== 'debounce') return undefined;
  return { delay, deduplication: { id, ttl: delay, extend: true, replace: true } };
}
