import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import type { Place } from './outbox/dispatcher.js';
import { cpuMicros, keepCalling } from './shared/meters.js';
import { serve } from './shared/serve.js';

const LIBRARIES = {
  ours: () => import('./outbox/ours.js'),
  'pg-boss': () => import('./outbox/pg-boss.js'),
  graphile: () => import('./outbox/graphile.js'),
};

const CONNECTIONS = 16;
/** Work that makes no progress for this long has been left undone. */
const PATIENCE_MS = 10_000;
const IDLE_MS = 60;

export type Library = keyof typeof LIBRARIES;
export type OutboxProgram = typeof open;

async function open({ library, ...place }: Place & { library: Library }) {
  const pool = new pg.Pool({ connectionString: place.postgresUrl, max: CONNECTIONS });
  await pool.query('CREATE TABLE orders (id bigint PRIMARY KEY, email text, cents integer)');
  const unhandled = new Set<number>();
  let [orders, doubled, lastAt] = [0, 0, 0];
  const dispatch = await (
    await LIBRARIES[library]()
  ).open(place, ({ orderId }) => {
    if (unhandled.delete(orderId)) lastAt = performance.now();
    else doubled++;
  });

  /** Resolves to the time at which the commit was sent. */
  async function placeOrder() {
    const orderId = ++orders;
    const client = await pool.connect();
    unhandled.add(orderId);
    await client.query('BEGIN');
    await client.query('INSERT INTO orders VALUES ($1, $2, $3)', [orderId, 'a@example.com', 1250]);
    await dispatch(client, { orderId });
    const committingAt = performance.now();
    await client.query('COMMIT');
    client.release();
    return committingAt;
  }

  async function allHandled() {
    const from = performance.now();
    while (unhandled.size > 0 && performance.now() - Math.max(from, lastAt) < PATIENCE_MS) {
      await sleep(10);
    }
    return { 'jobs doubled': doubled, 'jobs not run': unhandled.size };
  }

  return {
    /** From the first transaction until the last handler has been called. */
    async placeMany(calls: number) {
      const [startedAt, cpuBefore] = [performance.now(), cpuMicros()];
      await keepCalling({ callers: CONNECTIONS, limit: calls }, placeOrder);
      const mistakes = await allHandled();
      const perSecond = (1000 * calls) / (lastAt - startedAt);
      return { calls, perSecond, cpuMicros: cpuMicros() - cpuBefore, mistakes };
    },

    /** The milliseconds from each commit until its handler is called, with a rest before each. */
    async placeSingly(count: number) {
      const waits: number[] = [];
      for (let order = 0; order < count; order++) {
        await sleep(IDLE_MS);
        const committingAt = await placeOrder();
        await allHandled();
        waits.push(lastAt - committingAt);
      }
      return { waits, mistakes: await allHandled() };
    },
  };
}

serve(open);
