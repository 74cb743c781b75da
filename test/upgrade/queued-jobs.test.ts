import { randomUUID } from 'node:crypto';
import { BullModule, getQueueToken, Processor, WorkerHost } from '@nestjs/bullmq';
import { Test } from '@nestjs/testing';
import { describe, expect, it, onTestFinished } from 'vitest';
import { usePostgres, useRedis } from '../jobs/support/backends.js';
import { byId, drained, unfinished } from '../jobs/support/queue-app.js';
import { current, DIRECTIONS } from './versions.js';

describe.each([
  ['Redis', useRedis],
  ['Postgres', usePostgres],
])('jobs on %s', (_server, useBackend) => {
  const backend = useBackend();

  /** A queue whose apps can be of either version. Its workers start only when told to. */
  function queueWith(policyOf) {
    const name = `queue-${randomUUID()}`;
    const options = { store: current.memoryStore(), stores: { side: current.memoryStore() } };
    const processed = [];

    async function start(library) {
      class Handler extends WorkerHost {
        async process(job) {
          processed.push(job.data);
        }
      }
      Reflect.decorate([Processor(name, { autorun: false }), policyOf(library)], Handler);
      const imports = [
        library.SchedulingModule.forRoot(options),
        BullModule.registerQueue({ name, connection: backend.connection }),
      ];
      const app = await Test.createTestingModule({ imports, providers: [Handler] }).compile();
      onTestFinished(() => app.close());
      await app.init();
      const queue = app.get(getQueueToken(name));
      const { worker } = app.get(Handler);
      await Promise.all([queue.waitUntilReady(), worker.waitUntilReady()]);
      return {
        queue,
        add: async (data) => library.dispatchOutcome(await queue.add('sync', data)),
        work: () => (void worker.run(), drained(queue)),
      };
    }
    return { start, processed };
  }

  describe.each(DIRECTIONS)('$name', ({ first, second }) => {
    describe.each([{ id: byId }, { id: byId, via: 'side' }, {}])('with %o', (options) => {
      it.each(['ShouldBeUnique', 'ShouldBeUniqueUntilProcessing'])(
        'a job under %s keeps its claim until it has run',
        async (policy) => {
          const { start, processed } = queueWith((library) => library[policy](options));
          const data = { id: 'Größe/7', sizes: { small: 1, large: [2] } };
          await (await start(first)).add(data);
          const { add, work } = await start(second);

          expect(await add(data)).toBe('duplicate');
          await work();

          expect(processed).toEqual([data]);
          expect(await add(data)).toBe('queued');
        },
      );
    });

    describe.each([{ id: byId }, { id: byId, via: 'side' }])('with %o', (options) => {
      const debounced = (wait) => (library) => library.DebounceFor(wait, options);

      it('a debounced job runs with its last payload', async () => {
        const { start, processed } = queueWith(debounced('100ms'));
        const { add } = await start(first);
        for (const version of [1, 2, 3]) await add({ id: 7, version });

        await (await start(second)).work();

        expect(processed.at(-1)).toEqual({ id: 7, version: 3 });
      });

      it('a burst goes on as one job', async () => {
        const { start, processed } = queueWith(debounced('1h'));
        const [one, other] = [await start(first), await start(second)];

        for (const [version, app] of [one, other, one, other].entries()) {
          await app.add({ id: 7, version });
        }
        const jobs = await unfinished(one.queue);
        await one.queue.promoteJobs();
        await one.work();

        expect(jobs).toHaveLength(1);
        expect(processed).toEqual([{ id: 7, version: 3 }]);
      });
    });

    it('jobs that must not overlap all run', async () => {
      const { start, processed } = queueWith((library) => library.WithoutOverlapping({ id: byId }));
      const { add } = await start(first);
      for (const step of [1, 2, 3]) await add({ id: 7, step });

      await (await start(second)).work();

      expect(processed.map(({ step }) => step).sort()).toEqual([1, 2, 3]);
    });
  });
});
