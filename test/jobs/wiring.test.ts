import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { BullModule, getQueueToken, InjectQueue, Processor, WorkerHost } from '@nestjs/bullmq';
import { Global, Module, Scope } from '@nestjs/common';
import { LazyModuleLoader } from '@nestjs/core';
import { Test } from '@nestjs/testing';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import {
  currentLock,
  DebounceFor,
  dispatchOutcome,
  memoryStore,
  SchedulingModule,
  ShouldBeUnique,
  WithoutOverlapping,
} from '../../lib/index.js';
import { JOB_REPORTS } from '../../lib/nest/jobs/index.js';
import { boot } from '../support/app.js';
import { eventually } from '../support/eventually.js';
import { startRedis } from '../support/redis-server.js';
import { useRedis } from './support/backends.js';
import { drained, gate, queueWith } from './support/queue-app.js';

const backend = useRedis();

const bull = (...queues) => [
  BullModule.forRoot({ connection: backend.connection }),
  BullModule.registerQueue(...queues),
];
const twice = async (queue) =>
  [await queue.add('a', {}), await queue.add('a', {})].map(dispatchOutcome);

async function start(builder) {
  const app = await builder.setLogger({ log() {}, warn() {}, error() {} }).compile();
  onTestFinished(() => app.close());
  return app.init();
}

describe('a dispatch at boot', () => {
  it('obeys the policy from a factory and from onModuleInit, before the options exist', async () => {
    const { name, Handler } = queueWith(backend, [ShouldBeUnique()]);
    const outcomes = [];
    class Early {
      constructor(@InjectQueue(name) readonly queue) {}
      async onModuleInit() {
        outcomes.push(...(await twice(this.queue)));
      }
    }
    const useFactory = async (queue) => outcomes.push(...(await twice(queue)));
    const providers = [Early, { provide: 'seed', inject: [getQueueToken(name)], useFactory }];
    @Global()
    @Module({ imports: bull({ name }), providers })
    class EarlyModule {}
    const slowOptions = () => new Promise((done) => setImmediate(done, { store: memoryStore() }));

    await start(
      Test.createTestingModule({
        imports: [
          EarlyModule,
          SchedulingModule.forFeature([Handler]),
          SchedulingModule.forRootAsync({ useFactory: slowOptions }),
        ],
      }),
    );

    expect(outcomes).toEqual(['queued', 'duplicate', 'duplicate', 'duplicate']);
  });
});

describe('forFeature', () => {
  it('needs no forRoot, and starts no worker', async () => {
    const unique = queueWith(backend, [ShouldBeUnique()]);
    const debounced = queueWith(backend, [DebounceFor('1h')]);
    const features = [unique, debounced].map(({ Handler }) =>
      SchedulingModule.forFeature([Handler]),
    );
    const imports = [...bull({ name: unique.name }, { name: debounced.name }), ...features];
    const app = await start(Test.createTestingModule({ imports }));

    for (const { name } of [unique, debounced]) {
      const queue = app.get(getQueueToken(name));
      await twice(queue);
      expect([await queue.count(), await queue.getWorkersCount()]).toEqual([1, 0]);
    }
  });

  it('covers the queue of a lazily loaded module', async () => {
    const { name, Handler } = queueWith(backend, [ShouldBeUnique()]);
    const { app } = await boot([], { store: memoryStore(), imports: bull() });
    @Module({
      imports: [BullModule.registerQueue({ name }), SchedulingModule.forFeature([Handler])],
    })
    class LazyModule {}

    const lazy = await app.get(LazyModuleLoader).load(() => LazyModule, { logger: false });

    const queue = lazy.get(getQueueToken(name), { strict: false });
    expect(await twice(queue)).toEqual(['queued', 'duplicate']);
  });

  it("follows a subclass that replaces its base class's policy", async () => {
    const { name, Handler } = queueWith(backend, [ShouldBeUnique({ id: () => 'all' })]);
    @ShouldBeUnique({ id: () => randomUUID() })
    class Derived extends Handler {}
    const imports = [...bull({ name }), SchedulingModule.forFeature([Derived])];
    const app = await start(Test.createTestingModule({ imports }));
    expect(await twice(app.get(getQueueToken(name)))).toEqual(['queued', 'queued']);
  });

  it('refuses a queue whose own workers would ignore the policy', async () => {
    const withWorkers = ({ name, Handler }) => {
      const processors = [{ callback: async () => {}, autorun: false }];
      const imports = [...bull({ name, processors }), SchedulingModule.forFeature([Handler])];
      return boot([], { store: memoryStore(), imports });
    };

    await expect(withWorkers(queueWith(backend, [WithoutOverlapping()]))).rejects.toThrow(
      /@WithoutOverlapping on Handler cannot hold for .*"processors" option/,
    );
    await withWorkers(queueWith(backend, [ShouldBeUnique()]));
  });

  it("leaves a test's mock of the queue alone", async () => {
    const { name, Handler } = queueWith(backend, [DebounceFor('1h')]);
    const add = vi.fn();
    const imports = [...bull({ name }), SchedulingModule.forFeature([Handler])];
    const builder = Test.createTestingModule({ imports });
    const app = await start(builder.overrideProvider(getQueueToken(name)).useValue({ add }));
    expect(app.get(getQueueToken(name)).add).toBe(add);
  });

  it('keeps one queue name apart on other prefixes and connections', async () => {
    const other = await startRedis();
    onTestFinished(() => other.stop());
    const jobs = queueWith(backend, [ShouldBeUnique({ via: 'side' })]);
    for (const queue of [{}, { prefix: 'blue' }, { prefix: 'far', connection: other.connection }]) {
      expect(await twice((await jobs.producer({ queue })).queue)).toEqual(['queued', 'duplicate']);
    }
  });
});

