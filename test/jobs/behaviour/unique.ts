import { describe, expect, it } from 'vitest';
import {
  dispatchOutcome,
  ShouldBeUnique,
  ShouldBeUniqueUntilProcessing,
} from '../../../lib/index.js';
import { eventually } from '../../support/eventually.js';
import { byId, drained, gate, queueWith, useDate } from '../support/queue-app.js';

const outcomeOf = async (queue, data, options?) =>
  dispatchOutcome(await queue.add('report', data, options));

export function uniqueBehaviour(backend, via) {
  const unique = (options?, setup?) =>
    queueWith(backend, [ShouldBeUnique({ id: byId, via, ...options })], setup);

  describe('@ShouldBeUnique', () => {
    it('drops and reports a dispatch while the job waits or is delayed', async () => {
      const jobs = unique();
      const { queue } = await jobs.producer();
      const first = await queue.add('report', { id: 1 });
      await queue.add('report', { id: 2 }, { delay: 60_000 });

      const dropped = await queue.add('report', { id: '1', late: true });

      expect([first, dropped].map(dispatchOutcome)).toEqual(['queued', 'duplicate']);
      expect(dropped).toMatchObject({ id: first.id, data: { id: '1', late: true } });
      expect(await outcomeOf(queue, { id: 2 })).toBe('duplicate');
      expect(dispatchOutcome(await queue.add('other', { id: 1 }))).toBe('queued');
      expect(jobs.skipped).toEqual([
        { queue: jobs.name, name: 'report', id: '1' },
        { queue: jobs.name, name: 'report', id: '2' },
      ]);
      expect(await queue.count()).toBe(3);
    });

    it('holds the claim while the job runs, and ends it on success although the job is kept', async () => {
      const hold = gate();
      const jobs = unique({}, { handle: () => hold.opened });
      const { queue } = await jobs.worker();
      await queue.add('report', { id: 1 });
      await eventually(() => expect(jobs.started).toHaveLength(1));
      expect(await outcomeOf(queue, { id: 1 })).toBe('duplicate');

      hold.open();
      await drained(queue);

      expect(await queue.getCompletedCount()).toBe(1);
      expect(await outcomeOf(queue, { id: 1 })).toBe('queued');
    });

    it('holds the claim between retries, and ends it on the final failure', async () => {
      const jobs = unique({}, { handle: () => Promise.reject(new Error('no')) });
      const { queue } = await jobs.worker();
      const job = await queue.add('report', { id: 1 }, { attempts: 2, backoff: 60_000 });
      await eventually(() => expect(jobs.failed).toHaveLength(1));
      expect(await outcomeOf(queue, { id: 1 })).toBe('duplicate');

      await job.promote();
      await eventually(() => expect(jobs.failed).toHaveLength(2));

      expect(await outcomeOf(queue, { id: 1 })).toBe('queued');
    });

    it('ends the claim however another app removes the job', async () => {
      const jobs = unique();
      const [{ queue }, { queue: admin }] = [await jobs.producer(), await jobs.producer()];
      let job = await queue.add('report', { id: 1 });
      for (const remove of [
        () => admin.remove(job.id),
        () => admin.drain(true),
        () => admin.clean(-1000, 0, 'wait'),
        () => admin.obliterate({ force: true }),
      ]) {
        expect(await outcomeOf(queue, { id: 1 })).toBe('duplicate');
        await remove();
        job = await queue.add('report', { id: 1 });
        expect(dispatchOutcome(job)).toBe('queued');
      }
    });

    it("ends the claim at uniqueFor, and the old job never frees the new one's", async () => {
      const date = useDate();
      const jobs = unique({ uniqueFor: '1h' });
      const { queue } = await jobs.producer();
      await queue.add('report', { id: 1, old: true });
      date.setElapsed(3_599_999);
      expect(await outcomeOf(queue, { id: 1 })).toBe('duplicate');
      date.setElapsed(3_600_000);
      expect(await outcomeOf(queue, { id: 1 }, { delay: 60_000 })).toBe('queued');

      await jobs.worker();
      await eventually(async () => expect(await queue.getCompletedCount()).toBe(1));

      expect(await outcomeOf(queue, { id: 1 })).toBe('duplicate');
    });

    it('queues one job per identity from many callers in several apps', async () => {
      const jobs = unique();
      const apps = [await jobs.producer(), await jobs.producer({ namespace: 'another-app' })];

      const outcomes = await Promise.all(
        apps.flatMap(({ queue }) =>
          Array.from({ length: 50 }, (_, index) => outcomeOf(queue, { id: index % 5 })),
        ),
      );

      expect(outcomes.filter((outcome) => outcome === 'queued')).toHaveLength(5);
      expect(jobs.skipped).toHaveLength(95);
      expect(await apps[0].queue.count()).toBe(5);
    });

    it('leaves no claim behind a failed enqueue, and lets the next caller in', async () => {
      const { queue } = await unique().producer();

      const refused = queue.add('report', { id: 1 }, { priority: 0.5 });
      const next = outcomeOf(queue, { id: 1 });

      await expect(refused).rejects.toThrow(/Priority/);
      expect(await next).toBe('queued');
    });

    it("keeps the caller's jobId, and tells when BullMQ already has it", async () => {
      const { queue } = await unique().producer();
      expect(await outcomeOf(queue, { id: 1 }, { jobId: 'mine' })).toBe('queued');
      expect(await outcomeOf(queue, { id: 1 }, { jobId: 'mine' })).toBe('duplicate');
      expect(await outcomeOf(queue, { id: 1 }, { jobId: 'other' })).toBe('duplicate');
      expect((await queue.getJobs()).map((job) => job.id)).toEqual(['mine']);
    });

    it('works out the identity at dispatch only', async () => {
      let isBroken = false;
      const jobs = unique({ id: (data) => (isBroken ? data.missing.id : data.id) });
      const { queue } = await jobs.producer();
      await queue.add('report', { id: 1 });
      isBroken = true;
      await jobs.worker();
      await drained(queue);
      isBroken = false;

      expect(await queue.getCompletedCount()).toBe(1);
      expect(await outcomeOf(queue, { id: 1 })).toBe('queued');
    });

    it('keeps awkward ids and names apart', async () => {
      const long = 'x'.repeat(10_000);
      const ids = [
        'a:b',
        'a/b',
        '{a}',
        'a\nb',
        '🙂',
        '',
        ' ',
        '~',
        '\0',
        '\ud800',
        '\ud801',
        long,
        `${long}y`,
      ];
      const { queue } = await unique({ id: (data) => data.id ?? ids[data.index] }).producer();
      const dispatchAll = () => Promise.all(ids.map((_, index) => outcomeOf(queue, { index })));

      expect(new Set(await dispatchAll())).toEqual(new Set(['queued']));
      expect(new Set(await dispatchAll())).toEqual(new Set(['duplicate']));
      await queue.add('a/b', { id: 'c' });
      expect(dispatchOutcome(await queue.add('a', { id: 'b/c' }))).toBe('queued');
    });
  });

  describe('@ShouldBeUniqueUntilProcessing', () => {
    it("frees the identity as the handler starts, and leaves the next job's claim alone", async () => {
      const hold = gate();
      const policy = ShouldBeUniqueUntilProcessing({ id: byId, via });
      const jobs = queueWith(backend, [policy], { handle: () => hold.opened });
      const { queue } = await jobs.producer();
      await queue.add('report', { id: 1 });
      expect(await outcomeOf(queue, { id: 1 })).toBe('duplicate');
      await jobs.worker();
      await eventually(() => expect(jobs.started).toHaveLength(1));

      expect(await outcomeOf(queue, { id: 1 }, { delay: 60_000 })).toBe('queued');
      hold.open();
      await eventually(async () => expect(await queue.getCompletedCount()).toBe(1));

      expect(await outcomeOf(queue, { id: 1 })).toBe('duplicate');
    });
  });
}
