import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { BullModule, Processor, WorkerHost } from '@nestjs/bullmq';
import { trace } from '@opentelemetry/api';
import * as bullmq from 'bullmq';
import * as oldest from 'bullmq-oldest';
import { Redis } from 'ioredis';
import pg from 'pg';
import { afterAll, beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import { SchedulingDashboardModule } from '../../lib/dashboard/index.js';
import { Endpoint } from '../../lib/dashboard/http/endpoint.js';
import { SchedulingHealthIndicator } from '../../lib/health/index.js';
import {
  DebounceFor,
  memoryStore,
  OnSchedule,
  ShouldBeUnique,
  WithoutOverlapping,
} from '../../lib/index.js';
import { postgresStore } from '../../lib/stores/postgres/index.js';
import { BIN, createProject } from '../cli/project.js';
import { keepContexts, startSdk } from '../observability/sdk.js';
import { compile } from '../support/compile.js';
import { eventually } from '../support/eventually.js';
import { startPostgres } from '../support/postgres-server.js';
import { startRedis } from '../support/redis-server.js';
import { bootShop, inTransaction, waitingIn } from './shop.js';

const TABLE = 'scheduling_store_outbox';
const HOUR = 3_600_000;
let postgres, redis, pool;

beforeAll(async () => {
  [postgres, redis] = await Promise.all([
    startPostgres({ args: ['-c', 'fsync=off'] }),
    startRedis(),
  ]);
  pool = new pg.Pool({ connectionString: postgres.url });
});
afterAll(async () => {
  await pool.end();
  await Promise.all([postgres.stop(), redis.stop()]);
});

const id = (data) => data.id;

@Processor('invoices')
@ShouldBeUnique({ job: 'unique', id })
@DebounceFor('1h', { job: 'debounced', id })
@WithoutOverlapping({ job: 'ordered', id, ordered: true })
class Invoices extends WorkerHost {
  readonly handled: unknown[] = [];

  async process({ data }) {
    this.handled.push(data);
  }
}

async function shopWith({ connection = redis.connection, ...options } = {}) {
  const shop = await bootShop(connection, {
    store: memoryStore(),
    outbox: postgresStore(postgres.url),
    ...options,
  });
  /** Commits the jobs, and resolves once they have been handed over. */
  const dispatch = async (...jobs: [string, unknown, object?][]) => {
    const list = jobs.map(([name, data, opts]) => ({ name, data, opts }));
    await commit((tx) => shop.outbox.addBulk(tx, shop.invoices, list));
    await shop.outbox.flush();
  };
  return { ...shop, dispatch };
}

const commit = (work) => inTransaction(pool, work);
const backdate = (tx, namespace: string, interval: string) =>
  tx.query(`UPDATE ${TABLE} SET created_at = created_at - $2::interval WHERE namespace = $1`, [
    namespace,
    interval,
  ]);

/** Commits `work`, and resolves to a function that puts its rows back, as if their relay had died. */
async function replayable({ namespace, outbox }, work) {
  const copy = `"${randomUUID()}"`;
  await commit(async (tx) => {
    await work(tx);
    await tx.query(
      `CREATE TABLE ${copy} AS SELECT * FROM ${TABLE} WHERE namespace = '${namespace}'`,
    );
  });
  await outbox.flush();
  return async () => {
    await pool.query(`INSERT INTO ${TABLE} OVERRIDING SYSTEM VALUE SELECT * FROM ${copy}`);
    await outbox.flush();
  };
}

const BACKENDS = {
  'BullMQ 6': async () => ({ classes: bullmq, connection: redis.connection }),
  'the oldest BullMQ': async () => ({ classes: oldest, connection: redis.connection }),
  'BullMQ on Postgres': async () => {
    const classes = bullmq.withBackend(bullmq.createPostgresBackend);
    const connection = { connectionString: postgres.url };
    const migrator = new classes.Queue('migrate', { connection: { ...connection, migrate: true } });
    await migrator.waitUntilReady();
    await migrator.close();
    return { classes, connection };
  },
};

describe.each(Object.entries(BACKENDS))('under %s', (backend, open) => {
  let connection;
  const use = ({ Queue, Worker }) =>
    void Object.assign(BullModule, { queueClass: Queue, workerClass: Worker });
  beforeAll(async () => {
    const opened = await open();
    connection = opened.connection;
    use(opened.classes);
    return () => use(bullmq);
  });
  async function emptyShop(options) {
    const shop = await shopWith({ connection, ...options });
    // On Postgres the prefix does not keep the tests' queues apart.
    onTestFinished(() => shop.invoices.obliterate({ force: true }));
    return shop;
  }

  it('keeps each policy, also when a batch is replayed', async () => {
    const shop = await emptyShop({ features: [Invoices] });
    const replay = await replayable(shop, async (tx) => {
      for (const n of [1, 2, 3]) {
        for (const name of ['unique', 'debounced', 'plain']) {
          await shop.outbox.add(tx, shop.invoices, name, { id: name, n });
        }
      }
    });
    const expectOnce = async () => {
      const waiting = (await waitingIn(shop.invoices)).map(({ id, n }) => `${id} ${n}`);
      expect(waiting).toEqual(['unique 1', 'plain 1', 'plain 2', 'plain 3']);
      expect(await shop.invoices.getDelayed()).toMatchObject([{ data: { id: 'debounced', n: 3 } }]);
    };

    await expectOnce();
    await replay();
    await expectOnce();
  });

  it('runs ordered jobs in order, and no job twice although it was removed on completion', async () => {
    const invoices = { defaultJobOptions: { removeOnComplete: true } };
    const shop = await emptyShop({ providers: [Invoices], invoices });
    const { handled } = shop.app.get(Invoices);
    const ordered = Array.from({ length: 20 }, (_, n) => ({ name: 'ordered', data: { id: 1, n } }));
    const jobs = [
      { name: 'plain', data: {} },
      { name: 'plain', data: {}, opts: { jobId: 'own' } },
      ...ordered,
    ];
    const replay = await replayable(shop, (tx) => shop.outbox.addBulk(tx, 'invoices', jobs));
    await eventually(async () => {
      expect(handled).toHaveLength(jobs.length);
      expect(await shop.invoices.getActiveCount()).toBe(0);
    });

    await replay();
    await shop.dispatch(['ordered', { id: 1, n: 20 }]);
    await eventually(() => expect(handled.at(-1)).toEqual({ id: 1, n: 20 }));

    expect(handled).toEqual([...jobs.map(({ data }) => data), { id: 1, n: 20 }]);
  });

  it.each(
    [
      ['plain', {}, { jobId: '7' }, /cannot be integers/],
      ['plain', {}, { jobId: '0:a:b' }, /cannot be '0'/],
      ['plain', {}, { priority: 1.5 }, /Priority should not be float/],
      ['plain', {}, { delay: 'soon' }, /"delay" must be a number/],
      ['plain', 'long text', { sizeLimit: 5 }, /exceeds the limit/],
      ['plain', { cents: 1n }, {}, /cannot be stored as JSON/],
      ['unique', {}, {}, /returned undefined/],
      ['debounced', { id: 1 }, { jobId: 'own' }, /cannot be combined with the option "jobId"/],
      ['ordered', { id: 1 }, { priority: 1 }, /cannot have the option "priority"/],
    ].slice(0, backend === 'BullMQ 6' ? Infinity : 1),
  )(
    'refuses the job %s, %o, %o with its whole bulk, and leaves the transaction usable',
    async (name, data, opts, why) => {
      const { outbox, invoices } = await emptyShop({ features: [Invoices] });

      await commit(async (tx) => {
        const jobs = [
          { name: 'plain', data: 'beside it' },
          { name, data, opts },
        ];
        await expect(outbox.addBulk(tx, invoices, jobs)).rejects.toThrow(why);
        await outbox.add(tx, invoices, 'plain', 'after it');
      });
      await outbox.flush();

      expect(await waitingIn(invoices)).toEqual(['after it']);
    },
  );

  it('sets aside a job whose parent is missing', async () => {
    const { dispatch, invoices, errors } = await emptyShop({});
    const parent = { id: 'gone', queue: invoices.qualifiedName };

    await dispatch(['plain', 1], ['plain', 2, { parent }], ['plain', 3]);

    expect(await waitingIn(invoices)).toEqual([1, 3]);
    await eventually(() =>
      expect(errors).toMatchObject([
        { error: { message: expect.stringMatching(/set aside.*parent/) } },
      ]),
    );
  });

  if (backend === 'BullMQ on Postgres') {
    it('sets aside a job whose id is too long for an index', async () => {
      const { dispatch, invoices } = await emptyShop({});
      const jobId = Array.from({ length: 200 }, () => randomUUID()).join('');

      await dispatch(['plain', 1], ['plain', 2, { jobId }], ['plain', 3]);

      expect(await waitingIn(invoices)).toEqual([1, 3]);
    });

    it('deletes the deduplications that have expired, which BullMQ would keep for ever', async () => {
      const { dispatch } = await emptyShop({});
      await pool.query(`INSERT INTO bullmq.dedup (queue, dedup_id, job_id, expire_at_ms)
        VALUES ('invoices', 'outbox-old', 'a', 1), ('invoices', 'own', 'b', 1)`);

      await dispatch(['plain', 1]);

      await eventually(async () => {
        const { rows } = await pool.query(
          'SELECT dedup_id FROM bullmq.dedup ORDER BY expire_at_ms',
        );
        expect(rows).toEqual([
          { dedup_id: 'own' },
          { dedup_id: expect.stringMatching(/^outbox-.{36}$/) },
        ]);
      });
    });
  }
});

describe('a job', () => {
  it('counts its delay from the call', async () => {
    const { outbox, invoices, namespace } = await shopWith({
      invoices: { defaultJobOptions: { delay: 3 * HOUR } },
    });
    const calledAt = Date.now();

    await commit(async (tx) => {
      await outbox.add(tx, invoices, 'send', 'by default');
      await outbox.add(tx, invoices, 'send', 'over', { delay: HOUR });
      await backdate(tx, namespace, '2 hours');
    });
    await outbox.flush();

    const [{ timestamp, delay }] = await invoices.getDelayed();
    expect(timestamp + delay).toBeGreaterThanOrEqual(calledAt + HOUR - 2);
    expect(delay).toBeLessThanOrEqual(HOUR + 1);
    expect(await waitingIn(invoices)).toEqual(['over']);
  });

  /** Leaves rows behind: an app that has begun to shut down relays nothing more. */
  async function leaveBehind(options, name: string, data: unknown) {
    const { app, outbox, invoices, namespace } = await shopWith({
      ...options,
      outbox: postgresStore(pool),
    });
    await outbox.flush();
    await inTransaction(pool, async (tx) => {
      await outbox.add(tx, invoices, name, data);
      await app.close();
    });
    return namespace;
  }

  it("has the default options of the caller's queue, whichever replica finds it unasked", async () => {
    const namespace = await leaveBehind(
      { invoices: { defaultJobOptions: { attempts: 4 } } },
      'send',
      1,
    );

    const { invoices } = await shopWith({
      namespace,
      outbox: undefined,
      store: postgresStore(postgres.url),
      invoices: { defaultJobOptions: { attempts: 2, delay: HOUR } },
    });

    await eventually(async () =>
      expect(await invoices.getWaiting()).toMatchObject([{ opts: { attempts: 4 } }]),
    );
  });

  it('is left to a replica that knows its policy, unless none does for a minute', async () => {
    const namespace = await leaveBehind({ features: [Invoices] }, 'debounced', { id: 1 });

    const { outbox, invoices, logs } = await shopWith({ namespace });
    const flushed = outbox.flush();
    await eventually(() =>
      expect(logs.join()).toContain('left to a process that knows its policies'),
    );
    expect(await invoices.count()).toBe(0);
    await backdate(pool, namespace, '1 minute');
    await flushed;

    expect(await waitingIn(invoices)).toEqual([{ id: 1 }]);
  });

  it('is handed over by a shutdown that follows its commit at once', async () => {
    const { app, outbox, invoices, namespace, dispatch } = await shopWith();
    const plain = new bullmq.Queue('invoices', { connection: redis.connection, prefix: namespace });
    onTestFinished(() => plain.close());
    await dispatch(['send', 1]);

    await commit((tx) => outbox.add(tx, invoices, 'send', 2));
    await app.close();

    expect(await waitingIn(plain)).toEqual([1, 2]);
    await expect(outbox.flush()).rejects.toMatchObject({ code: 'SHUTTING_DOWN' });
  });

  it("carries the trace of its own request under BullMQ's telemetry", async () => {
    const traces = new AsyncLocalStorage<string>();
    const ignore = () => {};
    const span = {
      setSpanOnContext: (trace) => trace,
      setAttribute: ignore,
      setAttributes: ignore,
      end: ignore,
    };
    const telemetry = {
      tracer: { startSpan: () => span },
      contextManager: {
        active: () => traces.getStore() ?? 'no trace',
        with: (trace, work) => traces.run(trace, work),
        getMetadata: (trace) => trace,
        fromMetadata: (_active, metadata) => metadata,
      },
    };
    const { outbox, invoices } = await shopWith({ features: [Invoices], invoices: { telemetry } });

    await commit(async (tx) => {
      for (const [id, name] of ['plain', 'plain', 'unique', 'unique', 'debounced'].entries()) {
        await traces.run(`request ${id}`, () => outbox.add(tx, invoices, name, { id }));
      }
    });
    await outbox.flush();

    const jobs = (await invoices.getJobs()).sort((a, b) => a.data.id - b.data.id);
    expect(jobs.map(({ opts }) => opts.telemetry.metadata)).toEqual(
      [0, 1, 2, 3, 4].map((n) => `request ${n}`),
    );
  });

  it('is refused if no relay would find its queue, or if there is no transaction', async () => {
    const other = BullModule.registerQueue({
      name: 'twin',
      connection: { ...redis.connection, db: 1 },
    });
    const { outbox, invoices } = await shopWith({ queues: [{ name: 'twin' }], imports: [other] });
    const stray = new bullmq.Queue('stray', { connection: redis.connection });
    onTestFinished(() => stray.close());
    const add = (queue) => commit((tx) => outbox.add(tx, queue, 'send', {}));

    await expect(add(stray)).rejects.toThrow(/'stray' is not one of the app's providers/);
    await expect(add('invoice')).rejects.toThrow(/Did you mean "invoices"/);
    await expect(add('twin')).rejects.toThrow(/several queues named "twin"/);
    for (const tx of [undefined, {}, () => {}]) {
      await expect(outbox.add(tx, invoices, 'send', {})).rejects.toThrow(/must be a transaction/);
    }
  });
});

describe('a stored schedule', () => {
  class Reminders {
    readonly runs: string[] = [];

    @OnSchedule('remind')
    remind({ scheduledAt }) {
      this.runs.push(scheduledAt.toISOString());
    }
  }

  it('is set and deleted in the order of the calls, and only by a commit', async () => {
    const { outbox, schedules } = await shopWith();
    const at = new Date('2099-01-01T09:00:00Z');

    await inTransaction(
      pool,
      (tx) => outbox.setSchedule(tx, 'remind', 'undone', { at }),
      'ROLLBACK',
    );
    await commit(async (tx) => {
      for (const data of [1, 2]) await outbox.setSchedule(tx, 'remind', 7n, { at, data });
      await outbox.setSchedule(tx, 'remind', 'deleted', { at });
      await outbox.deleteSchedule(tx, 'remind', 'deleted');
      const malformed = outbox.setSchedule(tx, 'remind', 'malformed', { cron: '61 * * * *' });
      await expect(malformed).rejects.toMatchObject({ code: 'INVALID_SCHEDULE' });
    });
    await outbox.flush();

    const { rows } = await schedules.list('remind');
    expect(rows).toMatchObject([{ id: '7', data: 2, nextRunAt: at.toISOString() }]);
  });

  it('is never stored with a spec that waits together with its deletion', async () => {
    const { outbox, schedules } = await shopWith();
    const set = vi.spyOn(schedules, 'set');

    await commit(async (tx) => {
      await outbox.setSchedule(tx, 'remind', 1, { at: 'now' });
      await outbox.deleteSchedule(tx, 'remind', 1);
    });
    await outbox.flush();

    expect(set).not.toHaveBeenCalled();
  });

  it('is refused in the call by a store that cannot hold it', async () => {
    const store = Object.assign(memoryStore(), { index: undefined });
    const { outbox } = await shopWith({ store });

    const refused = commit((tx) => outbox.setSchedule(tx, 'remind', 1, { at: 'now' }));

    await expect(refused).rejects.toMatchObject({ code: 'STORE_UNSUPPORTED' });
  });

  it("links a timer's span to the request that set it", async () => {
    const { spans } = startSdk();
    keepContexts();
    const { outbox } = await shopWith({ providers: [Reminders] });

    const { spanId } = await trace.getTracer('shop').startActiveSpan('request', async (span) => {
      await commit((tx) => outbox.setSchedule(tx, 'remind', 1, { at: 'now' }));
      return span.spanContext();
    });

    await eventually(() =>
      expect(spans.getFinishedSpans()).toMatchObject([{ links: [{ context: { spanId } }] }]),
    );
  });

  it('runs once for "now", although it is replayed', async () => {
    const shop = await shopWith({ providers: [Reminders] });
    const { runs } = shop.app.get(Reminders);
    const replay = await replayable(shop, (tx) =>
      shop.outbox.setSchedule(tx, 'remind', 1, { at: 'now' }),
    );
    await eventually(() => expect(runs).toHaveLength(1));

    await replay();

    expect(await shop.schedules.get('remind', 1)).toMatchObject({ at: runs[0], nextRunAt: null });
  });
});

describe('while a queue cannot be reached', () => {
  it('holds up no other, shows what waits, and loses nothing', async () => {
    const { points } = startSdk();
    const far = await startRedis();
    onTestFinished(far.stop);
    const { app, outbox, invoices, queueOf, namespace } = await shopWith({
      queues: [{ name: 'far', connection: far.connection }],
      providers: [SchedulingHealthIndicator],
      imports: [SchedulingDashboardModule.forRoot({ guard: () => true })],
    });
    const health = async () => (await app.get(SchedulingHealthIndicator).isHealthy()).scheduling;
    const target = `${namespace}:far`;
    await queueOf('far').waitUntilReady();
    await far.kill();

    await commit(async (tx) => {
      for (const n of [1, 2]) await outbox.add(tx, 'far', 'send', n);
      await outbox.add(tx, invoices, 'send', 3);
    });
    await eventually(async () =>
      expect(await health()).toMatchObject({ status: 'up', outbox: { waiting: 2 } }),
    );
    expect(await waitingIn(invoices)).toEqual([3]);

    await backdate(pool, namespace, '1 hour');
    const gauges = await points();
    const page = await app
      .get(Endpoint)
      .answer({ method: 'GET', headers: {} }, new URLSearchParams('view=outbox'));
    expect(await health()).toMatchObject({ status: 'down', outbox: { waiting: 2, setAside: 0 } });
    expect(gauges['scheduling.outbox.backlog']).toMatchObject([{ value: 2 }]);
    expect(gauges['scheduling.outbox.longest_wait'][0].value).toBeGreaterThanOrEqual(3600);
    expect(JSON.parse(page.body)).toMatchObject({
      hasOutbox: true,
      backlog: [{ target, waiting: 2 }],
    });

    await far.restart();
    await outbox.flush();
    expect(await waitingIn(queueOf('far'))).toEqual([1, 2]);
    expect(await health()).toMatchObject({
      status: 'up',
      outbox: { waiting: 0, longestWaitMs: 0 },
    });
  });

  it('sets nothing aside because Redis is full', async () => {
    const { outbox, invoices, logs, errors } = await shopWith();
    const admin = new Redis(redis.url);
    onTestFinished(() => admin.config('SET', 'maxmemory', 0).finally(() => admin.disconnect()));
    await invoices.waitUntilReady();
    await admin.config('SET', 'maxmemory', 1);

    await commit((tx) => outbox.add(tx, invoices, 'send', 1));
    await eventually(() => expect(logs.join()).toMatch(/will be tried again: OOM/));
    await admin.config('SET', 'maxmemory', 0);
    await outbox.flush();

    expect([await waitingIn(invoices), errors]).toEqual([[1], []]);
  });
});

it('lists, retries and discards from the command line', async () => {
  const { dispatch, outbox, invoices, namespace, table } = await shopWith();
  const [app] = await compile(new URL('fixtures/app.module.ts', import.meta.url));
  const { start } = createProject({ url: postgres.url, namespace });
  const cli = (...args) => start(BIN, ['outbox', ...args, '--module', app]);
  const parent = { id: 'parent', queue: invoices.qualifiedName };
  await dispatch(['child', 1, { parent }], ['child', 2, { parent }]);
  await commit((tx) => table.insert(tx, 'bull:removed', ['{}', '{}']));
  const [first] = await table.readSetAside({});
  await invoices.add('parent', {}, { jobId: 'parent', delay: HOUR });

  const { stdout } = await cli('list');
  expect(stdout).toMatch(/bull:removed +│ 2 +│ \d+\w+ +│ 0/);
  expect(stdout).toMatch(new RegExp(`${first.id} .* child .* Missing key for parent job`));

  const discards = [cli('discard', `${first.id}`), cli('discard', '--target', 'bull:removed')];
  expect(await Promise.all(discards)).toMatchObject([
    { stdout: 'Discarded 1 row.\n' },
    { stdout: 'Discarded 2 rows.\n' },
  ]);
  expect(await cli('retry', '--all')).toMatchObject({ code: 0 });
  await outbox.flush();

  expect([await waitingIn(invoices), await table.backlog()]).toEqual([[2], []]);
});
