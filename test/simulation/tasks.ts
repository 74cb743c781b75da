import type { TaskBuilder } from '../../lib/tasks/definition/task-builder.js';
import type { TaskPlan } from '../faults/checker/plan.js';
import type { Instants } from '../faults/history.js';
import { scramble } from './random.js';

/** A task that every release declares alike. */
export interface SimulatedTask extends TaskPlan {
  /** A run lasts a random time up to this. */
  longestMs: number;
  mayOverlap?: boolean;
  isOnEveryServer?: boolean;
  isRunByHand?: boolean;
  configure?(task: TaskBuilder): unknown;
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
  {
    name: 'jittered',
    periodMs: 5000,
    longestMs: 100,
    jitterMs: 2000,
    configure: (task) => task.jitter('2s'),
  },
  {
    name: 'catches-up',
    periodMs: 4000,
    longestMs: 100,
    catchesUp: true,
    configure: (task) => task.catchUp('all', { within: '1h' }),
  },
  {
    name: 'parallel',
    periodMs: 2500,
    longestMs: 6000,
    mayOverlap: true,
    configure: (task) => task.allowOverlapping(),
  },
  {
    name: 'everywhere',
    periodMs: 6000,
    longestMs: 1000,
    isOnEveryServer: true,
    configure: (task) => task.onEveryServer(),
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
