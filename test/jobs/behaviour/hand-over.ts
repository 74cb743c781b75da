import { once } from 'node:events';
import { describe, expect, it } from 'vitest';
import {
  DebounceFor,
  ShouldBeUnique,
  ShouldBeUniqueUntilProcessing,
  WithoutOverlapping,
} from '../../../lib/index.js';
import { eventually } from '../../support/eventually.js';
import { block } from '../support/block.js';
import { byId, drained, queueWith } from '../support/queue-app.js';

const failOnAbort = (signal) => once(signal, 'abort').then(() => signal.throwIfAborted());

/** A handler that does `first` at its first start, and succeeds at any other. */
function atFirst(first) {
  let starts = 0;
  return (_job, { signal }) => (++starts === 1 ? first(signal) : 'done');
}

export function handOver(backend) {
  describe('a job that is aborted', () => {
    it.each([
      ['no policy', () => []],
      ['a policy for another name', () => [WithoutOverlapping({ job: 'other' })]],
      ['@ShouldBeUnique', () => [ShouldBeUnique()]],
      ['@ShouldBeUnique via a store', () => [ShouldBeUnique({ via: 'side' })]],
      ['@ShouldBeUniqueUntilProcessing', () => [ShouldBeUniqueUntilProcessing()]],
      ['@DebounceFor', () => [DebounceFor('1ms')]],
      ['@WithoutOverlapping', () => [WithoutOverlapping({ id: byId })]],
    ])('by shutdown is finished by another worker, under %s', async (_, policies) => {
      const setup = { handle: atFirst(failOnAbort), shutdownTimeout: '50ms' };
      const jobs = queueWith(backend, policies(), setup);
      const leaving = await jobs.worker();
      await leaving.queue.add('bill', { id: 1 });
      await eventually(() => expect(jobs.started).toHaveLength(1));

      await leaving.app.close();
      const { queue } = await jobs.worker();
      await drained(queue);

      expect(await queue.getCompleted()).toMatchObject([
        { returnvalue: 'done', attemptsMade: 1, stalledCounter: 0 },
      ]);
      expect([...jobs.failed, ...jobs.errors]).toEqual([]);
      expect(leaving.logs.join()).toMatch(/goes back to the queue.*shutting down/);
    });

    it('by a lost lock runs again, with its attempts intact', async () => {
      const handle = atFirst((signal) => {
        block(1000);
        signal.throwIfAborted();
      });
      const jobs = queueWith(backend, [WithoutOverlapping()], {
        handle,
        worker: { lockDuration: 1000, stalledInterval: 100 },
        maxStall: '0s',
      });
      const { queue } = await jobs.worker();

      await queue.add('bill', {});
      await drained(queue);

      expect(jobs.started).toHaveLength(2);
      expect(await queue.getCompleted()).toMatchObject([{ attemptsMade: 1 }]);
    });

    it('at expiresAt uses its attempt', async () => {
      const policy = WithoutOverlapping({ expiresAt: '1s' });
      const jobs = queueWith(backend, [policy], { handle: atFirst(failOnAbort) });
      const { queue } = await jobs.worker();

      await queue.add('bill', {});

      await eventually(() => expect(jobs.failed).toMatchObject([{ error: { code: 'LOCK_LOST' } }]));
    });

    it('by the app itself uses its attempt', async () => {
      const jobs = queueWith(backend, [WithoutOverlapping()], { handle: atFirst(failOnAbort) });
      const { queue, worker } = await jobs.worker();
      const job = await queue.add('bill', {});
      await eventually(() => expect(jobs.started).toHaveLength(1));

      worker.cancelJob(job.id, new Error('enough'));

      await eventually(() => expect(jobs.failed).toMatchObject([{ error: { message: 'enough' } }]));
    });
  });
}
