import { fork } from 'node:child_process';
import { once } from 'node:events';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { eventually } from '../../support/eventually.js';
import { jobsOf, numbersOf, range } from '../support/measures.js';
import { POLICIES } from '../support/policies.js';
import { drained, queueWith } from '../support/queue-app.js';

/** What must hold when a worker dies or is blocked. `storeOf` opens the store beside the queue. */
export function crashBehaviour(backend, storeOf) {
  const survivor = (policy, options?) =>
    queueWith(backend, POLICIES[policy](), {
      store: storeOf(backend.server.url),
      worker: { stalledInterval: 200, maxStalledCount: 10 },
      ...options,
    });

  function startWorker(name, settings) {
    const argument = JSON.stringify({
      connection: backend.connection,
      name,
      lease: '1s',
      ...settings,
    });
    const script = new URL('../support/limited-worker.ts', import.meta.url);
    const child = fork(script, [argument], { execArgv: ['--import', 'tsx'] });
    onTestFinished(() => void child.kill('SIGKILL'));
    const reports = [];
    child.on('message', (report) => reports.push(report));
    const until = (matches) =>
      vi.waitFor(() => reports.find(matches) ?? expect.unreachable(), {
        timeout: 100_000,
        interval: 10,
      });
    const kill = () => Promise.all([once(child, 'exit'), child.kill('SIGKILL')]);
    return { reports, until, kill };
  }

  describe('a killed worker', { timeout: 150_000 }, () => {
    it.each(Object.keys(POLICIES))(
      'strands no job that waited under the policy "%s"',
      async (policy) => {
        const jobs = survivor(policy);
        const { queue } = await jobs.producer();
        for (const job of jobsOf('a', 8)) await queue.add(job.name, job.data);
        await queue.addBulk(jobsOf('a', 16, 8));
        const doomed = startWorker(jobs.name, { policy, hangsAt: 3 });

        await doomed.until(({ n }) => n >= 3);
        await doomed.kill();
        await Promise.all([jobs.worker(), jobs.worker()]);
        await drained(queue);

        expect(await queue.getCompletedCount()).toBe(24);
        if (policy === 'ordered') expect(numbersOf(jobs.finished, 'a')).toEqual(range(24).slice(3));
      },
    );

    it.each([
      ["BullMQ's ids", () => undefined],
      ['ids of their own', (n) => `job${-n}`],
    ])('keeps the order of jobs with %s that it took and never looked at', async (_, jobIdOf) => {
      const jobs = survivor('ordered');
      const { queue } = await jobs.producer();
      for (const n of range(10)) await queue.add('sync', { id: 'a', n }, { jobId: jobIdOf(n) });
      const dead = new backend.Worker(jobs.name, null, {
        connection: backend.connection,
        lockDuration: 300,
      });
      for (const n of range(4)) await dead.getNextJob(`token-${n}`);
      await dead.close(true);

      await Promise.all([jobs.worker(), jobs.worker()]);
      await drained(queue);

      expect(numbersOf(jobs.finished, 'a')).toEqual(range(10));
    });
  });

  describe('a blocked worker', { timeout: 150_000 }, () => {
    it.each(['ordered', 'slots'])(
      'has no copy of its job start beside it under "%s"',
      async (policy) => {
        const starts = [];
        const jobs = survivor(policy, { handle: () => void starts.push(Date.now()) });
        const { queue } = await jobs.producer();
        const job = await queue.add('sync', { id: 'a', n: 0 });
        const blocked = startWorker(jobs.name, { policy, lease: '4s', blockMs: 7000 });

        await blocked.until(({ type }) => type === 'start');
        await jobs.worker();
        await eventually(async () => expect((await queue.getJob(job.id)).stalledCounter).toBe(1));
        const { at: endedAt } = await blocked.until(({ type }) => type === 'end');
        await blocked.kill();
        await drained(queue);

        expect(starts.filter((at) => at < endedAt)).toEqual([]);
        expect(await queue.getCompletedCount()).toBe(1);
      },
    );
  });
}
