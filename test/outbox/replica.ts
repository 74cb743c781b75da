// A shop in a process of its own, which places orders without end and kills itself at a chosen step.
import 'reflect-metadata';
import { setTimeout as sleep } from 'node:timers/promises';
import { BullModule, getQueueToken, Processor } from '@nestjs/bullmq';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import pg from 'pg';
import { DebounceFor, Outbox, SchedulingModule } from '../../lib/index.js';
import { postgresStore } from '../../lib/stores/postgres/index.js';

export interface ReplicaPlan {
  readonly postgresUrl: string;
  readonly connection: object;
  readonly lease: string;
  /** Each places one order after another. */
  readonly customers: string[];
  /** It dies when it comes to `step` for the `time`th time. */
  readonly death?: { readonly step: string; readonly time: number } | undefined;
}

const { postgresUrl, connection, lease, customers, death }: ReplicaPlan = JSON.parse(
  process.argv[2],
);
const RELAY_STEPS = { lock: /INTO \S+store" /, read: /AS sized/, delete: /DELETE FROM \S+outbox/ };
let times = 0;

function reach(step: string | undefined) {
  if (death && step === death.step && ++times === death.time) process.kill(process.pid, 'SIGKILL');
}

async function around<T>(step: string | undefined, work: () => Promise<T>) {
  reach(`before ${step}`);
  const result = await work();
  reach(`after ${step}`);
  return result;
}

const newPool = () =>
  new pg.Pool({ connectionString: postgresUrl })
    .on('error', () => {})
    .on('connect', (client) => client.on('error', () => {}));
const pool = newPool();
const relayPool = newPool().on('connect', (client) => {
  const query = client.query.bind(client);
  const stepOf = (text: string) =>
    Object.keys(RELAY_STEPS).find((step) => RELAY_STEPS[step].test(text));
  client.query = (config) => around(stepOf(config.text), () => query(config));
});

@Processor('search')
@DebounceFor('1d', { id: ({ customer }) => customer })
class Search {
  process() {}
}

@Module({
  imports: [
    BullModule.forRoot({ connection }),
    BullModule.registerQueue(
      {
        name: 'invoices',
        defaultJobOptions: { removeOnComplete: true },
        streams: { events: { maxLen: 1e7 } },
      },
      { name: 'search' },
    ),
    SchedulingModule.forRoot({
      outbox: postgresStore(relayPool),
      namespace: 'shop',
      lease,
      enabled: false,
    }),
    SchedulingModule.forFeature([Search]),
  ],
})
class Shop {}

const app = await NestFactory.createApplicationContext(Shop, {
  logger: false,
  abortOnError: false,
});
const outbox = app.get(Outbox);
const [invoices, search] = ['invoices', 'search'].map((name) =>
  app.get(getQueueToken(name)).on('error', () => {}),
);
for (const [queue, method, step] of [
  [invoices, 'addBulk', 'add'],
  [search, 'add', 'debounce'],
]) {
  const send = queue[method].bind(queue);
  queue[method] = (...args) => around(step, () => send(...args));
}

async function placeOrder(customer: string) {
  const tx = await pool.connect();
  try {
    await tx.query('BEGIN');
    const { rows } = await tx.query('INSERT INTO orders (customer) VALUES ($1) RETURNING id', [
      customer,
    ]);
    const order = { customer, id: rows[0].id };
    await outbox.add(tx, invoices, String(order.id), order);
    await outbox.add(tx, search, 'index', order);
    await outbox.setSchedule(tx, 'reminder', customer, { at: '2099-01-01', data: order });
    // Time for a relay to hand it over too early.
    await sleep(order.id % 10);
    if (order.id % 7 === 0) await tx.query('ROLLBACK');
    else await around('commit', () => tx.query('COMMIT'));
    tx.release();
  } catch (error) {
    tx.release(true);
    throw error;
  }
}

let isPlacing = true;
const placing = customers.map(async (customer) => {
  while (isPlacing) {
    await placeOrder(customer).catch((error) => process.send!({ failed: error.message }));
    await sleep(20);
  }
});

process.once('disconnect', () => process.exit());
process.once('message', async () => {
  isPlacing = false;
  await Promise.all(placing);
  await outbox.flush();
  await app.close();
  process.exit();
});
