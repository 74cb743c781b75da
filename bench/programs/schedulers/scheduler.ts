import type { RedisSettings } from '../shared/connect.js';
import type { TaskSpec } from './workload.js';

/** The body of every task. */
export type Work = (task: TaskSpec, scheduledAt: number) => void;

/** Schedules the tasks, and resolves to what stops them. */
export type Start = (tasks: TaskSpec[], work: Work) => Promise<() => unknown>;

/** Without `redis` a scheduler coordinates with nobody. */
export type OpenScheduler = (redis: RedisSettings | undefined) => Promise<Start>;
