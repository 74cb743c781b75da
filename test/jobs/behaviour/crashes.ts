import { fork } from 'node:child_process';
import { once } from 'node:events';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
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
  });

  describe('a blocked worker', { timeout: 150_000 }, () => {
    it('runs its job once, and is not found stalled', async () => {
      const jobs = survivor('ordered');
      const { queue } = await jobs.producer();
      const job = await queue.add('sync', { id: 'a', n: 0 });
      const blocked = startWorker(jobs.name, {
        policy: 'ordered',
        lockDuration: 6000,
        blockMs: 8000,
      });

      await blocked.until(({ type }) => type === 'start');
      await jobs.worker();
      await drained(queue);

      expect(jobs.started).toEqual([]);
      expect(await queue.getCompleted()).toMatchObject([
        { id: job.id, stalledCounter: 0, attemptsStarted: 1 },
      ]);
    });
  });
}
