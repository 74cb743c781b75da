import type { TaskBuilder } from '../../lib/tasks/definition/task-builder.js';
import type { TaskPlan } from '../faults/checker/plan.js';
import type { Instants } from '../faults/history.js';
import { scramble } from './random.js';

/** A task that every release declares alike. */
export interface SimulatedTask extends TaskPlan {
  /** A run lasts a random time up to this. */
  longestMs: number;
  isOnEveryServer?: boolean;
  isRunByHand?: boolean;
  isBackfilled?: boolean;
}

/** Tells the library what the checker is told. */
export function configure(builder: TaskBuilder, task: SimulatedTask): void {
  builder.every(`${task.periodMs}ms`);
  if (task.jitterMs) builder.jitter(`${task.jitterMs}ms`);
  if (task.catchesUp) builder.catchUp('all', { within: '1h' });
  if (task.mayOverlap) builder.allowOverlapping();
  if (task.isOnEveryServer) builder.onEveryServer();
  if (task.leaseMs) builder.lease(`${task.leaseMs}ms`);
  if (task.maxResumes) builder.resumable({ max: task.maxResumes });
  if (task.whenOverlapping) builder.whenOverlapping(task.whenOverlapping);
}

export const TASKS: SimulatedTask[] = [
  { name: 'quick', periodMs: 1000, longestMs: 0 },
  { name: 'brief', periodMs: 1300, longestMs: 50 },
  { name: 'busy', periodMs: 2000, longestMs: 1200 },
  { name: 'outlasts-period', periodMs: 1500, longestMs: 4000 },
  { name: 'outlasts-lease', periodMs: 10_000, longestMs: 15_000 },
  { name: 'minutely', periodMs: 60_000, longestMs: 500 },
  { name: 'rare', periodMs: 150_000, longestMs: 500 },
  {
    name: 'filtered',
    periodMs: 3000,
    longestMs: 100,
    allows: (pid, scheduledAt) => scramble(scheduledAt / 1000 + pid * 7919) % 3 === 0,
  },
  { name: 'jittered', periodMs: 5000, longestMs: 100, jitterMs: 2000 },
  { name: 'catches-up', periodMs: 4000, longestMs: 100, catchesUp: true },
  { name: 'parallel', periodMs: 2500, longestMs: 6000, mayOverlap: true },
  { name: 'everywhere', periodMs: 6000, longestMs: 1000, isOnEveryServer: true },
  { name: 'short-lease', periodMs: 9000, longestMs: 8000, leaseMs: 2000 },
  { name: 'long-lease', periodMs: 11_000, longestMs: 8000, leaseMs: 40_000 },
  { name: 'queues', periodMs: 5500, longestMs: 9000, whenOverlapping: 'queue' },
  { name: 'replaces', periodMs: 8500, longestMs: 16_000, whenOverlapping: 'replace' },
  { name: 'resumable', periodMs: 20_000, longestMs: 18_000, maxResumes: 3 },
  { name: 'resumable-once', periodMs: 25_000, longestMs: 40_000, maxResumes: 1, leaseMs: 4000 },
  {
    name: 'resumable-parallel',
    periodMs: 14_000,
    longestMs: 20_000,
    maxResumes: 2,
    mayOverlap: true,
  },
  { name: 'backfilled', periodMs: 6500, longestMs: 2000, isBackfilled: true },
  {
    name: 'backfilled-resumable',
    periodMs: 17_000,
    longestMs: 3000,
    maxResumes: 3,
    isBackfilled: true,
  },
  { name: 'also-by-hand', periodMs: 7000, longestMs: 1500, allows: () => true, isRunByHand: true },
];

export const MANUAL_TASK = 'by-hand';
export const LOCKS = ['crowded-lock', 'quiet-lock'];

/** The schedules of the tasks that differ from one release to the next. */
export type Release = Record<string, Instants & { cron: string; zone: string }>;

const everyTwentySeconds = (second: number) => ({
  cron: `${second}-59/20 * * * * *`,
  zone: 'UTC',
  periodMs: 20_000,
  offsetMs: second * 1000,
});

const onEvenMinutes = (zone: string, offsetMs = 0) => ({
  cron: '*/2 * * * *',
  zone,
  periodMs: 120_000,
  offsetMs,
});

export const RELEASES: Release[] = [
  { moved: everyTwentySeconds(0), zoned: onEvenMinutes('UTC') },
  { moved: everyTwentySeconds(7), zoned: onEvenMinutes('Etc/UTC') },
  // Nepal is 5 hours and 45 minutes ahead, so its even minutes are odd ones in UTC.
  { moved: everyTwentySeconds(14), zoned: onEvenMinutes('Asia/Kathmandu', 60_000) },
  {
    moved: { cron: '*/15 * * * * *', zone: 'UTC', periodMs: 15_000, offsetMs: 0 },
    zoned: onEvenMinutes('Europe/Berlin'),
  },
];
