import { randomUUID } from 'node:crypto';
import { BullModule, getQueueToken, Processor, WorkerHost } from '@nestjs/bullmq';
import { expect, onTestFinished, vi } from 'vitest';
import { memoryStore, SchedulingModule } from '../../../lib/index.js';
import { boot } from '../../support/app.js';
import { eventually } from '../../support/eventually.js';

export const byId = (data) => data.id;

/** Holds up whoever awaits `opened`, until the test opens it or ends. */
export function gate() {
  let open;
  const opened = new Promise<void>((resolve) => (open = resolve));
  gates.push(open);
  return { opened, open };
}

const gates = [];

/**
 * A queue of its own, a processor with the given decorators, and as many apps around them as the
 * test asks for. The apps share their stores, and every run and event is recorded.
 */
export function queueWith(backend, decorators, settings = {}) {
  const { name = `queue-${randomUUID()}`, handle, worker = {}, ...shared } = settings;
  // A stall thread for each app would cost more than the rest of a test.
  const options = {
    store: memoryStore(),
    stores: { side: memoryStore() },
    maxStall: '0s',
    ...shared,
  };
  const seen = { started: [], finished: [], debounced: [], skipped: [], failed: [], errors: [] };

  class Handler extends WorkerHost {
    async process(job, token, signal) {
      seen.started.push(job.data);
      try {
        return await handle?.(job, { token, signal });
      } finally {
        seen.finished.push(job.data);
      }
    }
  }
  Reflect.decorate([Processor(name, { concurrency: 5, ...worker }), ...decorators], Handler);

  async function start(providers, imports, { queue: queueOptions, ...own } = {}) {
    const started = await boot(providers, {
      ...options,
      ...own,
      imports: [
        BullModule.forRoot({ connection: backend.connection }),
        BullModule.registerQueue({ name, ...queueOptions }),
        ...imports,
      ],
    });
    // This runs before the app closes, which would wait for a job that is held up.
    onTestFinished(() => gates.splice(0).forEach((open) => open()));
    started.events.on('JobDebounced', (event) => seen.debounced.push(event));
    started.events.on('UniqueJobSkipped', (event) => seen.skipped.push(event));
    const queue = started.app.get(getQueueToken(name));
    await queue.waitUntilReady();
    return { ...started, queue };
  }

  return {
    name,
    Handler,
    store: options.store,
    ...seen,
    /** An app that only dispatches. */
    producer: (own?) => start([], [SchedulingModule.forFeature([Handler])], own),
    /** An app that dispatches and processes. */
    async worker(own?) {
      const started = await start([Handler], [], own);
      const { worker } = started.app.get(Handler);
      worker.on('failed', (job, error) => seen.failed.push({ data: job?.data, error }));
      worker.on('error', (error) => seen.errors.push(error));
      return { ...started, worker };
    },
  };
}

const UNFINISHED = ['waiting', 'prioritized', 'delayed', 'active'];

export async function unfinished(queue) {
  return (await queue.getJobs(UNFINISHED)).filter(Boolean);
}

export const parked = (queue, count) =>
  eventually(async () => expect(await queue.getDelayedCount()).toBe(count));

export function drained(queue) {
  return eventually(async () => {
    const count = await queue.getJobCountByTypes(...UNFINISHED);
    if (count > 0) throw new Error(`${count} jobs have not finished.`);
  });
}

/** Sets the clock that BullMQ and the producers read. Timers and servers keep real time. */
export function useDate(start = Date.now()) {
  vi.useFakeTimers({ toFake: ['Date'], now: start });
  onTestFinished(() => void vi.useRealTimers());
  return { start, setElapsed: (elapsedMs) => vi.setSystemTime(start + elapsedMs) };
}

export const dueAt = (job) => job.timestamp + job.opts.delay;
