// An app that blocks its event loop under a lock when told to, and reports what it then saw.
import 'reflect-metadata';
import { setTimeout as sleep } from 'node:timers/promises';
import { BullModule, getQueueToken, Processor, WorkerHost } from '@nestjs/bullmq';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { createPostgresBackend, withBackend } from 'bullmq';
import { currentLock, LockService, SchedulingModule, WithoutOverlapping } from '../../lib/index.js';
import { block } from '../jobs/support/block.js';
import { storeAt } from './stores.js';

const { url, client, queue, blockMs, lockOptions, ...options } = JSON.parse(process.argv[2]);

function work({ signal }) {
  process.send({ type: 'start', at: Date.now() });
  block(blockMs);
  process.send({ type: 'end', at: Date.now(), aborted: signal.aborted });
}

@Processor(queue ?? 'unused', { lockDuration: 4000, stalledInterval: 200, autorun: false })
@WithoutOverlapping()
class Billing extends WorkerHost {
  async process() {
    // Otherwise this process could be the one that runs the job again.
    await this.worker.pause(true);
    work(currentLock());
  }
}

function bull() {
  const isPostgres = url.startsWith('postgres');
  if (isPostgres) {
    const { Queue, Worker } = withBackend(createPostgresBackend);
    Object.assign(BullModule, { queueClass: Queue, workerClass: Worker });
  }
  const connection = isPostgres ? { connectionString: url, migrate: true } : { url };
  return [BullModule.forRoot({ connection }), BullModule.registerQueue({ name: queue })];
}

@Module({
  imports: queue
    ? [...bull(), SchedulingModule.forRoot(options)]
    : [SchedulingModule.forRoot({ store: await storeAt(url, client), ...options })],
  providers: queue ? [Billing] : [],
})
class App {}

const app = await NestFactory.createApplicationContext(App, { logger: ['warn', 'error'] });
const underLock = (work) => app.get(LockService).run('billing', work, lockOptions);
const commands = {
  dispatch() {
    void app.get(Billing).worker.run();
    return app.get(getQueueToken(queue)).add('bill', {});
  },
  lock: () => underLock(work),
  lockAndBlockTwice: () =>
    underLock(async (lock) => {
      block(blockMs);
      // Long enough for the thread to hang up, and for its key to expire.
      await sleep(blockMs);
      work(lock);
    }),
  closeUnderLock: () =>
    underLock(async () => {
      process.disconnect();
      await app.close();
      await new Promise(() => {});
    }),
};
process.on('message', (command) => commands[command]());
process.send({ type: 'ready' });
