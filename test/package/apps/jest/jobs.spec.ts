import { BullModule, getQueueToken, Processor, WorkerHost } from '@nestjs/bullmq';
import { Test } from '@nestjs/testing';
import type { Job, Queue } from 'bullmq';
import { DebounceFor, dispatchOutcome, SchedulingModule, ShouldBeUnique } from 'nestjs-scheduling';

interface Reindex {
  sku: string;
  revision: number;
}

@Processor('search')
@DebounceFor('200ms', { job: 'reindex', id: (data: Reindex) => data.sku })
@ShouldBeUnique({ job: 'rebuild' })
class SearchProcessor extends WorkerHost {
  async process({ data }: Job) {
    return data;
  }
}

it("collapses jobs on BullMQ's own Redis", async () => {
  const app = await Test.createTestingModule({
    imports: [
      BullModule.forRoot({ connection: { url: process.env.REDIS_URL } }),
      BullModule.registerQueue({ name: 'search' }),
      SchedulingModule.forRoot(),
    ],
    providers: [SearchProcessor],
  }).compile();
  await app.init();
  const queue = app.get<Queue>(getQueueToken('search'));
  const { worker } = app.get(SearchProcessor);
  const results: unknown[] = [];
  const bothDone = new Promise<void>((resolve) => {
    worker.on('completed', (_job, result) => results.push(result) === 2 && resolve());
  });

  await queue.pause();
  const rebuilds = [await queue.add('rebuild', 'all'), await queue.add('rebuild', 'all')];
  for (const revision of [1, 2, 3]) await queue.add('reindex', { sku: 'teapot', revision });
  await queue.resume();
  await bothDone;
  await app.close();

  expect(rebuilds.map(dispatchOutcome)).toEqual(['queued', 'duplicate']);
  expect(results).toEqual(['all', { sku: 'teapot', revision: 3 }]);
});
