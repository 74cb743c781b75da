// A replica that wants four locks: a task's, a job's, a method's and one of LockService. If it is the
// holder, it blocks its event loop once it has them all. It prints what happens as lines of JSON.
import 'reflect-metadata';
import { existsSync, writeSync } from 'node:fs';
import { BullModule, getQueueToken, Processor, WorkerHost } from '@nestjs/bullmq';
import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Redis } from 'ioredis';
import {
  currentLock,
  LockService,
  Scheduled,
  SchedulingModule,
  type TaskContext,
  WithoutOverlapping,
} from 'nestjs-scheduling';
import { mysqlStore } from 'nestjs-scheduling/mysql';
import { postgresStore } from 'nestjs-scheduling/postgres';
import { redisStore } from 'nestjs-scheduling/redis';

const { name, url, bull, worker, unblockFile, options } = JSON.parse(process.env.REPLICA!);
const isHolder = unblockFile !== undefined;

function report(event: string, details = {}) {
  writeSync(1, `${JSON.stringify({ event, at: Date.now(), ...details })}\n`);
}

function block() {
  report('blocked');
  while (!existsSync(unblockFile)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
}

const started = new Set<string>();
let finish: () => void;
const finished = new Promise<void>((resolve) => (finish = resolve));

async function work(kind: string, { signal }: { signal: AbortSignal }) {
  if (started.has(kind)) return;
  started.add(kind);
  report('start', { kind });
  if (started.size === 4) {
    if (isHolder) block();
    finish();
  }
  if (!isHolder) return;
  await finished;
  // The lease has to survive its first renewal too.
  await new Promise((resolve) => setTimeout(resolve, 1000));
  report('end', { kind, aborted: signal.aborted });
}

@Injectable()
class Billing {
  @Scheduled((schedule) => schedule.everySecond())
  task(context: TaskContext) {
    return work('task', context);
  }

  @WithoutOverlapping({ wait: '5m' })
  async method() {
    await work('method', currentLock()!);
  }
}

@Processor(name, worker)
@WithoutOverlapping()
class Invoices extends WorkerHost {
  async process() {
    // Otherwise the holder could be the one that runs the job again.
    if (isHolder) await this.worker.pause(true);
    await work('job', currentLock()!);
  }
}

function createStore() {
  if (url === undefined) return undefined;
  if (url.startsWith('postgres')) return postgresStore(url);
  return url.startsWith('mysql') ? mysqlStore(url) : redisStore(url);
}

const client = bull.client && new Redis(bull.client, { maxRetriesPerRequest: null });

@Module({
  imports: [
    BullModule.forRoot({ connection: client ?? bull }),
    BullModule.registerQueue({ name }),
    SchedulingModule.forRoot({ store: createStore(), namespace: name, ...options }),
  ],
  providers: [Billing, Invoices],
})
class App {}

export async function runReplica() {
  const app = await NestFactory.createApplicationContext(App, { logger: ['warn', 'error'] });
  report('ready');
  await Promise.all([
    app.get(Billing).method(),
    app.get(LockService).run('billing', (lock) => work('lock', lock), { wait: '5m' }),
    app.get(getQueueToken(name)).add('bill', {}),
    finished,
  ]);
  await app.close();
  client?.disconnect();
}
