import { once } from 'node:events';
import { describe, expect, it, vi } from 'vitest';
import {
  currentLock,
  DebounceFor,
  memoryStore,
  ShouldBeUnique,
  ShouldBeUniqueUntilProcessing,
  WithoutOverlapping,
} from '../../lib/index.js';
import { boot } from '../support/app.js';
import { useRedis } from './support/backends.js';
import { block } from './support/block.js';
import { byId, drained, gate, queueWith } from './support/queue-app.js';
import { serviceWith } from './support/service.js';

const backend = useRedis();

async function start(decorators, body, options = {}) {
  const Service = serviceWith(decorators, body);
  const started = await boot([Service], { store: memoryStore(), ...options });
  return { ...started, service: started.app.get(Service) };
}

const METHOD_POLICIES = [
  ['@WithoutOverlapping', () => [WithoutOverlapping({ id: String })]],
  ['@ShouldBeUnique', () => [ShouldBeUnique()]],
  ['@DebounceFor', () => [DebounceFor('1ms')]],
  ['@DebounceFor in turns', () => [DebounceFor('1ms'), WithoutOverlapping({ id: String })]],
  ['two policies', () => [ShouldBeUniqueUntilProcessing(), WithoutOverlapping({ id: String })]],
];

describe('currentLock()', () => {
  it.each([
    ['@WithoutOverlapping', () => WithoutOverlapping({ id: byId })],
    ['@DebounceFor', () => DebounceFor('1ms')],
  ])('gives a job under %s its signal and a rising token', async (_, policy) => {
    const seen = [];
    const handle = async (_job, { signal }) => {
      await new Promise(setImmediate);
      seen.push({ token: currentLock().fencingToken, isSame: currentLock().signal === signal });
    };
    const { queue } = await queueWith(backend, [policy()], { handle }).worker();

    for (let run = 0; run < 2; run++) await queue.add('a', { id: 1 }).then(() => drained(queue));

    expect(seen).toMatchObject([{ isSame: true }, { isSame: true }]);
    expect(seen[1].token).toBeGreaterThan(seen[0].token);
  });

  it.each(METHOD_POLICIES)('aborts at shutdown in a method under %s', async (_, policies) => {
    const running = gate();
    const body = () => {
      running.open();
      return once(currentLock().signal, 'abort').then(() => currentLock().signal.reason.code);
    };
    const { app, service } = await start(policies(), body, { shutdownTimeout: '50ms' });
    const result = service.run(1);
    await running.opened;

    await app.close();

    expect(await result).toBe('SHUTTING_DOWN');
  });

  it('is the innermost lock, and is gone from what a call leaves behind', async () => {
    const ended = gate();
    let leftBehind;
    const { service } = await start([WithoutOverlapping({ id: String })], async (id) => {
      if (id === 'inner') return currentLock();
      leftBehind = ended.opened.then(currentLock);
      return [currentLock(), await service.run('inner'), currentLock()];
    });

    const [before, inner, after] = await service.run('outer');
    ended.open();

    expect([inner === before, after === before]).toEqual([false, true]);
    expect(inner.fencingToken).toBeGreaterThan(0);
    expect([currentLock(), await leftBehind]).toEqual([undefined, undefined]);
  });

  it('does not reach the jobs of a worker that a guarded method starts', async () => {
    const seen = [];
    const setup = { handle: () => seen.push(currentLock()), worker: { autorun: false } };
    const { queue, worker } = await queueWith(backend, [], setup).worker();
    await queue.add('a', {});
    const { service } = await start([WithoutOverlapping()], () => {
      void worker.run();
      return drained(queue);
    });

    await service.run();

    expect(seen).toEqual([undefined]);
  });

  it('is shared with a second copy of the library', async () => {
    vi.resetModules();
    const copy = await import('../../lib/jobs/current-lock.js');
    const { service } = await start([WithoutOverlapping()], copy.currentLock);

    expect(copy.currentLock).not.toBe(currentLock);
    expect(await service.run()).toHaveProperty('fencingToken');
  });
});

describe('a lease that runs out before its handler starts', () => {
  /** The first handler to start blocks the process for a lease. Each notes if its lock is lost. */
  function blocking() {
    const wasLost = [];
    const body = () => {
      if (wasLost.push(currentLock().signal.aborted) === 1) block(1000);
    };
    return { wasLost, body };
  }

  it.each(METHOD_POLICIES)('starts no call under %s', async (name, policies) => {
    const { wasLost, body } = blocking();
    const { service } = await start(policies(), body, { lease: '1s', maxStall: '0s' });

    const results = await Promise.allSettled([service.run(1), service.run(2)]);

    expect(wasLost).not.toContain(true);
    expect(results[1].reason?.code).toBe(name.startsWith('@DebounceFor') ? undefined : 'LOCK_LOST');
    expect(wasLost).toHaveLength(name.startsWith('@DebounceFor') ? 2 : 1);
  });

  it('starts no job, which runs later with its attempts intact', async () => {
    const { wasLost, body } = blocking();
    const worker = { autorun: false, lockDuration: 1000, stalledInterval: 100, maxStalledCount: 9 };
    const jobs = queueWith(backend, [WithoutOverlapping()], {
      handle: body,
      worker,
      maxStall: '0s',
    });
    const { queue, logs, worker: running } = await jobs.worker();

    await queue.addBulk(['a', 'b'].map((name) => ({ name, data: {} })));
    void running.run();
    await drained(queue);

    expect(wasLost).not.toContain(true);
    expect(logs.join()).toMatch(/goes back to the queue.*Lost the lock/);
    expect(await queue.getCompleted()).toMatchObject([{ attemptsMade: 1 }, { attemptsMade: 1 }]);
  });
});
