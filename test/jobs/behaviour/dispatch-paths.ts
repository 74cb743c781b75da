import { BullModule, getFlowProducerToken, getQueueToken } from '@nestjs/bullmq';
import { describe, expect, it, onTestFinished } from 'vitest';
import {
  DebounceFor,
  dispatchOutcome,
  memoryStore,
  SchedulingModule,
  ShouldBeUnique,
  WithoutOverlapping,
} from '../../../lib/index.js';
import { boot } from '../../support/app.js';
import { eventually } from '../../support/eventually.js';
import { byId, drained, gate, queueWith } from '../support/queue-app.js';

export function dispatchPaths(backend) {
  it.each([
    ['unique', () => ShouldBeUnique()],
    ['debounced', () => DebounceFor('1h')],
  ])('keeps a %s job for each occurrence of a catch-up', async (_, policy) => {
    const { queue } = await queueWith(backend, [policy()]).producer();
    const hours = [0, 1, 2].map((hour) => Date.UTC(2027, 2, 1, hour));

    for (const scheduledAt of [...hours, hours[0]]) {
      await queue.add('owed', {}, { scheduledAt, isCatchUp: true });
      await queue.add('punctual', {}, { scheduledAt });
    }

    const stored = await queue.getJobs();
    const owed = stored.filter(({ opts }) => opts.isCatchUp);
    expect(owed.map(({ opts }) => opts.scheduledAt).sort()).toEqual(hours);
    expect(stored).toHaveLength(4);
  });

  const mixed = (setup?) =>
    queueWith(
      backend,
      [
        ShouldBeUnique({ job: 'report', id: byId }),
        DebounceFor('1h', { job: 'reindex', id: byId }),
        WithoutOverlapping({ job: 'sync', id: byId }),
      ],
      setup,
    );

  describe('ways to dispatch', () => {
    it('applies each policy in addBulk, and answers in the same order', async () => {
      const { queue } = await mixed().producer();
      const names = ['report', 'plain', 'reindex', 'report', 'sync', 'reindex', 'plain'];

      const added = await queue.addBulk(names.map((name, n) => ({ name, data: { id: 1, n } })));

      expect(added.map((job) => [job.name, job.data.n])).toEqual(names.map((name, n) => [name, n]));
      expect(added.map(dispatchOutcome).join()).toBe(
        'queued,queued,superseded,duplicate,queued,queued,queued',
      );
      expect(await queue.count()).toBe(5);
    });

    it('merges the jobs of one identity however far apart they are in a bulk', async () => {
      const { queue } = await mixed().producer();
      const bulk = Array.from({ length: 1200 }, (_, n) => ({
        name: 'reindex',
        data: { id: n % 600, n },
      }));

      const added = await queue.addBulk(bulk);

      expect(added.map(dispatchOutcome)).toEqual(
        bulk.map((_, n) => (n < 600 ? 'superseded' : 'queued')),
      );
      const stored = (await queue.getJobs()).map(({ data }) => data.n);
      expect(stored.sort((a, b) => a - b)).toEqual(bulk.slice(600).map(({ data }) => data.n));
    });

    it('queues nothing of a bulk that holds a bad job', async () => {
      const { queue } = await mixed().producer();
      const bulk = ['plain', 'report', 'reindex'].map((name, n) => ({
        name,
        data: n < 2 ? { id: n } : {},
      }));
      await expect(queue.addBulk(bulk)).rejects.toMatchObject({ code: 'INVALID_JOB_ID' });
      expect(await queue.count()).toBe(0);
    });

    it('refuses unique and debounced names in flows and job schedulers', async () => {
      const { name: queueName, Handler } = mixed();
      const { app } = await boot([], {
        store: memoryStore(),
        imports: [
          BullModule.forRoot({ connection: backend.connection }),
          BullModule.registerQueue({ name: queueName }),
          BullModule.registerFlowProducer({ name: 'flows', forceDisconnectOnShutdown: false }),
          SchedulingModule.forFeature([Handler]),
        ],
      });
      const [queue, flows] = [getQueueToken(queueName), getFlowProducerToken('flows')].map(
        (token) => app.get(token),
      );
      const node = (name, ...children) => ({ name, queueName, data: { id: 1 }, children });

      for (const attempt of [
        () => flows.add(node('plain', node('plain', node('report')))),
        () => flows.addBulk([node('plain'), node('reindex')]),
        () => queue.upsertJobScheduler('report', { every: 1000 }),
        () => queue.upsertJobScheduler('nightly', { every: 1000 }, { name: 'reindex' }),
      ]) {
        await expect(attempt()).rejects.toThrow(/cannot honour in a (flow|job scheduler)/);
      }
      expect(await queue.getJobs()).toEqual([]);

      await flows.add(node('plain', node('sync')));
      await queue.upsertJobScheduler('sync', { every: 60_000 });
      expect(await queue.getJobs()).toHaveLength(3);
    });

    it('runs the jobs of a producer that knows no policy, with one warning', async () => {
      const jobs = mixed();
      const { logs } = await jobs.worker();
      const unaware = new backend.Queue(jobs.name, { connection: backend.connection });
      onTestFinished(() => unaware.close());

      for (const data of [{ id: 1 }, { id: 1 }, {}]) await unaware.add('reindex', data);
      await unaware.add('sync', { id: 1 });
      await drained(unaware);

      expect(await unaware.getCompletedCount()).toBe(4);
      expect(logs.filter((line) => line.startsWith('warn'))).toEqual([
        expect.stringContaining('forFeature'),
      ]);
    });
  });

  describe('shutdown', () => {
    it('lets a running job dispatch a follow-up, and starts no other', async () => {
      const hold = gate();
      const outcomes = [];
      const handle = async () => {
        await hold.opened;
        outcomes.push(dispatchOutcome(await queue.add('report', { id: 1 })));
      };
      const jobs = mixed({ handle });
      const { app, queue, worker } = await jobs.worker();
      await queue.add('plain', {});
      await eventually(() => expect(jobs.started).toHaveLength(1));

      const closed = app.close();
      await eventually(() => expect(worker.closing).toBeDefined());
      hold.open();
      await closed;

      expect(outcomes).toEqual(['queued']);
      const counts = await (await jobs.producer()).queue.getJobCounts('completed', 'waiting');
      expect(counts).toMatchObject({ completed: 1, waiting: 1 });
    });

    it('aborts signals at the timeout, and returns although a job ignores its own', async () => {
      const hold = gate();
      const signals = [];
      const handle = (_job, { signal }) => signals.push(signal) && hold.opened;
      const jobs = mixed({ handle, shutdownTimeout: '50ms' });
      const { app, queue } = await jobs.worker();
      await queue.addBulk(['sync', 'plain'].map((name) => ({ name, data: { id: 1 } })));
      await eventually(() => expect(jobs.started).toHaveLength(2));

      await app.close();

      expect(signals.map((signal) => signal.aborted)).toEqual([true, true]);
      expect(jobs.finished).toEqual([]);
    });
  });
}
