import type { Calendar } from '../../calendar/calendar.js';
import type { Duration } from '../../support/duration.js';
import { isOutage } from '../../support/errors.js';
import { messageOf } from '../../support/text.js';
import type { TaskRow } from '../registry/row-types.js';
import { taskRows } from '../registry/task-rows.js';
import { iso } from '../reports.js';
import { closedThrough } from '../state/due.js';
import { timelineOf } from '../state/schedule.js';
import { exists } from './stored-state.js';
import type { StoredTask } from './stored-task.js';

type SharedFields = 'schedule' | 'timezone' | 'running' | 'holder' | 'overdueSince' | 'lastRun';

/** A stored schedule and its state. It is safe to send as JSON; times are ISO 8601. */
export interface StoredRow<Data = unknown> extends Pick<TaskRow, SharedFields> {
  readonly handler: string;
  readonly id: string;
  /** One of these three is set. */
  readonly cron: string | null;
  readonly every: Duration | null;
  readonly at: string | null;
  readonly startAt: string | null;
  readonly endAt: string | null;
  readonly limit: number | null;
  readonly data: Data | null;
  /** How many runs it has had, not counting those by hand. */
  readonly runs: number;
  /** The next occurrence, even if it is paused. For a timer that waits, that is in the past. */
  readonly nextRunAt: string | null;
  /** Whether a live replica starts the handler's schedules when they are due. */
  readonly scheduled: boolean;
  /** Whether it is paused, by its id or along with all tasks. */
  readonly paused: boolean;
  /** Set in a list, for a schedule that cannot be read. Only its handler and its id are known then. */
  readonly storeError?: string;
}

/** The rows of those schedules of one handler that exist, in three reads. */
export async function storedRows(tasks: readonly StoredTask[]): Promise<StoredRow[]> {
  await tasks[0]?.cluster.replica.read([]);
  const rows = await taskRows(tasks, new Map(), (error) => {
    throw error;
  });
  return tasks.flatMap((task, index) => (exists(task.state) ? rowOf(task, rows[index]!) : []));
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

function rowOf(task: StoredTask, row: TaskRow): StoredRow {
  const { startAt, endAt, limit = null, counted = 0 } = task.state;
  const { schedule, timezone, paused, running, holder, overdueSince, lastRun } = row;
  return {
    handler: task.name,
    id: task.id,
    ...recurrenceOf(task.calendar),
    timezone,
    schedule,
    startAt: isoOrNull(startAt),
    endAt: isoOrNull(endAt),
    limit,
    data: task.details.data ?? null,
    runs: counted,
    nextRunAt: isoOrNull(nextRunOf(task)),
    scheduled: task.cluster.handlers.isScheduled(task.name),
    paused,
    running,
    holder,
    overdueSince,
    lastRun,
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
    scheduled: cluster.handlers.isScheduled(name),
    paused: false,
    running: false,
    holder: null,
    overdueSince: null,
    lastRun: null,
    storeError: messageOf(error),
  };
}

function nextRunOf(task: StoredTask): number {
  const { state, calendar } = task;
  const conditions = task.conditions();
  const after = Math.max(closedThrough(state, conditions), calendar.isOnce ? 0 : conditions.now);
  return timelineOf(state, conditions).nextAfter(after);
}

function isoOrNull(instant = Infinity): string | null {
  return instant === Infinity ? null : iso(instant);
}
