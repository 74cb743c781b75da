// An app that blocks its event loop under a lock when told to, and reports what it then saw.
import 'reflect-metadata';
import { BullModule, getQueueToken, Processor, WorkerHost } from '@nestjs/bullmq';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { currentLock, LockService, SchedulingModule, WithoutOverlapping } from '../../lib/index.js';
import { block } from '../jobs/support/block.js';
import { storeAt } from './stores.js';

const { url, client, queue, blockMs, lockOptions, ...options } = JSON.parse(process.argv[2]);

function work({ signal }) {
  process.send({ type: 'start', at: Date.now() });
  block(blockMs);
  process.send({ type: 'end', at: Date.now(), aborted: signal.aborted });
}

@Processor(queue ?? 'unused', { lockDuration: 500, stalledInterval: 200 })
@WithoutOverlapping()
class Billing extends WorkerHost {
  async process() {
    work(currentLock());
  }
}

const bull = () => [
  BullModule.forRoot({ connection: { url } }),
  BullModule.registerQueue({ name: queue }),
];

@Module({
  imports: queue
    ? [...bull(), SchedulingModule.forRoot(options)]
    : [SchedulingModule.forRoot({ store: await storeAt(url, client), ...options })],
  providers: queue ? [Billing] : [],
})
class App {}

const app = await NestFactory.createApplicationContext(App, { logger: false });
process.on('message', (command) =>
  command === 'dispatch'
    ? app.get(getQueueToken(queue)).add('bill', {})
    : app.get(LockService).run('billing', work, lockOptions),
);
process.send({ type: 'ready' });
