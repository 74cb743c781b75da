import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { MaxConcurrent, memoryStore, RateLimited, WithoutOverlapping } from '../../lib/index.js';
import { JOB_REPORTS } from '../../lib/nest/jobs/index.js';
import { readWaiting } from '../../lib/jobs/lines/line-report.js';
import { RUNTIME } from '../../lib/nest/tokens.js';
import { systemClock } from '../../lib/support/clock.js';
import { boot } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { unreliableStore } from '../support/unreliable-store.js';
import { useRedis } from './support/backends.js';
import { jobsOf, mostStarts, numbersOf, range } from './support/measures.js';
import { POLICIES } from './support/policies.js';
import { byId, drained, gate, queueWith } from './support/queue-app.js';

const backend = useRedis();

const parked = (queue, count) =>
  eventually(async () => expect(await queue.getDelayedCount()).toBe(count));

/** A bulk of jobs with their own ids, which is not held back and so joins its line job by job. */
const singly = (jobs) =>
  jobs.map((job) => ({ ...job, opts: { jobId: `${job.data.id}-${job.data.n}` } }));

describe('a store that loses its data', () => {
  it.each(['ordered', 'unordered', 'slots'])(
    'strands no job under the policy "%s"',
    async (policy) => {
      const stores = unreliableStore(systemClock);
      const hold = gate();
      const jobs = queueWith(backend, POLICIES[policy](), {
        store: stores.link(),
        handle: () => hold.opened,
      });
      const { queue } = await jobs.worker();
      await queue.addBulk(singly(jobsOf('a', 100)));
      await queue.addBulk(jobsOf('a', 20, 100));
      await parked(queue, policy === 'slots' ? 118 : 119);

      stores.loseData();
      hold.open();
      await drained(queue);

      expect(await queue.getCompletedCount()).toBe(120);
      if (policy === 'ordered') expect(numbersOf(jobs.finished, 'a')).toEqual(range(120));
    },
  );

  it('strands no job when only the pages of a long line are evicted', async () => {
    const memory = memoryStore();
    const store = {
      name: 'evicting',
      scope: 'cluster',
      read: (keys) => memory.read(keys),
      swap: (...args) => memory.swap(...args),
      write: async (key, ...rest) => void (key.includes(':page:') || memory.write(key, ...rest)),
    };
    const hold = gate();
    const jobs = queueWith(backend, POLICIES.unordered(), { store, handle: () => hold.opened });
    const { queue } = await jobs.worker();
    await queue.addBulk(singly(jobsOf('a', 110)));
    await parked(queue, 109);

    hold.open();
    await drained(queue);

    expect(jobs.finished).toHaveLength(110);
  });
});

it('keeps the order of jobs that arrive while the store is down', async () => {
  const store = unreliableStore(systemClock).link();
  const jobs = queueWith(backend, POLICIES.ordered(), { store });
  const [{ queue }] = await Promise.all([jobs.worker(), jobs.worker()]);

  store.faults.isDown = true;
  await queue.addBulk(jobsOf('a', 14));
  await eventually(async () => expect(await queue.getActiveCount()).toBe(10));
  store.faults.isDown = false;
  await drained(queue);

  expect(numbersOf(jobs.finished, 'a')).toEqual(range(14));
  expect(jobs.failed).toEqual([]);
});

it('starts no job on a place under a rate that has passed to another', async () => {
  const stores = unreliableStore(systemClock);
  const times = [];
  const handle = () => void times.push(Date.now());
  const jobs = queueWith(backend, [RateLimited(1, '600ms')], {
    handle,
    worker: { concurrency: 1 },
  });
  const link = stores.link();
  const [isAsked, isAnswered] = [gate(), gate()];
  // The first worker is given its place at once, and hears only later that nobody is in line.
  const read = async (keys) => {
    const reply = await link.read(keys);
    if (keys[0]?.includes(':line:')) await Promise.all([isAsked.open(), isAnswered.opened]);
    return reply;
  };
  const { queue } = await jobs.worker({ store: { ...link, read } });
  await queue.add('sync', { n: 0 });
  await isAsked.opened;
  await jobs.worker({ store: stores.link() });
  await queue.add('sync', { n: 1 });
  await eventually(() => expect(times).toHaveLength(1));

  isAnswered.open();
  await drained(queue);

  expect(times[1] - times[0]).toBeGreaterThanOrEqual(600);
  expect(jobs.failed).toEqual([]);
});

