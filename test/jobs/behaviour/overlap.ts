import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import {
  dispatchOutcome,
  ShouldBeUnique,
  ShouldBeUniqueUntilProcessing,
  WithoutOverlapping,
} from '../../../lib/index.js';
import { eventually } from '../../support/eventually.js';
import { byId, drained, gate, queueWith } from '../support/queue-app.js';

export function overlapBehaviour(backend, via) {
  describe('@WithoutOverlapping', () => {
    it('runs one job per identity across three workers, at no cost in attempts', async () => {
      const active = { a: 0, b: 0 };
      const peaks = [];
      const bothRan = gate();
      const handle = async ({ data }) => {
        peaks.push(++active[data.id]);
        if (active.a > 0 && active.b > 0) bothRan.open();
        await bothRan.opened;
        await sleep(10);
        active[data.id]--;
      };
      const jobs = queueWith(backend, [WithoutOverlapping({ id: byId, via })], { handle });
      const { queue } = await jobs.worker();
      await jobs.worker({ namespace: 'second-app' });
      await jobs.worker({ namespace: 'third-app' });

      await queue.addBulk(
        Array.from({ length: 20 }, (_, n) => ({ name: 'sync', data: { id: 'ab'[n % 2] } })),
      );
      await drained(queue);

      expect(peaks).toEqual(Array(20).fill(1));
      const completed = await queue.getCompleted();
      expect(completed.map((job) => job.attemptsMade)).toEqual(Array(20).fill(1));
      expect([...jobs.failed, ...jobs.errors]).toEqual([]);
    });

    it('excludes by id across job names, unless it names a job', async () => {
      const hold = gate();
      const policies = [
        WithoutOverlapping({ id: byId, via }),
        WithoutOverlapping({ id: byId, via, job: 'report' }),
      ];
      const handle = (job) => job.name === 'charge' && hold.opened;
      const jobs = queueWith(backend, policies, { handle });
      const { queue } = await jobs.worker();
      await queue.add('charge', { id: 'a/b', n: 0 });
      await eventually(() => expect(jobs.started).toHaveLength(1));

      const refund = await queue.add('refund', { id: 'a/b', n: 1 });
      await queue.add('refund', { id: 'other', n: 2 });
      await queue.add('report', { id: 'a/b', n: 3 });
      await eventually(async () => expect(await refund.getState()).toBe('delayed'));
      await eventually(() => expect(jobs.finished.map(({ n }) => n).sort()).toEqual([2, 3]));
      hold.open();
      await drained(queue);

      expect(jobs.finished.slice(2).map(({ n }) => n)).toEqual([0, 1]);
    });

    it("frees a waiting job's slot, and without an id covers the whole job name", async () => {
      const hold = gate();
      const handle = (job) => job.name === 'slow' && hold.opened;
      const setup = { handle, worker: { concurrency: 2 } };
      const jobs = queueWith(backend, [WithoutOverlapping({ via })], setup);
      const { queue } = await jobs.worker();
      await queue.add('slow', { n: 0 });
      await eventually(() => expect(jobs.started).toHaveLength(1));
      await queue.add('slow', { n: 1 });
      await queue.add('quick', { n: 2 });

      await eventually(() => expect(jobs.finished).toEqual([{ n: 2 }]));
      expect(jobs.started).toEqual([{ n: 0 }, { n: 2 }]);
      hold.open();
      await drained(queue);
      expect(jobs.finished).toHaveLength(3);
    });

    it.each([
      ['@ShouldBeUnique', ShouldBeUnique, 'duplicate'],
      ['@ShouldBeUniqueUntilProcessing', ShouldBeUniqueUntilProcessing, 'queued'],
    ])('stacks with %s, whose claim lasts while the job waits', async (_, unique, whileRunning) => {
      const hold = gate();
      const policies = [unique({ id: byId, via }), WithoutOverlapping({ via })];
      const jobs = queueWith(backend, policies, { handle: () => hold.opened });
      const { queue } = await jobs.worker();
      await queue.add('sync', { id: 1 });
      await eventually(() => expect(jobs.started).toHaveLength(1));
      const waiting = await queue.add('sync', { id: 2 });
      await eventually(async () => expect(await waiting.getState()).toBe('delayed'));

      expect(dispatchOutcome(await queue.add('sync', { id: 2 }))).toBe('duplicate');
      expect(dispatchOutcome(await queue.add('sync', { id: 1 }))).toBe(whileRunning);
      expect(jobs.started).toHaveLength(1);
    });

    it("aborts the handler's signal at expiresAt and lets the next job start", async () => {
      const reasons = [];
      const handle = async ({ data }, { signal }) => {
        if (data.hangs) await new Promise((wake) => signal.addEventListener('abort', wake));
        reasons.push(signal.reason?.code);
      };
      const jobs = queueWith(backend, [WithoutOverlapping({ via, expiresAt: '1s' })], {
        handle,
      });
      const { queue } = await jobs.worker();

      await queue.add('sync', { hangs: true });
      await eventually(() => expect(jobs.started).toHaveLength(1));
      await queue.add('sync', {});
      await drained(queue);

      expect(reasons).toEqual(['LOCK_LOST', undefined]);
    });
  });
}
