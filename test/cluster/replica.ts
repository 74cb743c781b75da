// A replica in a process of its own. It reports what its task does to its parent.
import 'reflect-metadata';
import { setTimeout as delay } from 'node:timers/promises';
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Scheduled, SchedulingModule } from '../../lib/index.js';
import { redisStore } from '../../lib/stores/redis/index.js';

const { url, namespace, period, runMs, lease, skewMs = 0, quirk } = JSON.parse(process.argv[2]);

const realNow = Date.now;
Date.now = () => realNow() + skewMs;

function report(type, details = {}) {
  // The machine's monotonic clock, which every process shares.
  const at = Number(process.hrtime.bigint()) / 1e6;
  return new Promise((sent) => process.send({ type, at, pid: process.pid, ...details }, sent));
}

class Billing {
  @Scheduled((s) => s.every(period))
  async charge({ runId, scheduledAt, fencingToken, signal }) {
    signal.addEventListener('abort', () => report('abort', { runId, code: signal.reason.code }));
    const lateMs = realNow() - scheduledAt.getTime();
    await report('start', { runId, scheduledAt: scheduledAt.getTime(), fencingToken, lateMs });
    if (quirk === 'exits') process.exit(1);
    await delay(runMs, undefined, { ref: quirk !== 'hangs' });
    await report('end', { runId });
  }
}

const store = redisStore(url);
const options = { store, namespace, lease, shutdownTimeout: quirk === 'hangs' ? '100ms' : '25s' };

@Module({ imports: [SchedulingModule.forRoot(options)], providers: [Billing] })
class AppModule {}

if (quirk === 'signal-exit') (await import('signal-exit')).onExit(() => {});
if (quirk === 'own-handler') process.once('SIGTERM', () => report('handled'));

const app = await NestFactory.createApplicationContext(AppModule, { logger: false });
if (quirk === 'hooks') app.enableShutdownHooks();
process.once('message', () => app.close());
process.channel.unref();
await report('ready');
