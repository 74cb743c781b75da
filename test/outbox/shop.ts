import { randomUUID } from 'node:crypto';
import { BullModule, getQueueToken } from '@nestjs/bullmq';
import type { Queue } from 'bullmq';
import { Outbox, SchedulingModule, StoredSchedules } from '../../lib/index.js';
import { OUTBOX_TABLE } from '../../lib/nest/tokens.js';
import type { OutboxTable } from '../../lib/outbox/table.js';
import { boot } from '../support/app.js';

/**
 * Boots an app with the queue `invoices` and any `queues`. Apps that are given one `namespace` are
 * replicas. `features` are the processors whose policies it knows, with no worker.
 */
export async function bootShop(
  connection: object,
  {
    namespace = randomUUID() as string,
    invoices = {},
    queues = [],
    features = [],
    providers = [],
    imports = [],
    ...options
  },
) {
  const registered = [{ name: 'invoices', ...invoices }, ...queues];
  const booted = await boot(providers, {
    namespace,
    maxStall: '0s',
    imports: [
      BullModule.forRoot({ connection, prefix: namespace }),
      BullModule.registerQueue(...registered),
      SchedulingModule.forFeature(features),
      ...imports,
    ],
    ...options,
  });
  const { app } = booted;
  const queueOf = (name: string) => app.get<Queue>(getQueueToken(name));
  for (const { name } of registered) queueOf(name).on('error', () => {});
  return {
    ...booted,
    namespace,
    queueOf,
    invoices: queueOf('invoices'),
    outbox: app.get(Outbox),
    schedules: app.get(StoredSchedules),
    table: app.get<OutboxTable>(OUTBOX_TABLE),
  };
}

/** The data of the jobs that wait, first in line first. */
export async function waitingIn(queue: Queue) {
  return (await queue.getJobs('waiting', 0, -1, true)).map(({ data }) => data);
}

/** Runs `work` in a transaction on a pool of pg. */
export async function inTransaction(pool, work, end = 'COMMIT') {
  const client = await pool.connect();
  try {
    await client.query('BEGIN');
    await work(client);
    await client.query(end);
  } catch (error) {
    await client.query('ROLLBACK');
    throw error;
  } finally {
    client.release();
  }
}
