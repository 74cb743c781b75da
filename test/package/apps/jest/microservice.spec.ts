import { NestFactory } from '@nestjs/core';
import { type CustomTransportStrategy, Server } from '@nestjs/microservices';
import { ScheduleRegistry, SchedulingEvents } from 'nestjs-scheduling';
import { AppModule } from './app.module.js';

class NoTransport extends Server implements CustomTransportStrategy {
  listen = (ready: () => void) => ready();
  close() {}
  on() {}
  unwrap = <Native>() => undefined as Native;
}

it('starts its tasks once although init() is called before listen()', async () => {
  const options = { strategy: new NoTransport(), logger: false as const, abortOnError: false };
  const app = await NestFactory.createMicroservice(AppModule, options);
  const firstRun = new Promise((resolve) => app.get(SchedulingEvents).on('TaskSucceeded', resolve));

  await app.init();
  await app.listen();
  await firstRun;
  const rows = await app.get(ScheduleRegistry).list();
  await app.close();

  expect(rows.map(({ name }) => name)).toEqual(['invoices', 'Pulse.beat']);
});
