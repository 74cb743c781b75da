// A worker to kill or to block. It tells its parent of each job that it starts and ends.
import 'reflect-metadata';
import { setTimeout as sleep } from 'node:timers/promises';
import { BullModule, Processor, WorkerHost } from '@nestjs/bullmq';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import * as bullmq from 'bullmq';
import { SchedulingModule } from '../../../lib/index.js';
import { block } from './block.js';
import { POLICIES } from './policies.js';
import { postgresStore } from '../../../lib/stores/postgres/index.js';

const {
  connection,
  name,
  policy,
  lease,
  lockDuration = 500,
  blockMs,
  hangsAt,
} = JSON.parse(process.argv[2]);
const url = connection.connectionString;
if (url) {
  const classes = bullmq.withBackend(bullmq.createPostgresBackend);
  BullModule.queueClass = classes.Queue;
  BullModule.workerClass = classes.Worker;
}

@Processor(name, { lockDuration, stalledInterval: 200, concurrency: 5 })
class Doomed extends WorkerHost {
  async process({ data }) {
    process.send({ ...data, type: 'start', at: Date.now() });
    if (blockMs) block(blockMs);
    else if (data.n >= hangsAt) await sleep(3_600_000);
    process.send({ ...data, type: 'end', at: Date.now() });
  }
}
Reflect.decorate(POLICIES[policy](), Doomed);

@Module({
  imports: [
    BullModule.forRoot({ connection }),
    BullModule.registerQueue({ name }),
    SchedulingModule.forRoot({
      lease,
      namespace: 'doomed',
      ...(url && { store: postgresStore(url) }),
    }),
  ],
  providers: [Doomed],
})
class App {}

await NestFactory.createApplicationContext(App, { logger: false });
