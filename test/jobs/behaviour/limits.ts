import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import {
  currentLock,
  DebounceFor,
  MaxConcurrent,
  RateLimited,
  RetryAfter,
  ThrottlesExceptions,
  WithoutOverlapping,
} from '../../../lib/index.js';
import { eventually } from '../../support/eventually.js';
import {
  jobsOf,
  mostInSpan,
  mostStarts,
  numbersOf,
  peakMeter,
  range,
} from '../support/measures.js';
import { byId, drained, gate, parked, queueWith } from '../support/queue-app.js';

export function limitBehaviour(backend) {
  describe('@MaxConcurrent', () => {
    it('fills the limit of each plan and never passes it, on three workers', async () => {
      const { peaks, during } = peakMeter();
      const full = gate();
      const handle = ({ data }) =>
        during(data.id, async () => {
          if (peaks.free >= 1 && peaks.pro >= 3) full.open();
          await full.opened;
          await sleep(5);
        });
      const limit = ({ id }) => (id === 'pro' ? 3 : 1);
      const jobs = queueWith(backend, [MaxConcurrent(limit, { id: byId })], { handle });
      const [{ queue }] = await Promise.all(range(3).map(() => jobs.worker()));

      await queue.addBulk([...jobsOf('pro', 30), ...jobsOf('free', 10)]);
      await drained(queue);

      expect(peaks).toEqual({ free: 1, pro: 3 });
      expect((await queue.getCompleted()).map((job) => job.attemptsMade)).toEqual(
        Array(40).fill(1),
      );
      expect([...jobs.failed, ...jobs.errors]).toEqual([]);
    });

    it('shares one limit among ordered lines, with one start a job', async () => {
      const { peaks, during } = peakMeter();
      const handle = () => during('all', () => sleep(10));
      const policies = [WithoutOverlapping({ id: byId, ordered: true }), MaxConcurrent(2)];
      const jobs = queueWith(backend, policies, { handle });
      const { queue } = await jobs.worker();

      await queue.addBulk(range(8).flatMap((id) => jobsOf(id, 4)));
      await drained(queue);

      expect(peaks.all).toBe(2);
      for (const id of range(8)) expect(numbersOf(jobs.finished, id)).toEqual(range(4));
      expect(await mostStarts(queue)).toBe(1);
    });
  });

  describe('@RateLimited', () => {
    it('keeps each of two rates in every span, on two workers', async () => {
      const starts = [];
      const handle = ({ data }) => void starts.push({ id: data.id, at: Date.now() });
      const policies = [RateLimited(3, '300ms', { id: byId }), RateLimited(5, '200ms')];
      const jobs = queueWith(backend, policies, { handle });
      const [{ queue }] = await Promise.all([jobs.worker(), jobs.worker()]);

      await queue.addBulk([...jobsOf('a', 18), ...jobsOf('b', 6), ...jobsOf('c', 6)]);
      await drained(queue);

      const timesOf = (ids) => starts.filter(({ id }) => ids.includes(id)).map(({ at }) => at);
      expect(starts).toHaveLength(30);
      for (const id of 'abc') expect(mostInSpan(timesOf(id), 300)).toBeLessThanOrEqual(3);
      expect(mostInSpan(timesOf('abc'), 200)).toBeLessThanOrEqual(5);
    });

    it('lets a quiet identity use all at once, and a waiting job use up nothing else', async () => {
      const policies = [RateLimited(3, '1h', { id: byId }), RateLimited(6, '1h'), MaxConcurrent(4)];
      const jobs = queueWith(backend, policies);
      const { queue } = await jobs.worker();

      await queue.addBulk(jobsOf('a', 12));
      await parked(queue, 9);
      await queue.addBulk(jobsOf('b', 3));

      await eventually(() => expect(jobs.finished).toHaveLength(6));
      expect(jobs.finished.map(({ id }) => id).join('')).toBe('aaabbb');
    });

    it('holds back the identity, and no other, for a RetryAfter that uses no attempt', async () => {
      const starts = [];
      const handle = ({ data }) => {
        if (starts.push({ ...data, at: Date.now() }) === 1) throw new RetryAfter('1500ms');
      };
      const policies = [RateLimited(100, '1s', { id: byId }), RateLimited(1000, '1s')];
      const jobs = queueWith(backend, policies, { handle });
      const { queue } = await jobs.worker();
      const first = await queue.add('sync', { id: 'a', n: 0 });
      await parked(queue, 1);

      await queue.addBulk([...jobsOf('a', 1, 1), ...jobsOf('b', 1)]);
      await drained(queue);

      expect(starts.map(({ id }) => id)).toEqual(['a', 'b', 'a', 'a']);
      expect(starts[2].at - starts[0].at).toBeGreaterThanOrEqual(1495);
      expect((await queue.getJob(first.id)).attemptsMade).toBe(1);
      expect(jobs.failed).toEqual([]);
    });

    it('stacks with debounce, which replaces a job that waits for the rate', async () => {
      const jobs = queueWith(backend, [DebounceFor('10ms', { id: byId }), RateLimited(1, '2s')]);
      const { queue } = await jobs.worker();
      await queue.add('sync', { id: 'a', n: 0 });
      await eventually(() => expect(jobs.finished).toHaveLength(1));

      await queue.addBulk(jobsOf('a', 3, 1));
      await drained(queue);

      expect(numbersOf(jobs.finished, 'a')).toEqual([0, 3]);
    });
  });

  describe('@ThrottlesExceptions', () => {
    it('pauses an identity after failures in a row, and then lets one job try', async () => {
      const starts = [];
      const { peaks, during } = peakMeter();
      const handle = async ({ data }) => {
        if (data.id === 'b') return;
        const count = starts.push(Date.now());
        if (count === 3 || count === 4) await during('trial', () => sleep(50));
        if (count <= 3) throw new Error('Down');
      };
      const jobs = queueWith(backend, [ThrottlesExceptions(2, '1s', { id: byId })], { handle });
      const [{ queue }] = await Promise.all([jobs.worker(), jobs.worker()]);
      for (const n of [0, 1]) {
        await queue.add('sync', { id: 'a', n });
        await eventually(() => expect(jobs.failed).toHaveLength(n + 1));
      }

      await queue.addBulk([...jobsOf('a', 5, 2), ...jobsOf('b', 1)]);
      await drained(queue);

      expect(jobs.started[2].id).toBe('b');
      expect(starts[2] - starts[1]).toBeGreaterThanOrEqual(995);
      expect(starts[3] - starts[2]).toBeGreaterThanOrEqual(1045);
      expect(peaks.trial).toBe(1);
      expect([jobs.failed.length, await queue.getCompletedCount()]).toEqual([3, 5]);
    });
  });

  describe('the key option', () => {
    it('shares one lock among two queues and LockService', async () => {
      const { peaks, during } = peakMeter();
      const tokens = [];
      const handle = () => during('all', () => sleep(5, tokens.push(currentLock().fencingToken)));
      const policy = () => [WithoutOverlapping({ key: 'account', id: byId })];
      const charges = queueWith(backend, policy(), { handle });
      const refunds = queueWith(backend, policy(), { handle, store: charges.store });
      const [first, second] = [await charges.worker(), await refunds.worker()];
      const lock = await first.locks.acquire('account:7');

      for (const { queue } of [first, second]) await queue.addBulk(jobsOf(7, 5));
      for (const { queue } of [first, second]) await parked(queue, 5);
      expect(tokens).toEqual([]);
      await lock.release();
      for (const { queue } of [first, second]) await drained(queue);

      expect(peaks.all).toBe(1);
      expect(tokens).toHaveLength(10);
      expect(tokens).toEqual([...new Set(tokens)].sort());
    });
  });
}
