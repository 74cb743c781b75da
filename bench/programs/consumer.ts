import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Job, Worker } from 'bullmq';
import { Mutex } from 'redis-semaphore';
import { connect } from './shared/connect.js';
import { cpuMicros, keepCalling } from './shared/meters.js';
import {
  bootQueueApp,
  type Payload,
  type Policy,
  type QueueAppOptions,
} from './shared/queue-app.js';
import { serve } from './shared/serve.js';

export type ConsumerProgram = typeof open;

export interface ConsumerOptions extends QueueAppOptions {
  readonly policy: Policy;
  /** How many ids the jobs share. */
  readonly ids: number;
  /** Puts a redis-semaphore mutex with this retry interval around the handler. */
  readonly mutexRetryMs?: number;
}

const TIME_LIMIT_MS = 10_000;

async function open({ policy, ids, mutexRetryMs, ...options }: ConsumerOptions) {
  const mutexClient = await connect({ url: options.url, isPipelined: true });
  const active = new Set<string>();
  let handled: number[] = [];
  let overlaps = 0;

  async function work({ data }: Job<Payload>) {
    if (active.has(data.id)) overlaps++;
    active.add(data.id);
    // Without a pause, no two handlers could ever overlap.
    await nextTurn();
    active.delete(data.id);
    handled.push(data.sequence);
  }

  async function workUnderMutex(job: Job<Payload>) {
    const mutex = new Mutex(mutexClient, job.data.id, { retryInterval: mutexRetryMs });
    await mutex.acquire();
    try {
      await work(job);
    } finally {
      await mutex.release();
    }
  }

  const handle = mutexRetryMs === undefined ? work : workUnderMutex;
  let booted: Awaited<ReturnType<typeof bootQueueApp>>;
  let queued = 0;

  return {
    async fill(jobs: number) {
      booted = await bootQueueApp(options, { debounceMs: 1, handle });
      [handled, overlaps, queued] = [[], 0, jobs];
      await keepCalling({ callers: 64, limit: jobs }, (_, sequence) =>
        booted.dispatch(policy, { id: `product-${sequence % ids}`, sequence }),
      );
    },

    async drain() {
      const [startedAt, cpuBefore] = [performance.now(), cpuMicros()];
      const calls = await runUntil(booted.worker, queued);
      const perSecond = (1000 * calls) / (performance.now() - startedAt);
      const throughput = { calls, perSecond, cpuMicros: cpuMicros() - cpuBefore };
      await booted.app.close();
      const distinct = new Set(handled).size;
      const mistakes = {
        'jobs not handled': queued - distinct,
        'extra runs': handled.length - distinct,
        overlaps,
      };
      return { ...throughput, mistakes };
    },
  };
}

/** Resolves to how many jobs completed, once all have or the time is up. */
function runUntil(worker: Worker, jobs: number): Promise<number> {
  return new Promise((resolve, reject) => {
    let completed = 0;
    setTimeout(() => resolve(completed), TIME_LIMIT_MS);
    worker.on('completed', () => ++completed === jobs && resolve(completed));
    worker.run().catch(reject);
  });
}

serve(open);