describe('a lazily loaded module', () => {
  async function load(metadata, imports = []) {
    const { app } = await boot([], { store: memoryStore(), imports });
    @Module(metadata)
    class LazyModule {}
    return app.get(LazyModuleLoader).load(() => LazyModule, { logger: false });
  }
  class Accounts {
    @WithoutOverlapping()
    async isLocked() {
      return currentLock() !== undefined;
    }
  }

  it.each([
    ['class', () => ({ useClass: Accounts })],
    ['transient class', () => ({ useClass: Accounts, scope: Scope.TRANSIENT })],
    ['factory', () => ({ useFactory: async () => new Accounts() })],
    ['value', () => ({ useValue: new Accounts() })],
  ])('has the methods of a %s guarded while it loads', async (_, use) => {
    const user = { provide: 'seen', inject: ['made'], useFactory: (made) => made.isLocked() };
    const lazy = await load({ providers: [{ provide: 'made', ...use() }, user] });
    expect(lazy.get('seen')).toBe(true);
  });

  it("has its queue obey the app's policies", async () => {
    const { name, Handler } = queueWith(backend, [ShouldBeUnique()]);
    const imports = [...bull({ name }), SchedulingModule.forFeature([Handler])];
    const lazy = await load(
      { imports: [BullModule.registerQueue({ name, prefix: 'lazy' })] },
      imports,
    );
    const user = lazy.get(getQueueToken(name), { strict: false, each: true });
    const queue = user.find(({ opts }) => opts.prefix === 'lazy');
    expect(await twice(queue)).toEqual(['queued', 'duplicate']);
  });

  it('fails to load over a mistake', async () => {
    @ShouldBeUnique()
    class Misplaced {}
    class Unknown {
      @ShouldBeUnique({ via: 'nowhere' })
      async run() {}
    }
    await expect(load({ providers: [Misplaced] })).rejects.toThrow(/not a @Processor/);
    await expect(load({ providers: [Unknown] })).rejects.toThrow(/no store named "nowhere"/);
  });
});

