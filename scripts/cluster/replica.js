// One replica of the sample, which reports its runs, skips and charges to the process that forked it.
import { SchedulingEvents } from 'nestjs-scheduling';
import { NestFactory } from '@nestjs/core';
import { AppModule } from '../../sample/dist/app.module.js';
import { Payments } from '../../sample/dist/billing/payments.js';

process.on('disconnect', () => process.exit(1));

const app = await NestFactory.create(AppModule, { logger: ['warn', 'error'] });
app.enableShutdownHooks();

const events = app.get(SchedulingEvents);
for (const type of ['TaskStarted', 'TaskSucceeded', 'TaskFailed', 'TaskSkipped']) {
  events.on(type, ({ name, runId, scheduledAt, resumed, durationMs }) => {
    process.send({ type, name, runId, scheduledAt, resumed, durationMs, at: Date.now() });
  });
}

const payments = app.get(Payments);
const charge = payments.charge.bind(payments);
payments.charge = (customer, key) => {
  process.send({ type: 'Charge', customer, key });
  return charge(customer, key);
};

await app.init();
process.send({ type: 'Ready' });
