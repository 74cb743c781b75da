import { setTimeout as sleep } from 'node:timers/promises';
import { BullModule, getQueueToken, Processor, WorkerHost } from '@nestjs/bullmq';
import { createPostgresBackend, type Queue, setDefaultBackendFactory } from 'bullmq';
import {
  JobLines,
  memoryStore,
  RateLimited,
  SchedulingModule,
  WithoutOverlapping,
} from 'nestjs-scheduling';
import { median, percentile } from '../harness/statistics.js';
import { bootApp } from './shared/app.js';
import { serve } from './shared/serve.js';

interface Delivery {
  customer: string;
  endpoint: string;
}

const LOOKUPS = 200;
const BULK = 1000;

export type SteeringProgram = typeof open;

async function open({ url, isPostgres }: { url: string; isPostgres: boolean }) {
  let onStart = () => {};

  function processorOf(queueName: string) {
    @Processor(queueName, { concurrency: 10 })
    @WithoutOverlapping({ id: (data: Delivery) => data.endpoint, ordered: true })
    @RateLimited(1_000_000, '1m', { id: (data: Delivery) => data.customer })
    class Webhooks extends WorkerHost {
      async process() {
        onStart();
      }
    }
    return Webhooks;
  }

  if (isPostgres) setDefaultBackendFactory(createPostgresBackend);
  const connection = isPostgres ? { connectionString: url, migrate: true } : { url };
  const app = await bootApp({
    imports: [
      BullModule.forRoot({ connection }),
      BullModule.registerQueue({ name: 'few' }, { name: 'many' }),
      SchedulingModule.forRoot({ store: memoryStore() }),
    ],
    providers: ['few', 'many'].map(processorOf),
  });
  app.useLogger(['error']);
  const lines = app.get(JobLines);
  const [few, many] = ['few', 'many'].map((name) => app.get<Queue<Delivery>>(getQueueToken(name)));

  /** A paused customer, with one job for each of its endpoints. */
  async function fill(queue: Queue<Delivery>, count: number) {
    await lines.pause(queue, 'acme');
    for (let start = 0; start < count; start += BULK) {
      const endpoints = Array.from({ length: Math.min(BULK, count - start) }, (_, n) => start + n);
      const dataOf = (n: number) => ({ customer: 'acme', endpoint: `endpoint-${n}` });
      await queue.addBulk(endpoints.map((n) => ({ name: 'deliver', data: dataOf(n) })));
    }
    while ((await queue.getDelayedCount()) < count) await sleep(100);
  }

  const lookUp = (queue: Queue, n: number) => timed(() => lines.get(queue, `endpoint-${n % 10}`));

  async function deliverAnother() {
    const started = new Promise<void>((resolve) => (onStart = resolve));
    await Promise.all([started, many!.add('deliver', { customer: 'zeta', endpoint: 'other' })]);
  }

  return {
    async measure(count: number) {
      await fill(few!, 10);
      await fill(many!, count);
      const amongFew: number[] = [];
      const amongMany: number[] = [];
      for (let n = 0; n < LOOKUPS; n++) {
        amongFew.push(await lookUp(few!, n));
        amongMany.push(await lookUp(many!, n));
      }

      let removed: number | undefined;
      const purging = timed(async () => (removed = await lines.purge(many!, 'acme')));
      const waits: number[] = [];
      while (removed === undefined) {
        waits.push(await timed(deliverAnother));
        await sleep(20);
      }
      const values = {
        lookupRatio: median(amongMany) / median(amongFew),
        lookupMs: median(amongMany),
        purgeSeconds: (await purging) / 1000,
        medianWaitMs: median(waits),
        longestWaitMs: percentile(waits, 100),
      };
      return { values, mistakes: { 'jobs not purged': count - removed } };
    },
  };
}

async function timed(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return performance.now() - startedAt;
}

serve(open);
