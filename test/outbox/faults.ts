import { fork } from 'node:child_process';
import { once } from 'node:events';
import { Queue, Worker } from 'bullmq';
import { Redis } from 'ioredis';
import pg from 'pg';
import { expect, onTestFinished } from 'vitest';
import { StoredSchedules } from '../../lib/index.js';
import { redisStore } from '../../lib/stores/redis/index.js';
import { boot } from '../support/app.js';
import { compile } from '../support/compile.js';
import { eventually } from '../support/eventually.js';
import { startPostgres } from '../support/postgres-server.js';
import { startRedis } from '../support/redis-server.js';
import type { ReplicaPlan } from './replica.js';

/** Where replica.ts can die: as a producer, and then as a relay. */
export const STEPS = ['commit', 'lock', 'read', 'add', 'debounce', 'delete'].flatMap((step) => [
  `before ${step}`,
  `after ${step}`,
]);

const ignore = () => {};

/** Servers that keep their data, a worker that removes each job as it completes, and a judge. */
export async function openShop(lease: string) {
  const [postgres, redis, [program]] = await Promise.all([
    startPostgres(),
    startRedis({ persistent: true }),
    compile(new URL('replica.ts', import.meta.url)),
  ]);
  onTestFinished(() => Promise.all([postgres.stop(), redis.stop()]));
  const connection = { ...redis.connection };
  const pool = new pg.Pool({ connectionString: postgres.url }).on('error', ignore);
  onTestFinished(() => pool.end());
  await pool.query('CREATE TABLE orders (id serial PRIMARY KEY, customer text)');

  const early: number[] = [];
  const failures: string[] = [];
  const checkCommitted = async ({ data: { id } }) => {
    const { rowCount } = await pool.query('SELECT FROM orders WHERE id = $1', [id]);
    if (rowCount === 0) early.push(id);
  };
  const worker = new Worker('invoices', checkCommitted, { connection, concurrency: 10 }).on(
    'error',
    ignore,
  );
  onTestFinished(() => worker.close(true));
  let replicas = 0;

  const committed = async () => (await pool.query('SELECT * FROM orders ORDER BY id')).rows;

  /** The id of the order of each job that Redis has stored, in the order in which it did. */
  async function added() {
    const client = new Redis(redis.url);
    const events = await client
      .xrange('bull:invoices:events', '-', '+')
      .finally(() => client.disconnect());
    return events
      .filter(([, fields]) => fields[1] === 'added')
      .map(([, fields]) => Number(fields[5]));
  }

  async function latest() {
    const search = new Queue('search', { connection });
    const jobs = await search.getJobs().finally(() => search.close());
    const { app } = await boot([], {
      store: redisStore(redis.url),
      namespace: 'shop',
      enabled: false,
    });
    const { rows } = await app.get(StoredSchedules).list('reminder', { limit: 1000 });
    await app.close();
    return [jobs, rows].map((all) => all.map(({ data }) => data.id).sort((a, b) => a - b));
  }

  return {
    postgres,
    redis,
    /** Why transactions have failed. */
    failures,

    /** `ended` resolves to the signal that ended the process, or to its exit code. */
    startReplica(death?: ReplicaPlan['death']) {
      const customers = ['a', 'b'].map((letter) => `${letter}${replicas}`);
      replicas++;
      const plan: ReplicaPlan = { postgresUrl: postgres.url, connection, lease, customers, death };
      const child = fork(program, [JSON.stringify(plan)], { execArgv: [] });
      onTestFinished(() => void child.kill('SIGKILL'));
      child.on('message', ({ failed }) => failures.push(failed));
      const ended = once(child, 'exit').then(([code, signal]) => signal ?? code);
      return { ended, finish: () => (child.send('finish', ignore), ended) };
    },

    async commitsGoOn(count = 10) {
      const total = async () =>
        (await pool.query('SELECT count(*)::int FROM orders')).rows[0].count;
      const before = await eventually(total);
      await eventually(async () => expect(await total()).toBeGreaterThanOrEqual(before + count));
    },

    /** For when the last replica has finished. Resolves to the number of orders. */
    async expectNothingWrong() {
      const [orders, jobs] = [await committed(), await added()];
      const customerOf = new Map(orders.map(({ id, customer }) => [id, customer]));
      const byCustomer = (ids: number[]) => {
        const all: Record<string, number[]> = {};
        for (const id of ids) (all[customerOf.get(id) ?? 'rolled back'] ??= []).push(id);
        return all;
      };
      const expected = byCustomer([...customerOf.keys()]);
      const lastIds = Object.values(expected)
        .map((ids) => ids.at(-1)!)
        .sort((a, b) => a - b);

      // One comparison finds a job that is lost, doubled, out of order or of no committed order.
      expect(byCustomer(jobs)).toEqual(expected);
      expect(early).toEqual([]);
      expect(await latest()).toEqual([lastIds, lastIds]);
      return orders.length;
    },
  };
}
