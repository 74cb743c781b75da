// An app with jobs under every policy, on any release of the library. It makes the fixtures and opens them.
import { BullModule, getQueueToken, Processor, WorkerHost } from '@nestjs/bullmq';
import { Test } from '@nestjs/testing';
import type { Job } from 'bullmq';
import type * as Library from '../../lib/index.js';
import type { Release } from './tasks-app.js';

export const QUEUE = 'orders';

const nothing = () => {};
const id = (data) => data.id;

interface Settings {
  library: typeof Library;
  release: Release;
  /** BullMQ's classes, and their `connection`. The library's store is the same database. */
  backend: { Queue; Worker; connection: object };
  /** Another store on that database, for the policies with `via`. */
  side: object;
  startsPerHour: number;
  handle(job: Job): unknown;
}

function policiesOf({ library, release, startsPerHour }: Settings) {
  const policies = [
    library.ShouldBeUnique({ job: 'unique', id }),
    library.ShouldBeUnique({ job: 'unique-via', id, via: 'side' }),
    library.ShouldBeUniqueUntilProcessing({ job: 'unique-until-processing', id }),
    library.DebounceFor('5s', { job: 'debounced', id }),
    library.DebounceFor('5s', { job: 'debounced-via', id, via: 'side' }),
    library.WithoutOverlapping({ job: 'exclusive', id }),
  ];
  if (release === '0.1') return policies;
  return [
    ...policies,
    library.WithoutOverlapping({ job: 'ordered', id, ordered: true }),
    library.MaxConcurrent(2, { job: 'limited', id }),
    library.RateLimited(startsPerHour, '1h', { job: 'rated', id }),
  ];
}

/** The worker takes no job until it is told to `run()`. */
export async function bootJobs(settings: Settings) {
  const { library, backend, side, handle } = settings;
  class Orders extends WorkerHost {
    async process(job: Job) {
      await handle(job);
    }
  }
  const workerOptions = { autorun: false, concurrency: 20, stalledInterval: 500 };
  Reflect.decorate([Processor(QUEUE, workerOptions), ...policiesOf(settings)], Orders);
  Object.assign(BullModule, { queueClass: backend.Queue, workerClass: backend.Worker });

  const errors: unknown[] = [];
  const onError = (error: unknown) => errors.push(error);
  const app = await Test.createTestingModule({
    imports: [
      library.SchedulingModule.forRoot({ namespace: 'shop', stores: { side }, onError }),
      BullModule.forRoot({ connection: backend.connection }),
      BullModule.registerQueue({ name: QUEUE }),
    ],
    providers: [Orders],
  })
    .setLogger({ log: nothing, warn: nothing, error: nothing })
    .compile();
  await app.init();
  const [queue, { worker }] = [app.get(getQueueToken(QUEUE)), app.get(Orders)];
  await Promise.all([queue.waitUntilReady(), worker.waitUntilReady()]);
  return { app, queue, worker, errors };
}
