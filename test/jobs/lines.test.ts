import { describe, expect, it } from 'vitest';
import {
  MaxConcurrent,
  RateLimited,
  RetryAfter,
  ThrottlesExceptions,
  WithoutOverlapping,
} from '../../lib/index.js';
import { lineName } from '../../lib/jobs/lines/labels.js';
import { openLines } from '../../lib/jobs/lines/open-lines.js';
import { systemClock } from '../../lib/support/clock.js';
import { eventually } from '../support/eventually.js';
import { unreliableStore } from '../support/unreliable-store.js';
import { useRedis } from './support/backends.js';
import { jobsOf, mostStarts, numbersOf, peakMeter, range } from './support/measures.js';
import { POLICIES } from './support/policies.js';
import { byId, drained, gate, parked, queueWith } from './support/queue-app.js';

const backend = useRedis();

it('keeps ordered jobs waiting in their order while the store of their rate is down', async () => {
  const store = unreliableStore(systemClock).link();
  const jobs = queueWith(backend, [...POLICIES.ordered(), RateLimited(100, '1s')], { store });
  const [{ queue }] = await Promise.all([jobs.worker(), jobs.worker()]);

  store.faults.isDown = true;
  await queue.addBulk(jobsOf('a', 14));
  await parked(queue, 14);
  store.faults.isDown = false;
  await drained(queue);

  expect(numbersOf(jobs.finished, 'a')).toEqual(range(14));
  expect(await mostStarts(queue)).toBe(1);
});

it('has another worker open the lines of one that shuts down', async () => {
  const jobs = queueWith(backend, [RateLimited(1, '1s')]);
  const first = await jobs.worker();
  await first.queue.addBulk(jobsOf('a', 2));
  await eventually(() => expect(jobs.finished).not.toEqual([]));

  await first.app.close();
  await drained((await jobs.worker()).queue);

  expect(jobs.finished).toHaveLength(2);
});

it('follows a deploy that changes the policies, for the jobs that were added before', async () => {
  const before = queueWith(backend, [RateLimited(1, '1d'), MaxConcurrent(5)]);
  const first = await before.worker();
  await first.queue.addBulk(jobsOf('a', 6));
  await parked(first.queue, 5);
  await first.app.close();
  const { peaks, during } = peakMeter();
  const handle = () => during('all', () => new Promise(setImmediate));
  const after = queueWith(backend, [MaxConcurrent(1)], { name: before.name, handle });
  const { queue } = await after.worker();

  await queue.promoteJobs();
  await drained(queue);

  expect([after.finished.length, peaks.all]).toEqual([5, 1]);
});

it('serves another id beside a flood, with no word of a drained queue', async () => {
  const hold = gate();
  const jobs = queueWith(backend, POLICIES.ordered(), {
    handle: ({ data }) => data.id === 'flood' && hold.opened,
    worker: { autorun: false },
  });
  const { queue, worker } = await jobs.worker();
  await queue.addBulk([...jobsOf('flood', 1600), ...jobsOf('other', 1)]);
  const seen = [];
  worker.on('drained', () => seen.push('drained')).on('active', ({ data }) => seen.push(data.id));

  void worker.run();

  await eventually(() => expect(jobs.finished).toHaveLength(1));
  expect([seen.slice(0, 2), jobs.errors]).toEqual([['flood', 'other'], []]);
  await queue.drain(true);
});

it('goes on through a flood although the reply to another step comes with that to its fetch', async () => {
  const hold = gate();
  const jobs = queueWith(backend, POLICIES.ordered(), {
    handle: ({ data }) => data.id === 'flood' && hold.opened,
    worker: { autorun: false },
  });
  const { queue, worker } = await jobs.worker();
  await queue.addBulk([...jobsOf('flood', 600), ...jobsOf('other', 1)]);
  const store = openLines(worker);
  const [exchange, both] = [store.exchange.bind(store), gate()];
  let isHeld = false;
  store.exchange = async (terms, batch) => {
    const reply = await exchange(terms, batch);
    if (isHeld) both.open();
    else if (reply.hasMore) store.send('summary', {});
    isHeld ||= reply.hasMore;
    if (isHeld) await both.opened;
    return reply;
  };
  const seen = [];
  worker.on('drained', () => seen.push('drained')).on('active', ({ data }) => seen.push(data.id));

  void worker.run();

  await eventually(() => expect(seen.slice(0, 2)).toEqual(['flood', 'other']));
  await queue.drain(true);
});

