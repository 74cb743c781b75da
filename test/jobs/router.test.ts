import { randomUUID } from 'node:crypto';
import { BullModule, getQueueToken, OnWorkerEvent, Processor, WorkerHost } from '@nestjs/bullmq';
import { Scope } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { Worker } from 'bullmq';
import { describe, expect, it, onTestFinished } from 'vitest';
import {
  dispatchOutcome,
  JobPolicies,
  JobRouter,
  OnJob,
  RateLimited,
  RetryAfter,
  SchedulingModule,
  ShouldBeUnique,
  WithoutOverlapping,
} from '../../lib/index.js';
import { withoutPolicies } from '../../lib/testing/index.js';
import { boot, createCluster } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { useRedis } from './support/backends.js';
import { jobsOf, numbersOf, range } from './support/measures.js';
import { byId, drained, queueWith } from './support/queue-app.js';

const backend = useRedis();

async function start(name, providers, { imports = [], ...options } = {}) {
  const bull = BullModule.registerQueue({ name, connection: backend.connection });
  const started = await boot(providers, { imports: [bull, ...imports], ...options });
  return { ...started, queue: started.app.get(getQueueToken(name)) };
}

describe('JobRouter', () => {
  it.each([Scope.DEFAULT, Scope.REQUEST])(
    'routes by name, with each method’s policies (scope %i)',
    async (scope) => {
      const name = randomUUID();
      @Processor({ name, scope })
      class Mail extends JobRouter {
        @OnJob('welcome')
        @OnJob('goodbye')
        @RateLimited(1, '1h')
        async greet(job) {
          return `${job.name} ${job.data.id}`;
        }

        @ShouldBeUnique()
        @OnJob(' digest ')
        async digest(_job, token) {
          return typeof token;
        }
      }
      const { queue } = await start(name, [Mail]);
      const names = ['welcome', 'welcome', 'goodbye', 'digest', 'digest'];

      const added = await queue.addBulk(names.map((name) => ({ name, data: { id: 7 } })));
      await eventually(async () =>
        expect(await queue.getJobCounts('completed', 'delayed')).toEqual({
          completed: 3,
          delayed: 1,
        }),
      );

      const results = (await queue.getCompleted()).map((job) => job.returnvalue);
      expect(results.sort()).toEqual(['goodbye 7', 'string', 'welcome 7']);
      expect(dispatchOutcome(added[4])).toBe('duplicate');
    },
  );

  it('is a WorkerHost, whose routes a subclass inherits and replaces', async () => {
    const name = randomUUID();
    const results = [];
    class Base extends JobRouter {
      @OnJob('a') a() {
        return 'base a';
      }
      @OnJob('b') b() {
        return 'base b';
      }
    }
    @Processor(name)
    class Own extends Base {
      @OnJob('b') other() {
        return 'own b';
      }
      @OnWorkerEvent('completed') note(job) {
        results.push(job.returnvalue);
      }
    }
    const { app, queue } = await start(name, [Own]);

    await queue.addBulk([{ name: 'a' }, { name: 'b' }]);

    await eventually(() => expect(results).toEqual(['base a', 'own b']));
    expect(app.get(Own)).toBeInstanceOf(WorkerHost);
    expect(app.get(Own).worker).toBeInstanceOf(Worker);
  });

  describe('a job of an unknown name', () => {
    function routerOf(queueName, jobName) {
      @Processor(queueName)
      @RateLimited(1, '1h', { id: byId })
      class Mail extends JobRouter {
        @OnJob(jobName) async handle() {}
      }
      return Mail;
    }

    it('waits for a replica that knows it, and uses no attempt or limit', async () => {
      const name = randomUUID();
      const old = await start(name, [routerOf(name, 'welcome')]);
      const job = await old.queue.add('receipt', { id: 1 });
      await eventually(() =>
        expect(old.logs.join()).toMatch(/no @OnJob for the job name 'receipt'/),
      );

      await start(name, [routerOf(name, 'receipt')]);
      await old.app.close();
      const { queue } = await start(name, []);
      await drained(queue);

      expect(await queue.getCompleted()).toMatchObject([{ id: job.id, attemptsMade: 1 }]);
    });

    it('fails for good in the end, with the names that are known', async () => {
      const name = randomUUID();
      const { queue } = await start(name, [routerOf(name, 'welcome')]);
      const job = await queue.add('welcom', { id: 1 }, { attempts: 5 });

      while (!(await job.isFailed())) {
        const [delayed] = await queue.getDelayed();
        await delayed?.promote().catch(() => {});
      }

      expect(await queue.getJob(job.id)).toMatchObject({
        attemptsMade: 1,
        attemptsStarted: 16,
        failedReason: `Mail has no @OnJob for the job name 'welcom'. Did you mean "welcome"? It knows: welcome.`,
      });
    });
  });
});

