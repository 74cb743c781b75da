import type { Calendar } from '../../calendar/calendar.js';
import type { Duration } from '../../support/duration.js';
import { isOutage } from '../../support/errors.js';
import type { TaskStatus } from '../registry/row-types.js';
import { isoOrNull, readStatuses, unknownStatus } from '../registry/task-rows.js';
import { closedThrough } from '../state/due.js';
import { timelineOf } from '../state/schedule.js';
import { isScheduled } from './shares.js';
import { exists } from './stored-state.js';
import type { StoredTask } from './stored-task.js';

/** A stored schedule and its status. With a `storeError`, only its handler and its id are known. */
export interface StoredRow<Data = unknown> extends TaskStatus {
  readonly handler: string;
  readonly id: string;
  /** One of these three is set. */
  readonly cron: string | null;
  readonly every: Duration | null;
  readonly at: string | null;
  /** The schedule in words. */
  readonly schedule: string;
  readonly timezone: string;
  readonly startAt: string | null;
  readonly endAt: string | null;
  readonly limit: number | null;
  readonly data: Data | null;
  /** How many runs it has had, not counting those by hand. */
  readonly runs: number;
  /** The next occurrence, even if it is paused. For a timer that waits, that is in the past. */
  readonly nextRunAt: string | null;
}

/** The rows of those schedules of one handler that exist, in three reads. */
export async function storedRows(tasks: readonly StoredTask[]): Promise<StoredRow[]> {
  await tasks[0]?.cluster.replica.read([]);
  const statuses = await readStatuses(tasks, new Map(), (error) => {
    throw error;
  });
  return tasks.flatMap((task) => (exists(task.state) ? rowOf(task, statuses.get(task)!) : []));
}

/** `storedRows` for a list, in which a schedule that cannot be read must not hide the others. */
export async function listedRows(tasks: readonly StoredTask[]): Promise<StoredRow[]> {
  try {
    return await storedRows(tasks);
  } catch (error) {
    if (isOutage(error)) throw error;
    if (tasks.length === 1) return [unreadableRow(tasks[0]!, error)];
    return (await Promise.all(tasks.map((task) => listedRows([task])))).flat();
  }
}

export function recurrenceOf({
  spec,
  expression,
}: Calendar): Pick<StoredRow, 'cron' | 'every' | 'at'> {
  return {
    cron: 'cron' in spec ? expression : null,
    every: 'every' in spec ? expression.slice('every '.length) : null,
    at: 'at' in spec ? expression : null,
  };
}

function rowOf(task: StoredTask, status: TaskStatus): StoredRow {
  const { startAt, endAt, limit = null, counted = 0 } = task.state;
  return {
    handler: task.name,
    id: task.id,
    ...recurrenceOf(task.calendar),
    timezone: task.calendar.timezone,
    schedule: task.calendar.describe(),
    startAt: isoOrNull(startAt),
    endAt: isoOrNull(endAt),
    limit,
    data: task.details.data ?? null,
    runs: counted,
    nextRunAt: isoOrNull(nextRunOf(task)),
    ...status,
    scheduled: isScheduled(task.name, task.cluster),
  };
}

function unreadableRow({ name, id, cluster }: StoredTask, error: unknown): StoredRow {
  return {
    handler: name,
    id,
    cron: null,
    every: null,
    at: null,
    timezone: '',
    schedule: '',
    startAt: null,
    endAt: null,
    limit: null,
    data: null,
    runs: 0,
    nextRunAt: null,
    ...unknownStatus(error),
    scheduled: isScheduled(name, cluster),
  };
}

function nextRunOf(task: StoredTask): number {
  const { state, calendar } = task;
  const conditions = task.conditions();
  const after = Math.max(closedThrough(state, conditions), calendar.isOnce ? 0 : conditions.now);
  return timelineOf(state, conditions).nextAfter(after);
}
