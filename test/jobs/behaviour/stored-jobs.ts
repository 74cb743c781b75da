import { describe, expect, it, onTestFinished, vi } from 'vitest';
import {
  DebounceFor,
  dispatchOutcome,
  ShouldBeUnique,
  WithoutOverlapping,
} from '../../../lib/index.js';
import { eventually } from '../../support/eventually.js';
import { byId, drained, queueWith, useDate } from '../support/queue-app.js';

export function storedJobs(backend) {
  describe("a failed job's own options", () => {
    const policies = [
      ['@ShouldBeUnique', () => [ShouldBeUnique({ id: byId, uniqueFor: '1h' })]],
      ['@ShouldBeUnique via a store', () => [ShouldBeUnique({ id: byId, via: 'side' })]],
      ['@DebounceFor', () => [DebounceFor('1ms', { id: byId }), WithoutOverlapping()]],
    ];

    it.each(policies)('queue it again under %s', async (_, decorators) => {
      const handle = () => Promise.reject(new Error('no'));
      const jobs = queueWith(backend, decorators(), { handle });
      const { queue } = await jobs.worker();
      const options = { priority: 3, scheduledAt: 1_800_000_000_000, isCatchUp: true };
      const { id } = await queue.add('bill', { id: 1 }, options);
      await eventually(() => expect(jobs.failed).toHaveLength(1));
      const { name, data, opts } = await queue.getJob(id);

      const again = await queue.add(name, data, opts);
      await eventually(() => expect(jobs.failed).toHaveLength(2));
      const [inBulk] = await queue.addBulk([{ name, data, opts }]);
      await eventually(() => expect(jobs.failed).toHaveLength(3));

      expect([again, inBulk].map(dispatchOutcome)).toEqual(['queued', 'queued']);
      expect(await queue.getFailed()).toMatchObject(Array(3).fill({ opts: options }));
    });

    it("keep a caller's jobId, and bring no claim to a name without a policy", async () => {
      const { queue } = await queueWith(backend, [ShouldBeUnique({ job: 'bill' })]).producer();
      const { opts } = await queue.getJob((await queue.add('bill', { n: 1 })).id);

      const named = await queue.add('bill', { n: 2 }, { ...opts, jobId: 'mine' });
      await queue.add('plain', {}, opts);

      expect(named.id).toBe('mine');
      expect(await queue.count()).toBe(3);
    });
  });

  describe.each([undefined, 'side'])('waiting for a debounced job (via %s)', (via) => {
    it('rejects if it is superseded, and resolves if it runs', async () => {
      const policy = DebounceFor('1h', { id: byId, via });
      const jobs = queueWith(backend, [policy], { handle: ({ data }) => data.n });
      const { queue } = await jobs.worker();
      const events = new backend.QueueEvents(jobs.name, {
        connection: backend.connection,
        lastEventId: '0',
      });
      onTestFinished(() => events.close());
      await events.waitUntilReady();
      const first = await queue.add('reindex', { id: 1, n: 1 });
      const waits = Promise.allSettled(
        [first, await queue.getJob(first.id)].map((job) => job.waitUntilFinished(events)),
      );
      await eventually(() => expect(events.listenerCount(`failed:${first.id}`)).toBe(2));
      // Each wait begins with a look at the job, which must find it still there.
      await first.getState();

      const last = await queue.add('reindex', { id: 1, n: 2 });
      const result = last.waitUntilFinished(events);
      await last.promote();

      const reason = { message: expect.stringMatching(/superseded under @DebounceFor/) };
      expect(await waits).toMatchObject([{ reason }, { reason }]);
      expect(await result).toBe(2);
      expect(events.eventNames().filter((name) => name.includes(':'))).toEqual([]);
    });
  });

  it('debounces behind a waiting job without searching the queue for it', async () => {
    const date = useDate();
    const jobs = queueWith(backend, [DebounceFor('50ms', { id: byId })]);
    const { queue } = await jobs.producer();
    await (await queue.add('reindex', { id: 1, n: 1 })).promote();
    date.setElapsed(100);
    const search = vi.spyOn(queue, 'getJobState');

    await queue.add('reindex', { id: 1, n: 2 });
    await queue.add('reindex', { id: 1, n: 3 });

    expect(search).not.toHaveBeenCalled();
    vi.useRealTimers();
    await jobs.worker();
    await drained(queue);
    expect(jobs.started.map(({ n }) => n)).toEqual([1, 3]);
  });
}
