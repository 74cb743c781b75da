// One replica of the sample, which reports its runs and skips to the process that forked it.
import { SchedulingEvents } from 'nestjs-scheduling';
import { NestFactory } from '@nestjs/core';
import { AppModule } from '../../sample/dist/app.module.js';

process.on('disconnect', () => process.exit(1));

const app = await NestFactory.create(AppModule, { logger: ['warn', 'error'] });
app.enableShutdownHooks();

const events = app.get(SchedulingEvents);
for (const type of ['TaskStarted', 'TaskSucceeded', 'TaskFailed', 'TaskSkipped']) {
  events.on(type, ({ name, runId, scheduledAt, durationMs, reason }) => {
    process.send({ type, name, runId, scheduledAt, durationMs, reason, at: Date.now() });
  });
}

await app.init();
process.send({ type: 'Ready' });
