import {
  DefineSchedule,
  type Schedule,
  type SchedulingEvents,
  type SchedulingOptions,
  type TaskContext,
} from '../../../lib/index.js';
import { postgresStore } from '../../../lib/stores/postgres/index.js';
import { redisStore } from '../../../lib/stores/redis/index.js';
import { LEASE_MS, MANUAL_TASK } from '../workload.js';
import { record, settings, trueNow, work } from './process.js';

const openStore = () => (settings.store === 'redis' ? redisStore : postgresStore)(settings.url);

export const options: SchedulingOptions = {
  store: openStore(),
  stores: { side: openStore() },
  namespace: 'faults',
  lease: `${LEASE_MS}ms`,
  shutdownTimeout: '3s',
  ...settings.options,
};

export class Tasks {
  @DefineSchedule()
  define(schedule: Schedule) {
    for (const { name, periodMs, longestMs, catchesUp } of settings.workload.tasks) {
      const task = schedule.call(name, (context) => runOccurrence(context, longestMs));
      task.every(`${periodMs}ms`);
      if (catchesUp) task.catchUp('all', { within: '1h' });
    }
    schedule
      .call(MANUAL_TASK, ({ name, fencingToken, signal }) =>
        work({ key: name, token: fencingToken }, 300, signal),
      )
      .yearly()
      .when(() => false);
  }
}

function runOccurrence(context: TaskContext, longestMs: number) {
  const scheduledAt = context.scheduledAt.getTime();
  const lateMs = trueNow() - scheduledAt;
  const start = { key: context.name, token: context.fencingToken, scheduledAt, lateMs };
  return work(start, longestMs, context.signal);
}

export function recordEvents(events: SchedulingEvents) {
  const report = (key: string, what: string, from: Date, to = from, count = 1) =>
    record({ type: 'report', source: 'event', key, what, from: +from, to: +to, count });

  events.on('TaskMissed', ({ name, from, to, count }) => report(name, 'missed', from, to, count));
  events.on('TaskAbandoned', ({ name, scheduledAt }) => report(name, 'abandoned', scheduledAt));
  events.on('TaskFailed', ({ name, scheduledAt }) => report(name, 'failed', scheduledAt));
  events.on('TaskSkipped', ({ name, scheduledAt, reason }) => {
    // Every replica but one says this of every occurrence, and it accounts for nothing.
    if (reason !== 'already-claimed') report(name, reason, scheduledAt);
  });
}
