// One replica of an ordinary app: it runs tasks, takes locks, and dispatches and processes jobs.
import 'reflect-metadata';
import { getQueueToken } from '@nestjs/bullmq';
import { ConsoleLogger, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { Queue } from 'bullmq';
import { ScheduleRegistry, SchedulingEvents, SchedulingModule } from '../../../lib/index.js';
import { watchReports } from '../reports.js';
import { TRY_AGAIN } from '../workload.js';
import { bullModules, dispatch, dispatchAny, drain, Jobs, QUEUE } from './jobs.js';
import { obey, record, repeat, settings, watchForDelays } from './process.js';
import { Handlers } from './stored.js';
import { backfillAny, options, store, Tasks } from './tasks.js';
import { Turns } from './turns.js';

// A provider, so that it listens before the first task can start.
class Listeners {
  constructor(events: SchedulingEvents, queue: Queue) {
    watchReports(events, (report) => record(report));
    queue.on('error', (error) => console.error(`BullMQ: ${error.message}`));
  }
}

@Module({
  imports: [SchedulingModule.forRoot(options), ...bullModules()],
  providers: [
    Tasks,
    Jobs,
    Turns,
    Handlers,
    {
      provide: Listeners,
      inject: [SchedulingEvents, getQueueToken(QUEUE)],
      useFactory: (events, queue) => new Listeners(events, queue),
    },
  ],
})
class AppModule {}

record({ type: 'boot', role: 'scheduler', environment: 'production' });
const logger = new ConsoleLogger({ colors: false });
const app = await NestFactory.createApplicationContext(AppModule, { logger });
app.enableShutdownHooks();
const queue = app.get<Queue>(getQueueToken(QUEUE));
// On Postgres, BullMQ never gets over a first connection that failed.
const connected = [queue.waitUntilReady(), app.get(Jobs).worker.waitUntilReady()];
await Promise.all(connected).catch(() => process.exit(TRY_AGAIN));

void watchForDelays(() => store.read([]));

const takeTurn = (key: string) => app.get(Turns).take(key);

let isProducing = true;
for (const key of settings.workload.locks) void repeat(500, () => takeTurn(key));
// Two producers, so that one process also has dispatches that race each other.
for (const pauseMs of [300, 400]) {
  void repeat(pauseMs, async () => isProducing && dispatchAny(queue));
}
void repeat(8000, async () => isProducing && backfillAny(app.get(ScheduleRegistry)));

obey('stop-producing', () => (isProducing = false));
obey('drain', async (patienceMs) =>
  record({ type: 'left-in-queue', jobs: await drain(queue, patienceMs) }),
);
obey('probe', (identities) =>
  Promise.all(identities.map((identity) => dispatch(queue, { ...identity, isProbe: true }))),
);
process.send!('ready');
