import { Test } from '@nestjs/testing';
import { onTestFinished } from 'vitest';
import {
  DefineSchedule,
  LockService,
  ScheduleRegistry,
  SchedulingEvents,
  SchedulingModule,
} from '../../lib/index.js';
import { TestCluster } from '../../lib/testing/test-cluster.js';

/** A Monday, half a minute before noon. */
export const START = '2027-03-01T11:59:30Z';

/** A cluster on a fake clock that is closed when the test ends. */
export function createCluster(now = START) {
  const cluster = new TestCluster({ now });
  onTestFinished(() => cluster.close());
  return cluster;
}

/** A provider that defines its tasks with `define`. */
export function defining(define) {
  class Tasks {
    @DefineSchedule()
    define(schedule) {
      return define(schedule);
    }
  }
  return Tasks;
}

/**
 * Boots an app with `tasks` (a function that defines them, or a list of providers) and collects
 * its log, errors and events. With a `cluster` it runs on the fake clock, and otherwise for real.
 */
export async function boot(tasks, { cluster, imports = [], controllers = [], ...options } = {}) {
  const logs = [];
  const errors = [];
  const write = (level) => (message) => logs.push(`${level}: ${message}`);
  const onError = (error, origin) => errors.push({ error, ...origin });
  const settings = { timezone: 'UTC', onError, ...options };
  const builder = Test.createTestingModule({
    imports: [SchedulingModule.forRoot(settings), ...imports],
    providers: typeof tasks === 'function' ? [defining(tasks)] : tasks,
    controllers,
  }).setLogger({ log: write('log'), warn: write('warn'), error: write('error') });

  const app = cluster ? await cluster.compile(builder, options) : await builder.compile();
  if (!cluster) onTestFinished(() => app.close().catch(() => {}));
  const events = app.get(SchedulingEvents);
  const heard = (name) => {
    const payloads = [];
    events.on(name, (payload) => payloads.push(payload));
    return payloads;
  };
  const next = (name, matches = (_payload) => true) =>
    new Promise((resolve) => events.on(name, (payload) => matches(payload) && resolve(payload)));

  await app.init();
  await cluster?.advance('0s', { awaitRuns: false });
  const [registry, locks] = [app.get(ScheduleRegistry), app.get(LockService)];
  return { app, registry, locks, events, heard, next, logs, errors };
}

/** The times of day, in UTC, that runs or skips were scheduled at. */
export function times(items) {
  return items.map(({ scheduledAt }) => new Date(scheduledAt).toISOString().slice(11, 19));
}
