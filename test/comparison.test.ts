// Runs each row of the README's comparison against this library and its two Node peers.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { Cron, ScheduleModule, SchedulerRegistry } from '@nestjs/schedule';
import { Test } from '@nestjs/testing';
import { Queue, Worker } from 'bullmq';
import { CronJob } from 'cron';
import pg from 'pg';
import { beforeAll, describe, expect, it, onTestFinished, vi } from 'vitest';
import {
  DebounceFor,
  OnSchedule,
  RateLimited,
  StoredSchedules,
  WithoutOverlapping,
} from '../lib/index.js';
import { postgresStore } from '../lib/stores/postgres/index.js';
import { decorated } from './cron/support.js';
import { useRedis } from './jobs/support/backends.js';
import { byId, drained, dueAt, gate, queueWith, useDate } from './jobs/support/queue-app.js';
import { bootShop, inTransaction, waitingIn } from './outbox/shop.js';
import { START, times } from './support/app.js';
import { eventually } from './support/eventually.js';
import { createFleet } from './support/fleet.js';
import { startPostgres } from './support/postgres-server.js';

const redis = useRedis();
const rows: string[] = [];
const ROW = /^\| (.+?) +\|/gm;

function row(label, tests) {
  rows.push(label);
  describe(label, tests);
}

it('has a test for each row of the README', () => {
  const readme = readFileSync(new URL('../README.md', import.meta.url), 'utf8');
  const table = readme.split('## Compared with')[1].split('\n## ')[0];

  expect([...table.matchAll(ROW)].slice(2).map(([, label]) => label)).toEqual(rows);
});

function useFakeTimers() {
  vi.useFakeTimers({ toFake: ['Date', 'setTimeout', 'clearTimeout'], now: new Date(START) });
  onTestFinished(() => void vi.useRealTimers());
}

/** A replica with nothing but @nestjs/schedule, whose one method is due every minute. */
async function cronReplica(handler, options = {}) {
  const logs = [];
  const write = (message) => logs.push(message);
  const providers = [decorated([Cron('* * * * *', options)], handler)];
  const app = await Test.createTestingModule({ imports: [ScheduleModule.forRoot()], providers })
    .setLogger({ log() {}, warn: write, error: write })
    .compile();
  await app.init();
  return { app, logs };
}

/** A queue with nothing but BullMQ. */
function plainQueue() {
  const { connection } = redis;
  const queue = new Queue(randomUUID(), { connection });
  onTestFinished(() => queue.close());
  const work = (handler, options = {}) => {
    const worker = new Worker(queue.name, handler, { connection, ...options });
    onTestFinished(() => worker.close(true));
    return worker;
  };
  return { queue, work };
}

async function threeReplicas(define) {
  const fleet = createFleet(define);
  for (let count = 0; count < 3; count++) await fleet.join();
  return fleet;
}

const never = () => new Promise(() => {});

row('An occurrence on three replicas runs', () => {
  it('three times under @nestjs/schedule', async () => {
    useFakeTimers();
    const handler = vi.fn();
    for (let count = 0; count < 3; count++) await cronReplica(handler);

    await vi.advanceTimersByTimeAsync(60_000);

    expect(handler).toHaveBeenCalledTimes(3);
  });

  it('once under BullMQ', async () => {
    const { queue, work } = plainQueue();
    const handler = vi.fn();
    const workers = [work(handler), work(handler), work(handler)];
    await Promise.all(workers.map((worker) => worker.waitUntilReady()));

    await queue.upsertJobScheduler('bill', { every: 100, limit: 2 });
    await drained(queue);

    expect(handler).toHaveBeenCalledTimes(2);
  });

  it('once here', async () => {
    const { cluster } = await threeReplicas((s) => s.call('bill', () => {}).everyMinute());

    await cluster.advance('1m');

    expect(times(cluster.runs('bill'))).toEqual(['12:00:00']);
  });
});

row('A run beside the previous one', () => {
  it('is prevented only within a process by @nestjs/schedule', async () => {
    useFakeTimers();
    const handler = vi.fn(never);
    await cronReplica(handler, { waitForCompletion: true });
    await vi.advanceTimersByTimeAsync(120_000);
    expect(handler).toHaveBeenCalledTimes(1);

    await cronReplica(handler, { waitForCompletion: true });
    await vi.advanceTimersByTimeAsync(60_000);

    expect(handler).toHaveBeenCalledTimes(2);
  });

  it('is prevented by BullMQ for the whole queue, whatever the job', async () => {
    const { queue, work } = plainQueue();
    await queue.setGlobalConcurrency(1);
    await queue.addBulk(['bill', 'mail'].map((name) => ({ name, data: {} })));

    await once(work(never, { concurrency: 2 }), 'active');

    expect(await work(null).getNextJob('token', { block: false })).toBeUndefined();
    expect(await queue.getJobCounts('active', 'waiting')).toMatchObject({ active: 1, waiting: 1 });
  });

  it('is prevented here', async () => {
    const { cluster } = await threeReplicas((s, { work }) =>
      s.call('bill', () => work('90s')).everyMinute(),
    );

    await cluster.advance('250s');

    expect(times(cluster.runs('bill'))).toEqual(['12:00:00', '12:02:00']);
  });
});