it('fails a job whose data gives no id, and runs it once that is mended', async () => {
  const jobs = queueWith(backend, POLICIES.ordered());
  const { queue } = await jobs.worker();
  const job = await backend.Queue.prototype.add.call(queue, 'sync', {});
  await eventually(() =>
    expect(jobs.failed).toMatchObject([{ error: { code: 'INVALID_JOB_ID' } }]),
  );

  await job.updateData({ id: 'a' });
  await job.retry();

  await eventually(() => expect(jobs.started).toEqual([{ id: 'a' }]));
});

describe('a limit function', () => {
  it('may be async, gets the processor, and its newest answer holds for jobs that wait', async () => {
    const holds = range(6).map(gate);
    const limit = async (_data, processor) => processor.plan;
    const handle = ({ data }) => holds[data.n].opened;
    const jobs = queueWith(backend, [MaxConcurrent(limit, { id: byId })], { handle });
    const { app, queue } = await jobs.worker();
    const settlesAt = (active, delayed) =>
      eventually(async () =>
        expect(await queue.getJobCounts('active', 'delayed')).toEqual({ active, delayed }),
      );
    app.get(jobs.Handler).plan = 1;
    await queue.addBulk(jobsOf('a', 6));
    await settlesAt(1, 5);

    app.get(jobs.Handler).plan = 3;
    holds[0].open();
    await eventually(() => expect(jobs.started).toHaveLength(4));
    app.get(jobs.Handler).plan = 1;
    holds[1].open();

    await settlesAt(2, 2);
    expect(jobs.started).toHaveLength(4);
  });

  it('that throws has the jobs wait, and is reported as what it is', async () => {
    const errors = [];
    let isDown = true;
    const max = async () => (isDown ? Promise.reject(new Error('No plans')) : 10);
    const jobs = queueWith(backend, [RateLimited(max, '1m', { id: byId })], {
      onError: (error) => errors.push(error.message),
    });
    const { queue } = await jobs.worker();

    await queue.addBulk(jobsOf('a', 3));
    const name = lineName('rate.*.each.60000.1', 'a');
    await eventually(async () =>
      expect(await openLines(queue).run('read', { name })).toMatchObject({
        closed: 'limit',
        length: 3,
      }),
    );
    isDown = false;
    await drained(queue);

    expect(errors[0]).toMatch(/The limit of @RateLimited on Handler threw: No plans/);
    expect([jobs.finished.length, jobs.failed.length]).toEqual([3, 0]);
  });
});

describe('a rate', () => {
  it('counts the cost of each job, and fails one that could never start', async () => {
    const jobs = queueWith(backend, [RateLimited(10, '1h', { cost: (data) => data.n })]);
    const { queue } = await jobs.worker();

    for (const [count, n] of [11, 6, 4].entries()) {
      await queue.add('sync', { id: 'a', n });
      await eventually(() => expect(jobs.failed.length + jobs.finished.length).toBe(count + 1));
    }
    await queue.add('sync', { id: 'a', n: 1 });
    await parked(queue, 1);

    expect(numbersOf(jobs.finished, 'a')).toEqual([6, 4]);
    expect(jobs.failed[0].error.message).toMatch(/costs 11, and @RateLimited on Handler allows 10/);
  });

  it('is not held back by a RetryAfter with holdRate: false', async () => {
    const handle = ({ data }) => {
      if (data.id === 'busy') throw new RetryAfter('3600', { holdRate: false });
    };
    const policies = [WithoutOverlapping({ id: byId, ordered: true }), RateLimited(100, '1m')];
    const jobs = queueWith(backend, policies, { handle });
    const { queue } = await jobs.worker();
    await queue.addBulk(jobsOf('busy', 2));
    await parked(queue, 2);

    await queue.addBulk(jobsOf('healthy', 3));

    await eventually(() => expect(numbersOf(jobs.finished, 'healthy')).toEqual(range(3)));
    expect(numbersOf(jobs.started, 'busy')).toEqual([0]);
  });
});

it('tells when a breaker opens and closes', async () => {
  const handle = ({ attemptsMade }) => attemptsMade < 2 && Promise.reject(new Error('Down'));
  const jobs = queueWith(backend, [ThrottlesExceptions(1, '20ms', { id: byId })], { handle });
  const { queue, events, logs } = await jobs.worker();
  const heard = [];
  for (const name of ['BreakerOpened', 'BreakerClosed']) {
    events.on(name, (event) => heard.push([name, event]));
  }

  await queue.add('sync', { id: 'acme' }, { attempts: 3 });
  await drained(queue);

  const subject = { queue: jobs.name, policy: '@ThrottlesExceptions on Handler', id: 'acme' };
  const opened = ['BreakerOpened', { ...subject, until: expect.any(Date) }];
  expect(heard).toEqual([opened, opened, ['BreakerClosed', subject]]);
  expect(logs.join()).toMatch(/pauses "acme" for 20ms.*lets "acme" go on/);
});