describe('a processor', () => {
  @WithoutOverlapping()
  abstract class Base extends WorkerHost {
    @ShouldBeUnique({ job: 'a' })
    async process(_job) {
      peaks.push(++active);
      await new Promise((done) => setTimeout(done, 20));
      active--;
    }
  }
  let active = 0;
  let peaks = [];

  it.each([
    ['inherits its policies', {}, (type) => type],
    ['is request-scoped', { scope: Scope.REQUEST }, (type) => type],
    [
      'comes from a factory',
      {},
      (type) => ({ provide: 'made', useFactory: async () => new type() }),
    ],
    ['is a value', {}, (type) => ({ provide: 'given', useValue: new type() })],
  ])('is guarded once if it %s', async (_, options, provide) => {
    const name = randomUUID();
    peaks = [];
    @Processor({ name, ...options }, { concurrency: 3 })
    class Derived extends Base {
      override process(job) {
        return super.process(job);
      }
    }
    const { app } = await boot([provide(Derived)], {
      store: memoryStore(),
      imports: bull({ name }),
    });
    const queue = app.get(getQueueToken(name));

    const added = await queue.addBulk([1, 1, 2, 3].map((n) => ({ name: 'a', data: { n } })));
    await drained(queue);

    expect(added.map(dispatchOutcome)).toEqual(['queued', 'duplicate', 'queued', 'queued']);
    expect(peaks).toEqual([1, 1, 1]);
  });

  it('without a policy hands over a job that it took while the app was still booting', async () => {
    const handle = (_job, { signal }) => once(signal, 'abort').then(() => signal.throwIfAborted());
    const jobs = queueWith(backend, [], { handle });
    const { queue } = await jobs.producer();
    await queue.add('a', {});
    @Global()
    @Module({})
    class SlowModule {
      onModuleInit = () => eventually(() => expect(jobs.started).toHaveLength(1));
    }
    const scheduling = SchedulingModule.forRoot({ store: memoryStore(), shutdownTimeout: '50ms' });
    const imports = [...bull({ name: jobs.name }), SlowModule, scheduling];
    const app = await start(Test.createTestingModule({ imports, providers: [jobs.Handler] }));

    await app.close();

    expect(await queue.getWaiting()).toMatchObject([{ attemptsMade: 0 }]);
  });

  it('runs unguarded when a test calls it directly', async () => {
    const jobs = queueWith(backend, [DebounceFor('1h')], { handle: () => 'done' });
    const { app } = await jobs.worker();
    expect(await app.get(jobs.Handler).process({ name: 'a', data: {} })).toBe('done');
  });

  it("passes on BullMQ's token and cancellation", async () => {
    const calls = [];
    const hold = gate();
    const handle = (_job, extras) => calls.push(extras) && hold.opened;
    const jobs = queueWith(backend, [WithoutOverlapping()], { handle });
    const { queue, worker } = await jobs.worker();
    const job = await queue.add('a', {});
    await eventually(() => expect(calls).toHaveLength(1));

    worker.cancelJob(job.id, 'enough');

    expect(calls[0].token).toContain(worker.id);
    expect(calls[0].signal.reason).toBe('enough');
  });

  it("finishes its job before the app's database closes", async () => {
    const order = [];
    const hold = gate();
    @Module({})
    class DatabaseModule {
      onModuleDestroy() {
        order.push('database closed');
      }
    }
    const handle = () => hold.opened.then(() => order.push('queried'));
    const jobs = queueWith(backend, [], { handle });
    const imports = [DatabaseModule, ...bull({ name: jobs.name })];
    const { app } = await boot([jobs.Handler], { store: memoryStore(), imports });
    await app.get(getQueueToken(jobs.name)).add('a', {});
    await eventually(() => expect(jobs.started).toHaveLength(1));

    const closed = app.close();
    await eventually(() => expect(app.get(jobs.Handler).worker.closing).toBeDefined());
    hold.open();
    await closed;

    expect(order).toEqual(['queried', 'database closed']);
  });
});

describe('the list of policies', () => {
  it('counts what every app has collapsed, those that have closed included', async () => {
    const jobs = queueWith(backend, [DebounceFor('30s', { job: 'a', maxWait: '2m' })]);
    const [closing, open] = [await jobs.producer({ namespace: 'other' }), await jobs.producer()];
    await twice(closing.queue);
    await closing.app.close();
    await twice(open.queue);

    expect(await open.app.get(JOB_REPORTS).list()).toEqual([
      {
        queue: jobs.name,
        method: null,
        job: 'a',
        mode: 'debounce',
        waitMs: 30_000,
        maxWaitMs: 120_000,
        uniqueForMs: null,
        expiresAtMs: null,
        via: null,
        collapsed: 3,
        collapsedSince: expect.any(Number),
      },
    ]);
  });
});
