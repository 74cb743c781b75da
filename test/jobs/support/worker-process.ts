// A worker to kill. It tells its parent of each job that it starts, and never ends one.
import 'reflect-metadata';
import { BullModule, Processor, WorkerHost } from '@nestjs/bullmq';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { DebounceFor, SchedulingModule, WithoutOverlapping } from '../../../lib/index.js';

const [port, name] = process.argv.slice(2);

@Processor(name, { lockDuration: 500, stalledInterval: 100, concurrency: 5 })
@DebounceFor('10ms', { job: 'reindex', id: (data) => data.id })
@WithoutOverlapping({ job: 'sync', id: (data) => data.id })
class Hangs extends WorkerHost {
  process(job) {
    process.send(job.data);
    return new Promise(() => {});
  }
}

@Module({
  imports: [
    BullModule.forRoot({ connection: { host: '127.0.0.1', port: Number(port) } }),
    BullModule.registerQueue({ name }),
    SchedulingModule.forRoot({ lease: '1s', namespace: 'doomed' }),
  ],
  providers: [Hangs],
})
class App {}

await NestFactory.createApplicationContext(App, { logger: false });