describe('JobPolicies.wrap', () => {
  it('gives a hand-made worker the policies of its queue, and closes it with the app', async () => {
    const jobs = queueWith(backend, [WithoutOverlapping({ id: byId, ordered: true })]);
    const { app, queue } = await jobs.producer();
    const ran = [];
    const processor = app.get(JobPolicies).wrap(jobs.name, async (job, _token, signal) => {
      if (ran.push(job.data) === 1) throw new RetryAfter('50ms');
      return signal.aborted;
    });
    const worker = new Worker(jobs.name, processor, {
      connection: backend.connection,
      concurrency: 10,
    });
    onTestFinished(() => worker.close());

    await queue.addBulk(jobsOf('a', 20));
    await drained(queue);
    await app.close();

    expect(numbersOf(ran, 'a')).toEqual([0, ...range(20)]);
    expect(worker.isRunning()).toBe(false);
  });

  it('stops a worker that it cannot reach, before that runs any job', async () => {
    const errors = [];
    const jobs = queueWith(backend, [WithoutOverlapping()], {
      onError: (error) => errors.push(error),
    });
    const { app, queue } = await jobs.producer();
    const ran = [];
    const processor = app.get(JobPolicies).wrap(jobs.name, (job) => ran.push(job.id));
    const worker = new Worker(jobs.name, (job, token) => processor(job, token), {
      connection: backend.connection,
    });
    onTestFinished(() => worker.close());

    await queue.add('sync', {});
    await eventually(() => expect(worker.isPaused()).toBe(true));

    await eventually(async () => expect(await queue.getWaitingCount()).toBe(1));
    expect(errors[0].message).toMatch(/straight to new Worker/);
    expect(ran).toEqual([]);
  });

  it('refuses a queue whose policies the app does not know', async () => {
    @Processor('payments')
    class Payments extends WorkerHost {
      async process() {}
    }
    const { app } = await start('payments', [], {
      imports: [SchedulingModule.forFeature([Payments])],
    });

    expect(() => app.get(JobPolicies).wrap('payment', () => {})).toThrow(
      /no policies for the queue "payment". Did you mean "payments"/,
    );
  });
});

it('lets TestCluster move the time of a rate, on a real queue', async () => {
  const cluster = createCluster();
  const jobs = queueWith(backend, [RateLimited(2, '1h')]);
  const { queue } = await start(jobs.name, [jobs.Handler], { cluster });
  await queue.addBulk(jobsOf('a', 5));
  const settlesAt = (completed, delayed) =>
    eventually(async () =>
      expect(await queue.getJobCounts('completed', 'delayed')).toEqual({ completed, delayed }),
    );

  await settlesAt(2, 3);
  await cluster.advance('59m');
  await settlesAt(2, 3);
  await cluster.advance('1m');
  await settlesAt(4, 1);
});

it('runs a router and a wrapped handler unguarded under withoutPolicies()', async () => {
  @Processor('unguarded')
  class Mail extends JobRouter {
    @OnJob('welcome')
    @RateLimited(1, '1h')
    async welcome() {
      return 'sent';
    }
  }
  const app = await Test.createTestingModule({
    imports: [withoutPolicies()],
    providers: [Mail],
  }).compile();
  const process = app
    .get(JobPolicies)
    .wrap('unguarded', (job) => app.get(Mail).process(job, 'token'));

  expect([await process({ name: 'welcome' }), await process({ name: 'welcome' })]).toEqual([
    'sent',
    'sent',
  ]);
});