row("A crashed run's lock frees after", () => {
  it('30 seconds under BullMQ', () => {
    expect(plainQueue().work(null).opts).toMatchObject({ lockDuration: 30_000 });
  });

  it('30 seconds here', async () => {
    const { cluster, replicas, kill } = await threeReplicas((s, { work }) =>
      s.call('bill', () => work('1h')).dailyAt('12:00'),
    );
    await cluster.advance('31s');
    const { replica } = cluster.runs('bill')[0];
    const { registry } = replicas[(replica + 1) % 3];

    kill(replicas[replica]);

    await cluster.advance('25s');
    expect(await registry.get('bill')).toMatchObject({ running: true });
    await cluster.advance('5s');
    expect(await registry.get('bill')).toMatchObject({ running: false });
  });
});

row('A run that loses its lock gets a signal and a fencing token', () => {
  it('here', async () => {
    const contexts = [];
    const { cluster, replicas, kill } = await threeReplicas((s, { work }) =>
      s.call('bill', (context) => work('50s', void contexts.push(context))).everyMinute(),
    );
    await cluster.advance('31s');

    kill(replicas[cluster.runs('bill')[0].replica]);
    await cluster.advance('1m');

    const [stale, current] = contexts;
    expect(stale.signal.reason).toMatchObject({ code: 'LOCK_LOST' });
    expect(current.fencingToken).toBeGreaterThan(stale.fencingToken);
  });

  it('but under BullMQ a token that has no order', async () => {
    const { queue, work } = plainQueue();
    await queue.add('bill', {});

    const token = await new Promise((resolve) => work(async (_job, token) => resolve(token)));

    expect(token).toMatch(/^[\da-f-]{36}:/);
  });
});

row('Occurrences missed in downtime', () => {
  it('pass in silence under @nestjs/schedule', async () => {
    useFakeTimers();
    const handler = vi.fn();
    await (await cronReplica(handler)).app.close();
    await vi.advanceTimersByTimeAsync(600_000);

    const { logs } = await cronReplica(handler);
    await vi.advanceTimersByTimeAsync(60_000);

    expect(handler).toHaveBeenCalledTimes(1);
    expect(logs).toEqual([]);
  });

  it('leave no job under BullMQ, but for the first', async () => {
    const { setElapsed } = useDate(Date.parse(START));
    const { queue, work } = plainQueue();
    await queue.upsertJobScheduler('bill', { pattern: '* * * * *' });
    setElapsed(600_000);

    await once(
      work(async () => {}),
      'completed',
    );

    const [next] = await queue.getDelayed();
    expect(dueAt(next)).toBe(Date.parse('2027-03-01T12:10:00Z'));
    expect(await queue.getJobCounts('completed', 'failed')).toEqual({ completed: 1, failed: 0 });
  });

  it('are reported, or caught up, here', async () => {
    const { cluster, join, stop } = createFleet((s) => {
      s.call('bill', () => {})
        .hourly()
        .catchUp('all');
      s.call('mail', () => {}).hourly();
    });
    const first = await join();
    await cluster.advance('1m');
    await stop(first);
    await cluster.advance('3h');

    await join();
    await cluster.advance('1s');

    expect(times(cluster.runs('bill'))).toEqual(['12:00:00', '13:00:00', '14:00:00', '15:00:00']);
    expect(cluster.missed('mail')).toMatchObject([{ count: 2 }]);
  });
});

row('Debounce with a maximum wait', () => {
  /** Dispatches every 20 seconds for 100, and resolves to how long after the first the job is due. */
  async function waitOfBurst(queue, options) {
    const { start, setElapsed } = useDate();
    for (let elapsed = 0; elapsed <= 100_000; elapsed += 20_000) {
      setElapsed(elapsed);
      await queue.add('reindex', { id: 7 }, options);
    }
    return (await queue.getDelayed()).map((job) => dueAt(job) - start);
  }

  it('is not in BullMQ, where each dispatch puts the job off', async () => {
    const deduplication = { id: '7', ttl: 30_000, extend: true, replace: true };

    expect(await waitOfBurst(plainQueue().queue, { delay: 30_000, deduplication })).toEqual([
      130_000,
    ]);
  });

  it('is exact here', async () => {
    const debounced = queueWith(redis, [DebounceFor('30s', { id: byId, maxWait: '2m' })]);

    expect(await waitOfBurst((await debounced.producer()).queue, {})).toEqual([120_000]);
  });
});

