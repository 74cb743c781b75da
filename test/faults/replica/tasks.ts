import { randomInt } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import {
  DefineSchedule,
  type Schedule,
  type ScheduleRegistry,
  type SchedulingOptions,
  type TaskContext,
} from '../../../lib/index.js';
import { postgresStore } from '../../../lib/stores/postgres/index.js';
import { redisStore } from '../../../lib/stores/redis/index.js';
import { LEASE_MS, MANUAL_TASK, type TaskPlan } from '../workload.js';
import { begin, record, settings, trueNow, work } from './process.js';

const STEP_MS = 200;
const BACKFILL_LENGTH = 5;

const { tasks, concurrency } = settings.workload;
const openStore = () => (settings.store === 'redis' ? redisStore : postgresStore)(settings.url);

export const store = openStore();

export const options: SchedulingOptions = {
  store,
  stores: { side: openStore() },
  namespace: 'faults',
  lease: `${LEASE_MS}ms`,
  shutdownTimeout: '3s',
  ...(concurrency && { concurrency }),
};

export class Tasks {
  @DefineSchedule()
  define(schedule: Schedule) {
    for (const plan of tasks) define(schedule, plan);
    schedule
      .call(MANUAL_TASK, ({ name, fencingToken, signal }) =>
        work({ key: name, token: fencingToken, isByHand: true }, 300, signal),
      )
      .yearly()
      .when(() => false);
  }
}

function define(schedule: Schedule, plan: TaskPlan) {
  const { name, periodMs, longestMs, catchesUp, leaseMs, maxResumes, whenOverlapping } = plan;
  const task = schedule.call(name, (context) =>
    maxResumes ? workInSteps(context, plan) : work(startOf(context), longestMs, context.signal),
  );
  task.every(`${periodMs}ms`);
  if (catchesUp) task.catchUp('all', { within: '1h' });
  if (leaseMs) task.lease(`${leaseMs}ms`);
  if (maxResumes) task.resumable({ max: maxResumes });
  if (whenOverlapping) task.whenOverlapping(whenOverlapping);
}

function startOf({ name: key, fencingToken: token, scheduledAt }: TaskContext) {
  return { key, token, scheduledAt: +scheduledAt, lateMs: trueNow() - +scheduledAt };
}

/** A resumable run, which saves each step and stops when that is refused. Every start has the same goal. */
async function workInSteps(context: TaskContext, { periodMs, longestMs }: TaskPlan) {
  const { resumed, signal, scheduledAt, saveCheckpoint } = context;
  const checkpoint = context.checkpoint as number | undefined;
  const steps = 1 + ((+scheduledAt / periodMs) % (longestMs / STEP_MS));
  const { run, note } = begin({ ...startOf(context), resumed, checkpoint }, signal);
  try {
    for (let step = (checkpoint ?? 0) + 1; step <= steps; step++) {
      await delay(STEP_MS);
      note({ type: 'look' });
      await saveCheckpoint(step);
      record({ type: 'checkpoint', run, value: step });
    }
  } finally {
    note({ type: 'end' });
  }
  signal.throwIfAborted();
}

/** The range is one of a hundred million before the year 2000, so that no two requests meet. */
export async function backfillAny(registry: ScheduleRegistry) {
  const plans = tasks.filter(({ isBackfilled }) => isBackfilled);
  if (plans.length === 0) return;
  const { name: key, periodMs } = plans[randomInt(plans.length)];
  const from = randomInt(1, 100_000_000) * BACKFILL_LENGTH * periodMs;
  const to = from + (BACKFILL_LENGTH - 1) * periodMs;
  record({ type: 'backfill', key, from, to, step: 'asked' });
  await registry.backfill(key, { from: new Date(from), to: new Date(to) });
  record({ type: 'backfill', key, from, to, step: 'accepted' });
}
