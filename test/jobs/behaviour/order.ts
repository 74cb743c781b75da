import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it, onTestFinished } from 'vitest';
import { currentLock, RetryAfter, ShouldBeUnique, WithoutOverlapping } from '../../../lib/index.js';
import { eventually } from '../../support/eventually.js';
import { jobsOf, numbersOf, range } from '../support/measures.js';
import { byId, drained, gate, parked, queueWith } from '../support/queue-app.js';

export function orderBehaviour(backend) {
  const ordered = (options?, ...others) =>
    queueWith(backend, [WithoutOverlapping({ id: byId, ordered: true }), ...others], options);

  function plainQueue(name) {
    const queue = new backend.Queue(name, { connection: backend.connection });
    onTestFinished(() => queue.close());
    return queue;
  }

  describe('ordered', () => {
    it.each([
      [
        'a producer that knows the policy',
        async (jobs) => (await jobs.producer()).queue,
        () => ({}),
      ],
      ['a plain Queue', (jobs) => plainQueue(jobs.name), () => ({})],
      [
        'a plain Queue with its own ids',
        (jobs) => plainQueue(jobs.name),
        (id, n) => ({ jobId: `${id}${-n}x` }),
      ],
    ])(
      'keeps the order of %s, on three workers and through retries',
      async (_, open, optionsOf) => {
        const ended = [];
        const handle = async ({ data, attemptsMade }) => {
          await sleep(data.n % 3);
          if (data.n % 7 === 2 && attemptsMade === 0) throw new Error('Try again');
          ended.push(data);
        };
        const jobs = ordered({ handle });
        const queue = await open(jobs);
        const add = (id, n) =>
          queue.add(
            n % 2 ? 'charge' : 'refund',
            { id, n },
            { attempts: 2, backoff: n % 2 ? 20 : 0, ...optionsOf(id, n) },
          );
        for (const n of range(15)) for (const id of 'ab') await add(id, n);
        await Promise.all(range(3).map(() => jobs.worker()));
        for (const n of range(15)) for (const id of 'ab') await add(id, 15 + n);
        await drained(queue);

        expect([numbersOf(ended, 'a'), numbersOf(ended, 'b')]).toEqual([range(30), range(30)]);
        expect(jobs.errors).toEqual([]);
      },
    );

    it('keeps the order of backlogs that take many steps to set aside', async () => {
      const jobs = ordered({ worker: { concurrency: 20 } });
      const { queue } = await jobs.producer();
      await queue.addBulk([...jobsOf('a', 700), ...jobsOf('b', 700), ...jobsOf('c', 1)]);

      const { worker } = await jobs.worker();
      await eventually(() => expect(numbersOf(jobs.finished, 'c')).toEqual([0]));
      await worker.close();

      const started = [...'ab'].map((id) => numbersOf(jobs.started, id));
      expect(started).toEqual(started.map(({ length }) => range(length)));
      expect(jobs.errors).toEqual([]);
    });

    it('gives each job a higher token and a signal of its own', async () => {
      const locks = [];
      const jobs = ordered({ handle: () => void locks.push(currentLock()) });
      const { queue } = await jobs.producer();
      await queue.addBulk(jobsOf('a', 200));
      await Promise.all([jobs.worker(), jobs.worker()]);
      await drained(queue);

      const tokens = locks.map(({ fencingToken }) => fencingToken);
      expect(numbersOf(jobs.finished, 'a')).toEqual(range(200));
      expect(tokens.slice(1).every((token, index) => token > tokens[index])).toBe(true);
      expect(new Set(locks.map(({ signal }) => signal)).size).toBe(200);
    });

    it('lets a job that fails for good free the line', async () => {
      const handle = ({ data }) => data.n === 0 && Promise.reject(new Error('Broken'));
      const jobs = ordered({ handle });
      const { queue } = await jobs.worker();

      await queue.addBulk(jobsOf('a', 2, 0, { attempts: 3, backoff: 20, removeOnFail: true }));
      await drained(queue);

      expect(numbersOf(jobs.started, 'a')).toEqual([0, 0, 0, 1]);
    });

    it('holds the line for a delay and for RetryAfter, and no other identity', async () => {
      const times = [];
      const handle = ({ data }) => {
        if (data.id === 'a' && times.push(Date.now()) === 1) throw new RetryAfter('200ms');
      };
      const jobs = ordered({ handle });
      const { queue } = await jobs.worker();

      const first = await queue.add('sync', { id: 'a', n: 0 }, { delay: 500 });
      await queue.add('sync', { id: 'a', n: 1 });
      const last = await queue.add('sync', { id: 'a', n: 2 }, { delay: 1200 });
      await queue.add('sync', { id: 'b', n: 0 }, { delay: 3_600_000 });
      await queue.add('sync', { id: 'c', n: 0 });
      await eventually(() => expect(jobs.finished).toHaveLength(5));

      expect(numbersOf(jobs.started, 'a')).toEqual([0, 0, 1, 2]);
      expect(times[0]).toBeGreaterThanOrEqual(first.timestamp + 500);
      expect(times[1]).toBeGreaterThanOrEqual(times[0] + 200);
      expect(times[3]).toBeGreaterThanOrEqual(last.timestamp + 1200);
      expect(jobs.failed).toEqual([]);
    });

    it('gives a job that a plain Queue delayed its place when it comes up', async () => {
      const jobs = ordered();
      const { queue } = await jobs.worker();
      const delayed = await plainQueue(jobs.name).add(
        'sync',
        { id: 'a', n: 1 },
        { delay: 3_600_000 },
      );
      await queue.add('sync', { id: 'a', n: 0 });
      await eventually(() => expect(jobs.finished).toHaveLength(1));

      await delayed.promote();
      await drained(queue);

      expect(numbersOf(jobs.started, 'a')).toEqual([0, 1]);
    });

    it('goes on past removed jobs, and gives an id that is used again a new place', async () => {
      const jobs = ordered();
      const { queue } = await jobs.worker();
      const add = (n, jobId, delay?) => queue.add('sync', { id: 'a', n }, { jobId, delay });
      const first = await add(0, 'first', 3_600_000);
      const second = await add(1, 'second');
      await add(2, 'third');
      await parked(queue, 3);

      await second.remove();
      await add(3, 'second');
      await parked(queue, 3);
      await first.remove();
      await drained(queue);

      expect(numbersOf(jobs.started, 'a')).toEqual([2, 3]);
    });

    it('keeps the order of a bulk whose first jobs are removed before a worker sees it', async () => {
      const jobs = ordered();
      const { queue } = await jobs.producer();
      const bulk = await queue.addBulk(jobsOf('a', 20));
      await queue.add('sync', { id: 'a', n: 20 });

      await Promise.all([bulk[0].remove(), bulk[1].remove()]);
      await jobs.worker();
      await drained(queue);

      expect(numbersOf(jobs.started, 'a')).toEqual(range(21).slice(2));
    });

    it('keeps the order when all waiting jobs are promoted by hand, or the queue is paused', async () => {
      const hold = gate();
      const jobs = ordered({ handle: () => hold.opened });
      const { queue } = await jobs.worker();
      await queue.addBulk(jobsOf('a', 20));
      for (const job of jobsOf('a', 5, 20)) await queue.add(job.name, job.data);
      await parked(queue, 24);

      await queue.promoteJobs();
      await parked(queue, 24);
      await queue.pause();
      hold.open();
      await eventually(async () => expect(await queue.getCompletedCount()).toBe(1));
      expect(jobs.started).toHaveLength(1);
      await queue.resume();
      await drained(queue);

      expect(numbersOf(jobs.started, 'a')).toEqual(range(25));
    });

    it.each([
      ['drain', (queue) => queue.drain(true)],
      ['obliterate', (queue) => queue.obliterate({ force: true })],
    ])('runs new jobs after %s', async (_, empty) => {
      const jobs = ordered();
      const { queue } = await jobs.worker();
      await queue.add('sync', { id: 'a', n: -1 }, { delay: 3_600_000 });
      await queue.addBulk(jobsOf('a', 80, 100));
      await parked(queue, 81);

      await empty(queue);
      await queue.addBulk(jobsOf('a', 3));
      await drained(queue);

      expect(numbersOf(jobs.started, 'a')).toEqual([0, 1, 2]);
    });

    it('stacks with unique', async () => {
      const hold = gate();
      const jobs = ordered({ handle: () => hold.opened }, ShouldBeUnique());
      const { queue } = await jobs.worker();

      for (const n of [0, 1, 2, 1, 3, 2]) await queue.add('sync', { id: 'a', n });
      hold.open();
      await drained(queue);

      expect(numbersOf(jobs.started, 'a')).toEqual([0, 1, 2, 3]);
    });

    it.each([{ priority: 1 }, { lifo: true }])(
      'refuses %o, which would pass the line',
      async (options) => {
        const { queue } = await ordered().producer();

        await expect(queue.add('sync', { id: 'a' }, options)).rejects.toThrow(/is ordered by/);
      },
    );

    it('dispatches a stored job again with the options that it was given', async () => {
      const { queue } = await ordered().producer();
      const bulk = await queue.addBulk(jobsOf('a', 20));
      const delayed = await queue.add('sync', { id: 'b' }, { delay: 5000 });

      const stored = await Promise.all([bulk[5], delayed].map(({ id }) => queue.getJob(id)));
      const [copy, later] = await Promise.all(
        stored.map((job) => queue.add(job.name, job.data, job.opts)),
      );

      expect(copy.id).not.toBe(bulk[5].id);
      expect(await copy.getState()).toBe('waiting');
      expect(later.opts.scheduling.delay).toBe(5000);
    });
  });
}
