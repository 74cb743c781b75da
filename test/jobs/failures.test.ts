import { fork } from 'node:child_process';
import { once } from 'node:events';
import { Redis } from 'ioredis';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import {
  DebounceFor,
  dispatchOutcome,
  memoryStore,
  ShouldBeUnique,
  WithoutOverlapping,
} from '../../lib/index.js';
import { redisStore } from '../../lib/stores/redis/index.js';
import { eventually } from '../support/eventually.js';
import { startRedis } from '../support/redis-server.js';
import { useRedis } from './support/backends.js';
import { byId, drained, gate, queueWith } from './support/queue-app.js';

const backend = useRedis();

/** A view of `store` that can be cut off, as a network or a crash would. */
function breakable(store) {
  const link = { isDown: false };
  const call =
    (method) =>
    (...args) =>
      link.isDown ? Promise.reject(new Error('down')) : store[method](...args);
  const methods = { read: call('read'), swap: call('swap'), write: call('write') };
  return { link, store: { name: 'breakable', scope: 'process', ...methods } };
}

describe('a killed worker', () => {
  async function killDuringJob(jobs, dispatch) {
    const script = new URL('support/worker-process.ts', import.meta.url);
    const child = fork(script, [backend.server.port, jobs.name], { execArgv: ['--import', 'tsx'] });
    onTestFinished(() => void child.kill('SIGKILL'));
    await Promise.all([once(child, 'message'), dispatch()]);
    child.kill('SIGKILL');
    await once(child, 'exit');
  }
  const survivor = (policy) =>
    queueWith(backend, [policy], {
      store: redisStore(backend.server.url),
      worker: { stalledInterval: 100 },
    });

  it('frees its place once BullMQ finds its job stalled, and every job runs', async () => {
    const jobs = survivor(WithoutOverlapping({ job: 'sync', id: byId }));
    const { queue } = await jobs.producer();
    await killDuringJob(jobs, () => queue.add('sync', { id: 1, n: 0 }));

    await queue.add('sync', { id: 1, n: 1 });
    await jobs.worker();
    await drained(queue);

    expect(jobs.finished.map(({ n }) => n).sort()).toEqual([0, 1]);
    expect(await queue.getCompletedCount()).toBe(2);
  });

  it('leaves a stalled payload that never runs after the newer one', async () => {
    const jobs = survivor(DebounceFor('10ms', { job: 'reindex', id: byId }));
    const { queue } = await jobs.producer();
    await killDuringJob(jobs, () => queue.add('reindex', { id: 1, n: 0 }));

    await queue.add('reindex', { id: 1, n: 1 });
    await jobs.worker();
    await drained(queue);

    expect([[1], [0, 1]]).toContainEqual(jobs.finished.map(({ n }) => n));
  });
});

describe('a store that is down', () => {
  it('holds guarded jobs back at no cost in attempts, and runs them when it is back', async () => {
    const { link, store } = breakable(memoryStore());
    const jobs = queueWith(backend, [WithoutOverlapping({ key: 'sync' })], { store });
    const { queue } = await jobs.worker();
    link.isDown = true;

    const job = await queue.add('sync', {});
    await eventually(async () => expect(await job.getState()).toBe('delayed'));
    expect(jobs.started).toEqual([]);
    link.isDown = false;
    await drained(queue);

    expect(await queue.getCompleted()).toMatchObject([{ attemptsMade: 1 }]);
  });

  it('fails a dispatch via that store, and no other', async () => {
    const { link, store } = breakable(memoryStore());
    const policies = [ShouldBeUnique({ job: 'far', via: 'side' }), ShouldBeUnique({ job: 'near' })];
    const { queue } = await queueWith(backend, policies, {
      store,
      stores: { side: store },
    }).producer();
    link.isDown = true;

    await expect(queue.add('far', {})).rejects.toMatchObject({ code: 'STORE_UNAVAILABLE' });
    await queue.add('near', {});
    expect(dispatchOutcome(await queue.add('near', {}))).toBe('duplicate');
    expect(await queue.count()).toBe(1);
  });
});

describe.each([
  ['unique', () => ShouldBeUnique({ id: byId, via: 'side' })],
  ['debounce', () => DebounceFor('1h', { id: byId, via: 'side' })],
])('a crash between claim and enqueue (%s)', (_, policy) => {
  it('holds the identity for one lease at most, and drops nothing meanwhile', async () => {
    const side = memoryStore();
    const { link, store } = breakable(side);
    const jobs = queueWith(backend, [policy()], { stores: { side }, lease: '1s', maxStall: '0s' });
    const doomed = await jobs.producer({ stores: { side: store } });
    const { queue } = await jobs.producer();
    const [claimed, end] = [gate(), gate()];
    vi.spyOn(doomed.queue, 'addJob').mockImplementation(async () => {
      link.isDown = true;
      claimed.open();
      await end.opened;
      throw new Error('crashed');
    });
    doomed.queue.add('job', { id: 1, from: 'doomed' }).catch(() => {});
    await claimed.opened;

    const job = await queue.add('job', { id: 1, from: 'healthy' });

    expect(dispatchOutcome(job)).toBe('queued');
    expect(await queue.getJobs()).toMatchObject([{ data: { from: 'healthy' } }]);
  });
});

describe('a claim that outlived its job', () => {
  it('is taken over by the next dispatch', async () => {
    const jobs = queueWith(backend, [ShouldBeUnique({ id: byId })]);
    const { queue } = await jobs.worker();
    const finished = await queue.add('report', { id: 1 });
    await drained(queue);
    const client = new Redis(backend.server.url);
    onTestFinished(() => client.disconnect());
    await client.set(queue.toKey(`de:${finished.deduplicationId}`), finished.id);

    expect(dispatchOutcome(await queue.add('report', { id: 1 }))).toBe('queued');
  });
});

describe('a Redis that is down', () => {
  it('fails every dispatch, merged or known to be a duplicate, and lets the app close', async () => {
    const server = await startRedis();
    onTestFinished(() => server.stop());
    const connection = { ...server.connection, enableOfflineQueue: false };
    const policies = [ShouldBeUnique({ job: 'report' }), DebounceFor('1h', { job: 'reindex' })];
    const jobs = queueWith({ connection }, policies);
    const { app, queue } = await jobs.producer();
    queue.on('error', () => {});
    const names = ['report', 'report', 'reindex', 'reindex'];
    for (const name of names) await queue.add(name, {});

    await server.kill();
    const results = await Promise.allSettled(names.map((name) => queue.add(name, {})));

    expect(results.map(({ status }) => status)).toEqual(Array(4).fill('rejected'));
    await app.close();
  });

  it('lets the app close over a running job, whose signal aborts', async () => {
    const server = await startRedis();
    onTestFinished(() => server.stop());
    const reasons = [];
    const jobs = queueWith(server, [WithoutOverlapping()], {
      store: redisStore(server.url),
      shutdownTimeout: '100ms',
      handle: (_job, { signal }) => once(signal, 'abort').then(() => reasons.push(signal.reason)),
    });
    const { app, queue } = await jobs.worker();
    queue.on('error', () => {});
    await queue.add('sync', {});
    await eventually(() => expect(jobs.started).toHaveLength(1));

    await server.kill();
    await app.close();

    expect(reasons).toMatchObject([{ code: 'SHUTTING_DOWN' }]);
  });
});
