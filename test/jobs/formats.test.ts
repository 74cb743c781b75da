import { expect, it } from 'vitest';
import { DebounceFor, memoryStore, ShouldBeUnique, WithoutOverlapping } from '../../lib/index.js';
import { boot } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { useRedis } from './support/backends.js';
import { byId, drained, queueWith, useDate } from './support/queue-app.js';

// Jobs and records outlive a deploy. A change here needs a new version and docs/internals/job-formats.md.

const backend = useRedis();
const lock = [1, expect.any(Number), []];
const NOW = 1_800_000_000_000;
const OWNER = /^[\w-]{12}\.\w+$/;

/** A store that remembers the last record written under each key but the cluster's own. */
function recording() {
  const store = memoryStore();
  const written = {};
  const swap = store.swap.bind(store);
  store.swap = (key, expected, next, ttlMs) => {
    if (!/:(replicas|switches):all$/.test(key)) written[key] = JSON.parse(next);
    return swap(key, expected, next, ttlMs);
  };
  return { store, written };
}

it('stores jobs in format 1', async () => {
  useDate(NOW);
  const jobs = queueWith(backend, [
    ShouldBeUnique({ job: 'report', uniqueFor: '1h' }),
    DebounceFor('2s', { job: 'reindex', id: byId, maxWait: '3s' }),
    WithoutOverlapping({ job: 'report' }),
  ]);
  const { queue } = await jobs.producer();
  const store = async (name, data) => queue.getJob((await queue.add(name, data)).id);

  const report = await store('report', { month: 1 });
  const first = await store('reindex', { id: 'a/b' });
  const [second, third] = [await store('reindex', { id: 7 }), await store('reindex', { id: 7 })];

  expect(report.id).toMatch(OWNER);
  expect(report.deduplicationId).toBe(report.opts.scheduling.key);
  expect(report.opts.scheduling).toEqual({
    v: 1,
    key: 'report/IqYRB7ujrB8Y-6T6hYiLzXm993Px9vOgv10o0rdGRJM',
    lines: expect.stringMatching(/^[\w-]{6} n1:overlap\.report\.all:report$/),
    until: NOW + 3_600_000,
  });
  expect(first.deduplicationId).toBe('reindex/~bffO4kx2J8hRfHO_XxDKZ34QtliqLmucROKASr69VnE');
  expect(third.id.split('~')).toEqual([second.id, expect.stringMatching(OWNER)]);
  expect(third.opts.scheduling).toEqual({
    v: 1,
    key: 'reindex/7',
    lines: expect.stringMatching(/^[\w-]{6} d1:debounce\.reindex\.each:reindex%2f;7$/),
    burst: { rank: expect.any(Number), dueAt: NOW + 2000, deadline: NOW + 3000 },
  });
});

it('stores records in format 1', async () => {
  const { store, written } = recording();
  const policies = [
    DebounceFor('1ms', { id: byId, via: 'side' }),
    WithoutOverlapping({ via: 'side' }),
  ];
  const jobs = queueWith(backend, policies, { store, stores: { side: store } });
  const { app, queue } = await jobs.worker();
  const [, job] = await Promise.all([queue.add('a', { id: 1 }), queue.add('a', { id: 1 })]);
  await drained(queue);
  await app.close();

  expect(written).toEqual({
    [`scheduling:bullmq:dispatch:bull:${jobs.name}/a/1`]: lock,
    [`scheduling:bullmq:claim:bull:${jobs.name}/a/1`]: { v: 1, jobId: job.id, retired: true },
    [`scheduling:bullmq:overlap:bull:${jobs.name}/a/*`]: lock,
    [`scheduling:bullmq:collapsed:debounce/bull:${jobs.name}/`]: {
      v: 1,
      count: 1,
      since: expect.any(Number),
    },
  });
});

it('stores the calls of a method in format 1', async () => {
  class Cache {
    @DebounceFor('1ms', { id: () => 1, maxWait: '1s' })
    @WithoutOverlapping()
    async warm() {}
    @ShouldBeUnique({ id: () => 1 })
    async load() {}
  }
  const { store, written } = recording();
  const { app } = await boot([Cache], { store, namespace: 'shop' });
  await Promise.all([app.get(Cache).warm(), app.get(Cache).load()]);

  const times = { dueAt: expect.any(Number), deadline: expect.any(Number) };
  expect(written).toEqual({
    'scheduling:shop:call-burst:Cache.warm/1': {
      v: 1,
      last: expect.stringMatching(OWNER),
      ...times,
    },
    'scheduling:shop:call-debounce:Cache.warm/1': lock,
    'scheduling:shop:call-overlap:Cache.warm/*': lock,
    'scheduling:shop:call-unique:Cache.load/1': lock,
  });
});

it('fails a job from a newer release without running it', async () => {
  const jobs = queueWith(backend, [WithoutOverlapping()]);
  await jobs.worker();
  const newer = new backend.Queue(jobs.name, { connection: backend.connection });
  await newer.add('a', {}, { scheduling: { v: 2 } });
  await newer.close();

  await eventually(() =>
    expect(jobs.failed).toMatchObject([{ error: { code: 'UNREADABLE_RECORD' } }]),
  );
  expect(jobs.started).toEqual([]);
});
