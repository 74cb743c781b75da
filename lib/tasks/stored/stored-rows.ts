import { isOutage } from '../../support/errors.js';
import { RunHistory } from '../history.js';
import type { TaskStatus } from '../registry/row-types.js';
import { isoOrNull, readStatuses, statusOf, unknownStatus } from '../registry/task-rows.js';
import { closedThrough } from '../state/due.js';
import { timelineOf } from '../state/schedule.js';
import type { RunEntry } from '../state/task-state.js';
import { isScheduled } from './shares.js';
import { type CheckedSpec, type PlainSpec, plainSpec, type ScheduleSpec } from './spec.js';
import { exists } from './stored-state.js';
import type { StoredTask } from './stored-task.js';

/** A stored schedule and its status. With a `storeError`, only its handler and its id are known. */
export interface StoredRow<Data = unknown> extends PlainSpec, TaskStatus {
  readonly handler: string;
  readonly id: string;
  /** The schedule in words. */
  readonly schedule: string;
  readonly data: Data | null;
  /** How many runs it has had, not counting those by hand. */
  readonly runs: number;
  /** The next occurrence, even if it is paused. For a timer that waits, that is in the past. */
  readonly nextRunAt: string | null;
}

const ROW_ONLY = new Set([
  'handler',
  'id',
  'schedule',
  'runs',
  'nextRunAt',
  ...Object.keys(unknownStatus('')),
]);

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

/**
 * Sets a schedule, and makes its row from what the write saw. Only the latest run is kept elsewhere,
 * and that is read beside the write.
 */
export async function setAndDescribe(task: StoredTask, spec: CheckedSpec): Promise<StoredRow> {
  let latest: { run: string; entries: Promise<(RunEntry | undefined)[]> } | undefined;
  const readLatestRun = (): void => {
    const { createdAt, ended } = task.state;
    const run = `${createdAt} ${ended}`;
    if (ended === 0 || latest?.run === run) return;
    // The schedule is stored by the time that this matters, so a failure must not reject.
    const reading = RunHistory.readAll(task.cluster.session, [[task.record.history, ended]]);
    latest = { run, entries: reading.catch(() => []) };
  };
  await task.set(spec, { onFound: readLatestRun });
  const entries = latest && task.state.ended > 0 ? await latest.entries : [];
  const parts = [{ record: task.record, state: task.state }];
  return rowOf(
    task,
    statusOf(
      task,
      parts,
      entries.filter((entry) => entry !== undefined),
    ),
  );
}

/** The spec in a row that `get` gave. Any other value is left as it is. */
export function withoutStatus(spec: ScheduleSpec): ScheduleSpec {
  if (typeof spec !== 'object' || spec === null || !('nextRunAt' in spec)) return spec;
  return Object.fromEntries(Object.entries(spec).filter(([field]) => !ROW_ONLY.has(field)));
}

function rowOf(task: StoredTask, status: TaskStatus): StoredRow {
  const { name: handler, id, calendar, state } = task;
  const own = {
    schedule: calendar.describe(),
    data: task.details.data ?? null,
    runs: state.counted ?? 0,
    nextRunAt: isoOrNull(nextRunOf(task)),
    scheduled: isScheduled(handler, task.cluster),
  };
  // Each `set` makes a row, and spreads of this many fields are slow.
  return Object.assign(Object.assign({ handler, id }, plainSpec(calendar, state)), status, own);
}

function unreadableRow({ name, id, cluster }: StoredTask, error: unknown): StoredRow {
  return {
    handler: name,
    id,
    cron: null,
    rrule: null,
    every: null,
    at: null,
    except: null,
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
