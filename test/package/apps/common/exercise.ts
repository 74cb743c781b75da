import { NestFactory } from '@nestjs/core';
import { SchedulingEvents } from 'nestjs-scheduling';
import { AppModule, Pulse } from './app.module.js';

/** Boots the app, waits for a run on the real clock, and asks for two more over HTTP. */
export async function exercise() {
  const app = await NestFactory.create(AppModule, { logger: ['error'], abortOnError: false });
  const firstRun = new Promise((resolve) => app.get(SchedulingEvents).on('TaskSucceeded', resolve));
  await app.listen(0, '127.0.0.1');
  await firstRun;

  const url = await app.getUrl();
  const known = await fetch(`${url}/tasks/invoices/run`, { method: 'POST' });
  const unknown = await fetch(`${url}/tasks/payroll/run`, { method: 'POST' });
  const seen = {
    ranOnSchedule: app.get(Pulse).beats > 0,
    known: await known.json(),
    unknown: { status: unknown.status, body: await unknown.json() },
  };
  await app.close();
  return seen;
}
