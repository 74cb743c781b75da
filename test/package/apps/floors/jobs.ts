import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { test, type TestContext } from 'node:test';
import { setTimeout as delay } from 'node:timers/promises';
import { BullModule, getQueueToken, Processor, WorkerHost } from '@nestjs/bullmq';
import type { Job, Queue } from 'bullmq';
import {
  DebounceFor,
  dispatchOutcome,
  SCHEDULING_STORE,
  SchedulingModule,
  ShouldBeUnique,
  ShouldBeUniqueUntilProcessing,
  WithoutOverlapping,
} from 'nestjs-scheduling';
import { boot, servers } from './support.js';

@Processor('shop', { concurrency: 5 })
@ShouldBeUnique({ job: 'rebuild' })
@ShouldBeUniqueUntilProcessing({ job: 'sync' })
@DebounceFor('200ms', { job: 'reindex', id: () => 'teapot', maxWait: '1m' })
@WithoutOverlapping({ job: 'charge', id: () => 'account' })
class Shop extends WorkerHost {
  readonly steps: string[] = [];

  async process({ data }: Job) {
    this.steps.push(`start ${data}`);
    await delay(50);
    this.steps.push(`end ${data}`);
  }
}

/** Adds a job for each payload while the queue is paused, and waits until `runs` have completed. */
async function dispatch(t: TestContext, name: string, payloads: string[], runs: number) {
  const connection = { host: '127.0.0.1', port: servers.redis.port };
  const app = await boot(t, {
    imports: [
      BullModule.forRoot({ connection, prefix: randomUUID() }),
      BullModule.registerQueue({ name: 'shop' }),
      SchedulingModule.forRoot({ namespace: randomUUID() }),
    ],
    providers: [Shop],
  });
  const queue = app.get<Queue>(getQueueToken('shop'));
  const { worker, steps } = app.get(Shop);
  const completed = new Promise<void>((resolve, reject) => {
    worker.on('completed', () => --runs === 0 && resolve());
    worker.on('failed', (_job, error) => reject(error));
  });

  await queue.pause();
  const outcomes = [];
  for (const payload of payloads) outcomes.push(dispatchOutcome(await queue.add(name, payload)));
  await queue.resume();
  await completed;
  return { outcomes, steps, store: app.get(SCHEDULING_STORE).name };
}

for (const name of ['rebuild', 'sync']) {
  test(`a second unique "${name}" job is dropped`, async (t) => {
    const { outcomes, steps } = await dispatch(t, name, ['a', 'a'], 1);

    assert.deepEqual(outcomes, ['queued', 'duplicate']);
    assert.deepEqual(steps, ['start a', 'end a']);
  });
}

test('a burst of debounced jobs runs once, with the last payload', async (t) => {
  const { steps } = await dispatch(t, 'reindex', ['a', 'b', 'c'], 1);

  assert.deepEqual(steps, ['start c', 'end c']);
});

test("jobs that must not overlap take turns, by a lock in BullMQ's own Redis", async (t) => {
  const { steps, store } = await dispatch(t, 'charge', ['a', 'a'], 2);

  assert.deepEqual(steps, ['start a', 'end a', 'start a', 'end a']);
  assert.equal(store, 'redis');
});