row('A run goes on after a crash', () => {
  it('as a stalled job that starts again under BullMQ', async () => {
    const { queue, work } = plainQueue();
    const quick = { lockDuration: 100, stalledInterval: 100 };
    const { id } = await queue.add('bill', {});
    const crashing = work(never, quick);
    await once(crashing, 'active');

    await crashing.close(true);

    const [job] = await once(
      work(async () => {}, quick),
      'completed',
    );
    expect(job).toMatchObject({ id, attemptsStarted: 2 });
  });

  it('from its checkpoint here', async () => {
    const billed = [];
    const { cluster, replicas, kill } = await threeReplicas((s, { work }) => {
      const bill = async ({ checkpoint = 0, saveCheckpoint }) => {
        for (let customer = checkpoint + 1; customer <= 4; customer++) {
          billed.push(customer);
          await work('10s');
          await saveCheckpoint(customer);
        }
      };
      s.call('bill', bill).dailyAt('12:00').resumable();
    });
    await cluster.advance('55s');

    kill(replicas[cluster.runs('bill')[0].replica]);
    await cluster.advance('2m');

    expect(billed).toEqual([1, 2, 3, 3, 4]);
  });
});

row('A schedule for each tenant', () => {
  it("is in one process's memory under @nestjs/schedule", async () => {
    useFakeTimers();
    const [one, other] = [await cronReplica(() => {}), await cronReplica(() => {})];

    one.app.get(SchedulerRegistry).addCronJob('acme', new CronJob('0 9 * * *', () => {}));

    const hasIt = ({ app }) => app.get(SchedulerRegistry).doesExist('cron', 'acme');
    expect([one, other].map(hasIt)).toEqual([true, false]);
  });

  it('is a job scheduler under BullMQ', async () => {
    const { queue } = plainQueue();

    await queue.upsertJobScheduler('acme', { pattern: '0 9 * * *', tz: 'Asia/Tokyo' });

    expect(await queue.getJobSchedulers()).toMatchObject([{ key: 'acme', tz: 'Asia/Tokyo' }]);
  });

  it('outlives the process that set it, and has a history, here', async () => {
    const { cluster, join, stop } = createFleet();
    const api = await join();
    await api.app.get(StoredSchedules).set('digest', 'acme', { cron: '0 12 * * *' });
    await stop(api);

    const worker = await join([decorated([OnSchedule('digest')])]);
    await cluster.advance('1m');

    const history = await worker.app.get(StoredSchedules).history('digest', 'acme');
    expect(history).toMatchObject([{ status: 'succeeded' }]);
  });
});

const JOBS = ['a1', 'a2', 'a3', 'b1'].map((step) => ({ name: 'job', data: { id: step[0], step } }));
const stepsOf = (started) => started.map(({ step }) => step);

row('One job at a time for each key', () => {
  it('is not in BullMQ, whose free version ignores groups', async () => {
    const { queue, work } = plainQueue();
    const handler = vi.fn(never);
    await queue.addBulk(JOBS.map((job) => ({ ...job, opts: { group: { id: job.data.id } } })));

    work(handler, { concurrency: 5, group: { concurrency: 1 } });

    await eventually(() => expect(handler).toHaveBeenCalledTimes(4));
  });

  it('holds here, and in order', async () => {
    const { opened, open } = gate();
    const policy = WithoutOverlapping({ id: byId, ordered: true });
    const { worker, started } = queueWith(redis, [policy], { handle: () => opened });
    const { queue } = await worker();

    await queue.addBulk(JOBS);

    await eventually(() => expect(stepsOf(started).sort()).toEqual(['a1', 'b1']));
    open();
    await drained(queue);
    expect(stepsOf(started).slice(2)).toEqual(['a2', 'a3']);
  });
});

row('A rate or limit for each key', () => {
  it('is for the whole queue in the free version of BullMQ', async () => {
    const { queue, work } = plainQueue();
    const limiter = { max: 2, duration: 3_600_000 };
    await queue.addBulk(JOBS);

    const worker = work(null, { limiter });
    const next = async () => (await worker.getNextJob('token', { block: false }))?.data.step;

    expect([await next(), await next(), await next()]).toEqual(['a1', 'a2', undefined]);
  });

  it('holds back one key and not the other here', async () => {
    const { worker, started } = queueWith(redis, [RateLimited(2, '1h', { id: byId })]);
    const { queue } = await worker();

    await queue.addBulk(JOBS);

    await eventually(async () =>
      expect(await queue.getJobCounts('completed', 'delayed')).toEqual({
        completed: 3,
        delayed: 1,
      }),
    );
    expect(stepsOf(started)).toContain('b1');
  });
});

row('A job that is dispatched in a transaction', () => {
  let pool;
  beforeAll(async () => {
    const postgres = await startPostgres();
    pool = new pg.Pool({ connectionString: postgres.url }).on('error', () => {});
    return () => pool.end().finally(postgres.stop);
  });

  it('outlasts a rollback under BullMQ', async () => {
    const { queue } = plainQueue();

    await inTransaction(pool, () => queue.add('send', 'undone'), 'ROLLBACK');

    expect(await waitingIn(queue)).toEqual(['undone']);
  });

  it('is queued only by a commit here', async () => {
    const { outbox, invoices } = await bootShop(redis.connection, { outbox: postgresStore(pool) });

    await inTransaction(pool, (tx) => outbox.add(tx, invoices, 'send', 'undone'), 'ROLLBACK');
    await inTransaction(pool, (tx) => outbox.add(tx, invoices, 'send', 'committed'));
    await outbox.flush();

    expect(await waitingIn(invoices)).toEqual(['committed']);
  });
});
