import { setTimeout as sleep } from 'node:timers/promises';
import { getQueueToken } from '@nestjs/bullmq';
import type { Queue } from 'bullmq';
import { Outbox } from 'nestjs-scheduling';
import pg from 'pg';
import type { Place } from './outbox/dispatcher.js';
import { bootShop } from './outbox/ours.js';
import { cpuMicros, liveMegabytes } from './shared/meters.js';
import { serve } from './shared/serve.js';

const TABLE = 'scheduling_store_outbox';

export type OutboxBacklogProgram = typeof open;

async function open(place: Place) {
  const app = await bootShop(place);
  const [outbox, queue] = [app.get(Outbox), app.get<Queue>(getQueueToken('invoices'))];
  const client = new pg.Client(place.postgresUrl);
  await client.connect();

  let draining: ReturnType<typeof commitAndDrain> | undefined;

  /** From the commit until every job is in the queue. */
  async function commitAndDrain(calls: number) {
    let megabytes = liveMegabytes();
    const meter = setInterval(() => (megabytes = Math.max(megabytes, liveMegabytes())), 5000);
    await client.query('COMMIT');
    const [startedAt, cpuBefore] = [performance.now(), cpuMicros()];
    await outbox.flush();
    const perSecond = (1000 * calls) / (performance.now() - startedAt);
    const cpu = cpuMicros() - cpuBefore;
    clearInterval(meter);
    megabytes = Math.max(megabytes, liveMegabytes());
    const mistakes = { 'jobs too many or too few': Math.abs(calls - (await queue.count())) };
    return { calls, perSecond, cpuMicros: cpu, megabytes, mistakes };
  }

  return {
    /** Dispatches one job and copies its row, each time with a new id, but does not commit. */
    async fill(count: number) {
      await client.query('BEGIN');
      await outbox.add(client, queue, 'send', { orderId: 1 });
      await client.query(`
        INSERT INTO ${TABLE} (namespace, target, created_at, payload)
        SELECT namespace, target, created_at, convert_to(
          replace(convert_from(payload, 'UTF8'), '"outbox-', '"outbox-' || n || '-'), 'UTF8'
        ) FROM (SELECT * FROM ${TABLE} LIMIT 1) AS first, generate_series(2, ${count}) AS n`);
    },

    /** Resolves to nothing if it has yet to end, since the harness limits each call. Then call it again. */
    async drain(calls: number) {
      const result = await Promise.race([(draining ??= commitAndDrain(calls)), sleep(30_000)]);
      if (result) draining = undefined;
      return result;
    },
  };
}

serve(open);
