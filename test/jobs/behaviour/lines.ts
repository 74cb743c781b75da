import { randomUUID } from 'node:crypto';
import { WaitingChildrenError } from 'bullmq';
import { describe, expect, it, onTestFinished } from 'vitest';
import {
  MaxConcurrent,
  RateLimited,
  ThrottlesExceptions,
  WithoutOverlapping,
} from '../../../lib/index.js';
import { lineName } from '../../../lib/jobs/lines/labels.js';
import { openLines } from '../../../lib/jobs/lines/open-lines.js';
import { eventually } from '../../support/eventually.js';
import { jobsOf, mostStarts, numbersOf, range } from '../support/measures.js';
import { byId, drained, gate, parked, queueWith } from '../support/queue-app.js';

/** What the lines promise beside order and limits, which also proves our use of BullMQ's inside. */
export function lineBehaviour(backend) {
  const ordered = (settings?, options?) =>
    queueWith(backend, [WithoutOverlapping({ id: byId, ordered: true, ...options })], settings);
  const orderOf = (id) => ({ name: lineName('overlap.*.each', id) });

  describe('a job that waits in line', () => {
    it("uses no start and none of the worker's limiter", async () => {
      const hold = gate();
      // A start for each wait would make 23. It is not 12, since BullMQ can sleep on a spent limiter
      // while the job that spent it is still on its way to the worker.
      const worker = { maxStartedAttempts: 1, limiter: { max: 13, duration: 3_600_000 } };
      const jobs = ordered({ handle: () => hold.opened, worker });
      const { queue } = await jobs.worker();

      await queue.addBulk(jobsOf('a', 12));
      await parked(queue, 11);
      hold.open();
      await drained(queue);

      expect(numbersOf(jobs.finished, 'a')).toEqual(range(12));
      expect(await mostStarts(queue)).toBe(1);
      expect((await queue.getCompleted()).filter(({ opts }) => opts.delay)).toEqual([]);
    });

    it('takes turns with new jobs once it is next, and does not queue again', async () => {
      const hold = gate();
      const handle = ({ data }) => data.id === 'a' && hold.opened;
      const jobs = ordered({ handle, worker: { concurrency: 2 } });
      const { queue, worker } = await jobs.worker();
      await queue.addBulk(jobsOf('a', 6));
      await parked(queue, 5);
      await worker.pause(true);
      worker.concurrency = 1;

      await queue.addBulk(range(30).flatMap((id) => jobsOf(id, 1)));
      hold.open();
      await eventually(() => expect(worker.isRunning()).toBe(false));
      await worker.resume();
      await drained(queue);

      const turns = jobs.started.map(({ id }) => (id === 'a' ? 'a' : '-')).join('');
      expect(turns).toMatch(/^a(-?a-|-a){1}(-?a){4}-{20,}$/);
      expect(turns.slice(1)).not.toContain('aa');
    });

    it('goes by its priority', async () => {
      const hold = gate();
      const jobs = queueWith(backend, [MaxConcurrent(1)], { handle: () => hold.opened });
      const { queue } = await jobs.worker();
      await queue.addBulk(jobsOf('low', 10, 0, { priority: 100 }));
      await parked(queue, 9);

      await queue.add('sync', { id: 'high' }, { priority: 1 });
      await parked(queue, 10);
      hold.open();
      await drained(queue);

      expect(jobs.started[1].id).toBe('high');
      expect(numbersOf(jobs.started, 'low')).toEqual(range(10));
    });

    it('falls due within the hour, and runs after promoteJobs() once its policy is gone', async () => {
      const before = queueWith(backend, [RateLimited(1, '1d')]);
      const first = await before.worker();
      await first.queue.addBulk(jobsOf('a', 4));
      await parked(first.queue, 3);
      await first.app.close();
      const after = queueWith(backend, [], { name: before.name });
      const { queue } = await after.worker();
      const probe = new backend.Worker(before.name, null, { connection: backend.connection });
      onTestFinished(() => probe.close());

      await probe.getNextJob('token', { block: false });
      expect(probe.blockUntil).toBeGreaterThan(Date.now());
      expect(probe.blockUntil).toBeLessThan(Date.now() + 3_600_000);
      await queue.promoteJobs();
      await drained(queue);

      expect(after.finished).toHaveLength(3);
    });

    it('has a job scheduler make no further job', async () => {
      const hold = gate();
      const jobs = queueWith(backend, [WithoutOverlapping()], { handle: () => hold.opened });
      const { queue } = await jobs.worker();

      await queue.upsertJobScheduler('tick', { every: 20 });
      const line = { name: lineName('overlap.*.all', 'tick') };
      await eventually(async () =>
        expect((await openLines(queue).run('read', line)).length).toBe(1),
      );
      await queue.add('other', {}, { delay: 100 });
      await eventually(() => expect(jobs.started).toHaveLength(2));

      expect(await queue.getDelayedCount()).toBe(1);
      await queue.removeJobScheduler('tick');
    });

    it('is counted exactly, and no longer once it is removed', async () => {
      const jobs = ordered({ handle: () => Promise.reject(new Error('Down')) });
      const [{ queue }] = await Promise.all([jobs.worker(), jobs.worker()]);
      const id = 'https://example.com/ü hook';
      const read = () => openLines(queue).run('read', orderOf(id));
      const first = await queue.add('sync', { id }, { attempts: 2, backoff: 3_600_000 });
      const [second, third, fourth] = await queue.addBulk(jobsOf(id, 30));
      await parked(queue, 31);

      await Promise.all([third.remove(), queue.remove(fourth.id)]);

      expect(await read()).toMatchObject({
        length: 28,
        nextId: second.id,
        holders: [{ id: first.id, isRunning: false, dueAt: expect.any(Number) }],
      });
      await queue.obliterate({ force: true });
      expect(await read()).toMatchObject({ length: 0 });
    });
  });

  it('keeps a job that was retrying before there were lines ahead of later ones', async () => {
    const jobs = ordered();
    const { queue } = await jobs.producer();
    const first = await queue.add('sync', { id: 'a', n: 0 }, { attempts: 2, backoff: 3_600_000 });
    const earlier = new backend.Worker(jobs.name, null, { connection: backend.connection });
    await (await earlier.getNextJob('token')).moveToFailed(new Error('Down'), 'token', false);
    await earlier.close();
    await queue.add('sync', { id: 'a', n: 1 });

    await jobs.worker();
    await parked(queue, 2);
    await first.promote();
    await drained(queue);

    expect(numbersOf(jobs.started, 'a')).toEqual([0, 1]);
  });

  it('stores nothing of a bulk that BullMQ refuses', async () => {
    const { queue } = await ordered().producer();

    await expect(
      queue.addBulk([...jobsOf('a', 20), ...jobsOf('b', 1, 0, { jobId: '7' })]),
    ).rejects.toThrow();

    expect(await queue.getJobCountByTypes('delayed')).toBe(0);
    expect(await queue.count()).toBe(0);
  });

  it('lets an endless delay hold its own line, and no other', async () => {
    const jobs = ordered();
    const { queue } = await jobs.worker();
    const first = await queue.add('sync', { id: 'a' }, { delay: Infinity });
    await queue.add('sync', { id: 'b' });
    await eventually(() => expect(jobs.started).toEqual([{ id: 'b' }]));

    await first.promote();
    await drained(queue);

    expect([jobs.started, jobs.errors]).toEqual([[{ id: 'b' }, { id: 'a' }], []]);
  });

  it('lets a parent wait for a child of its own id, and then go before later jobs', async () => {
    const order = [];
    const handle = async (job, { token }) => {
      order.push(job.name);
      if (order.length > 1) return;
      const parent = { id: job.id, queue: job.queueQualifiedName };
      await queue.add('child', { id: 'a' }, { parent });
      await queue.addBulk(jobsOf('a', 2));
      await parked(queue, 3);
      if (await job.moveToWaitingChildren(token)) throw new WaitingChildrenError();
    };
    const { queue } = await ordered({ handle }).worker();

    await queue.add('parent', { id: 'a' });

    await eventually(() => expect(order).toEqual(['parent', 'child', 'parent', 'sync', 'sync']));
  });

  it.each([
    ['promote', (job) => job.promote()],
    ['changeDelay', (job) => job.changeDelay(0)],
  ])('lets %s end the delay that holds a line', async (_, hurry) => {
    const jobs = ordered();
    const { queue } = await jobs.worker();
    const first = await queue.add('sync', { id: 'a', n: 0 }, { delay: 3_600_000 });
    await queue.add('sync', { id: 'a', n: 1 });
    await parked(queue, 2);

    await hurry(first);
    await drained(queue);

    expect(numbersOf(jobs.started, 'a')).toEqual([0, 1]);
  });

  describe("onFailure: 'pause'", () => {
    async function failFirst(opts) {
      const handle = () => jobs.started.length <= 2 && Promise.reject(new Error('Refused'));
      const jobs = ordered({ handle }, { onFailure: 'pause' });
      const { queue, events } = await jobs.worker();
      const paused = [];
      events.on('LinePaused', (event) => paused.push(event));
      const [first] = await queue.addBulk(jobsOf('a', 3, 0, { attempts: 2, ...opts }));
      const event = { queue: jobs.name, id: 'a', jobId: first.id };
      await eventually(() => expect(paused).toMatchObject([event]));
      const resume = () => openLines(queue).run('pause', { ...orderOf('a'), isPaused: false });
      return { jobs, queue, first, resume };
    }

    it('stops the line at a job that fails for good, which goes first if it is retried', async () => {
      const { jobs, queue, first, resume } = await failFirst({});

      await first.retry();
      await resume();
      await drained(queue);

      expect(numbersOf(jobs.started, 'a')).toEqual([0, 0, 0, 1, 2]);
    });

    it('does so for a job that is removed as it fails', async () => {
      const { jobs, queue, resume } = await failFirst({ removeOnFail: true });
      expect(await openLines(queue).run('read', orderOf('a'))).toMatchObject({
        isPaused: true,
        length: 2,
      });

      await resume();
      await drained(queue);

      expect(numbersOf(jobs.started, 'a')).toEqual([0, 0, 1, 2]);
    });
  });

  it('lets a waiting job be failed with no worker, and a running one not', async () => {
    const hold = gate();
    const jobs = ordered({ handle: () => hold.opened });
    const { queue } = await jobs.worker();
    const [first, second] = await queue.addBulk(jobsOf('a', 3));
    await parked(queue, 2);
    const token = randomUUID();
    const seize = ({ id, timestamp }) =>
      openLines(queue).run('seize', { id, timestamp: String(timestamp), token, lockMs: 30_000 });

    expect([await seize(first), await seize(second)]).toEqual([false, true]);
    await second.moveToFailed(new Error('Skipped'), token, false);
    hold.open();
    await drained(queue);

    expect(numbersOf(jobs.started, 'a')).toEqual([0, 2]);
  });

  it('holds the jobs of a flow to their lines', async () => {
    const hold = gate();
    const jobs = queueWith(backend, [ThrottlesExceptions(1, '1h'), MaxConcurrent(1)], {
      handle: () => hold.opened,
    });
    const { queue } = await jobs.worker();
    const flows = new backend.FlowProducer({ connection: backend.connection });
    onTestFinished(() => flows.close());
    const node = (n) => ({ name: 'sync', queueName: jobs.name, data: { id: 'a', n } });

    await flows.add({ ...node(3), children: range(3).map(node) });
    await parked(queue, 2);
    hold.open();

    await eventually(() => expect(numbersOf(jobs.finished, 'a')).toEqual(range(4)));
  });
}