it('has another worker take over the lines of one that shuts down', async () => {
  const jobs = queueWith(backend, [RateLimited(1, '2s')]);
  const first = await jobs.worker();
  await first.queue.addBulk(jobsOf('a', 2));
  await parked(first.queue, 1);

  await first.app.close();
  await drained((await jobs.worker()).queue);

  expect(jobs.finished).toHaveLength(2);
});

it('frees parked jobs after a deploy that removes their policy, and no job that the app delayed', async () => {
  const before = queueWith(backend, POLICIES.unordered());
  const { queue } = await before.producer();
  await queue.addBulk(jobsOf('a', 20));
  await queue.add('sync', { id: 'far' }, { delay: 20 * 365 * 86_400_000 });

  const after = queueWith(backend, [], { name: before.name });
  await after.worker();

  await eventually(() => expect(after.finished).toHaveLength(20));
  await parked(queue, 1);
});

it('runs a job that a worker of 0.1 parked', async () => {
  const jobs = queueWith(backend, POLICIES.unordered());
  const { queue } = await jobs.producer();
  await queue.addBulk(jobsOf('a', 3));
  const old = new backend.Worker(jobs.name, null, { connection: backend.connection });
  for (const n of range(3)) {
    await (await old.getNextJob(`${n}`)).moveToDelayed(Date.now() + 200, `${n}`);
  }
  await old.close();

  await jobs.worker();
  await drained(queue);

  expect(jobs.finished).toHaveLength(3);
});

it('costs the store no more for each job of a long line than of a short one', async () => {
  async function trafficPerJob(count) {
    const store = unreliableStore(systemClock).link();
    const [hold, measured] = [gate(), gate()];
    const sizes = [];
    const handle = async () => {
      await hold.opened;
      if (sizes.push(store.traffic.size) === 100) await sleep(0, measured.open());
    };
    const jobs = queueWith(backend, POLICIES.unordered(), {
      store,
      handle,
      worker: { concurrency: 50 },
    });
    const { queue, app } = await jobs.worker();
    await queue.addBulk(singly(jobsOf('a', count)));
    await parked(queue, count - 1);
    hold.open();
    await measured.opened;
    expect(await mostStarts(queue)).toBe(2);
    await app.close();
    // The median leaves out a sweep, whose share of the time is fixed.
    return range(99)
      .map((n) => sizes[n + 1] - sizes[n])
      .sort((a, b) => a - b)[50];
  }

  expect(await trafficPerJob(3000)).toBeLessThan(1.5 * (await trafficPerJob(200)));
});

it('tells any process of the longest lines, and what they wait for', async () => {
  const hold = gate();
  const policies = [
    RateLimited(1, '1h', { id: byId, job: 'mail' }),
    MaxConcurrent(2, { job: 'export' }),
    WithoutOverlapping({ id: byId, ordered: true, job: 'sync' }),
  ];
  const jobs = queueWith(backend, policies, {
    handle: (job) => job.name === 'export' && hold.opened,
  });
  const { queue } = await jobs.worker();
  const named = (name, list) => list.map((job) => ({ ...job, name }));
  await queue.addBulk([...named('mail', jobsOf('acme', 31)), ...named('export', jobsOf('x', 7))]);
  await queue.addBulk(jobsOf('later', 2, 0, { delay: 3_600_000 }));
  const { app } = await boot([], { store: jobs.store });

  await eventually(async () =>
    expect(await app.get(JOB_REPORTS).lines()).toMatchObject([
      {
        queue: jobs.name,
        policy: '@RateLimited on Handler',
        id: 'acme',
        length: 30,
        waitsFor: 'rate',
      },
      { policy: '@MaxConcurrent on Handler', id: '*', length: 5, waitsFor: 'slot', opensAt: null },
      { policy: '@WithoutOverlapping on Handler', id: 'later', length: 2, waitsFor: 'delay' },
    ]),
  );
  expect(await readWaiting(app.get(RUNTIME))).toMatchObject([{ queue: jobs.name, jobs: 37 }]);
  const [{ opensAt, waitingSince }] = await app.get(JOB_REPORTS).lines();
  expect((opensAt - waitingSince) / 3_600_000).toBeCloseTo(1, 1);
});
