import { inSlices } from '../../support/slices.js';
import { messageOf } from '../../support/text.js';
import { hasRunner } from '../dispatch/assignment.js';
import { isFailure, RunHistory } from '../history.js';
import { describeHolder, iso } from '../reports.js';
import { overdueSince } from '../state/due.js';
import { withScheduleInForce } from '../state/schedule.js';
import {
  type Conditions,
  isLive,
  type OpenRun,
  type RunEntry,
  type TaskState,
} from '../state/task-state.js';
import type { Task } from '../task.js';
import { backfillRows } from './backfill.js';
import { runRow, unfinishedRow } from './history-rows.js';
import type { HistoryRow, TaskRow, TaskStatus } from './row-types.js';
import { byStart, openRunsIn, type Part, readTasks } from './task-reading.js';
import { failingSince, lateSince } from './trouble.js';

/** The error of each store that has just failed, and is not asked again. */
type Failures = ReadonlyMap<unknown, unknown>;

/** A row for each of `tasks`. It reads as `readStatuses` does. */
export async function taskRows(tasks: readonly Task[], failures: Failures): Promise<TaskRow[]> {
  const statuses = await readStatuses(tasks, failures);
  const rows: TaskRow[] = [];
  await inSlices(statuses, (slice) => rows.push(...slice.map(rowOf)));
  return rows;
}

/**
 * How each of `tasks` stands, in their order, in a few reads for each store however many there are.
 * The switches must have been read just before. `ifUnread` stands in for what cannot be read.
 */
export async function readStatuses(
  tasks: readonly Task[],
  failures: Failures,
  ifUnread = unknownStatus,
): Promise<Map<Task, TaskStatus>> {
  const statuses = new Map<Task, TaskStatus>();
  const reading = [...new Set(tasks.map((task) => task.cluster))].map(async (cluster) => {
    const own = tasks.filter((task) => task.cluster === cluster);
    try {
      if (failures.has(cluster)) throw failures.get(cluster);
      // Of parallel runs, a status has the first and the last.
      const readings = await readTasks(cluster, own, (runs) => runs.toSpliced(1, runs.length - 2));
      const ended = readings.flatMap(({ parts }) => parts.filter(hasEndedRun));
      const slots = ended.map(({ record, state }) => [record.history, state.ended] as const);
      const entries = await RunHistory.readAll(cluster.session, slots);
      const entryOf = new Map(ended.map((part, index) => [part, entries[index]]));
      for (const { task, parts, error } of readings) {
        const latest = parts.flatMap((part) => entryOf.get(part) ?? []);
        statuses.set(task, error ? ifUnread(error) : statusOf(task, parts, latest));
      }
    } catch (error) {
      for (const task of own) statuses.set(task, ifUnread(error));
    }
  });
  await Promise.all(reading);
  return new Map(tasks.map((task) => [task, statuses.get(task)!]));
}

export function unknownStatus(error: unknown): TaskStatus {
  return {
    scheduled: false,
    paused: false,
    pausedByName: false,
    inMaintenance: false,
    running: false,
    holder: null,
    holders: [],
    failingSince: null,
    lateSince: null,
    overdueSince: null,
    lastRun: null,
    queuedAt: null,
    storeError: messageOf(error),
  };
}

export function isoOrNull(instant = Infinity): string | null {
  return instant === Infinity ? null : iso(instant);
}

function hasEndedRun({ record, state }: Part): boolean {
  return record.scope !== 'run' && state.ended > 0;
}

function rowOf([task, status]: [Task, TaskStatus]): TaskRow {
  const { declaration, calendar, cluster, assignment, record } = task;
  const mayRun = status.storeError ? assignment.isRun : status.scheduled;
  return {
    name: declaration.name,
    kind: declaration.kind,
    description: declaration.description ?? null,
    expression: calendar.expression,
    schedule: calendar.describe(),
    timezone: calendar.timezone,
    nextRunAt: mayRun ? isoOrNull(calendar.nextAfter(cluster.session.now())) : null,
    ...status,
    backfills: status.storeError ? [] : backfillRows(record.state),
  };
}

export function statusOf(task: Task, parts: readonly Part[], entries: RunEntry[]): TaskStatus {
  const conditions = task.conditions();
  const { now, rules } = conditions;
  const switches = task.cluster.switches.record.value;
  const { mode, queued } = parts[0]!.state;
  const open = openRunsIn(parts);
  const holders = open.filter((run) => isLive(run, now)).map((run) => describeHolder(run, now));
  const lastRun = lastRunOf(open, entries, now);
  // Reading changes nothing, so the stored schedule counts even where ours would replace it.
  const reader = { ...conditions, viewAt: -1, startsAfter: now };
  const judged = judgedStates(task, parts, reader);
  const earliest = (since: (state: TaskState) => number | undefined): string | null =>
    isoOrNull(Math.min(...judged.map((state) => since(state) ?? Infinity)));
  return {
    // The view lacks a task that was added here a moment ago.
    scheduled: task.isWatched || (task.assignment.isRun && hasRunner(task)),
    paused: mode === 'paused' || Boolean(switches?.paused && !rules.evenWhenPaused),
    pausedByName: mode === 'paused',
    inMaintenance: Boolean(switches?.maintenance && !rules.evenInMaintenanceMode),
    running: holders.length > 0,
    holder: holders[0] ?? null,
    holders,
    failingSince:
      earliest((state) => failingSince(state, state.parallel ? open : state.open)) ??
      failedAt(task, lastRun),
    lateSince: earliest((state) => lateSince(state, reader)),
    overdueSince: earliest((state) => overdueSince(asIfResumed(task, state), reader)),
    lastRun,
    queuedAt: isoOrNull(queued?.scheduledAt),
  };
}

/** Under `onEveryServer()` each live replica can be in trouble by itself. */
function judgedStates(task: Task, parts: readonly Part[], reader: Conditions): TaskState[] {
  const { members } = task.cluster.replica.view;
  const isJudged = ({ record, server }: Part): boolean =>
    reader.rules.onEveryServer ? members.some(({ id }) => id === server) : record.scope === 'task';
  const judged = task.assignment.isRun ? parts.filter(isJudged) : [];
  return judged.map(({ state }) => withScheduleInForce(state, reader));
}

/**
 * A task is also failing after a run that its state does not hold against it, such as one by hand.
 * A stored schedule is not, since its row must agree with the index, which follows the state alone.
 */
function failedAt({ declaration }: Task, run: HistoryRow | null): string | null {
  const counts = run && declaration.kind !== 'stored' && run.trigger !== 'backfill';
  return counts && isFailure(run) ? run.scheduledAt : null;
}

/** A long run is not overdue for the seconds in which it passes from one replica to the next. */
function asIfResumed(task: Task, state: TaskState): TaskState {
  const isInterrupted = (run: OpenRun): boolean => run.status === 'interrupted';
  if (!state.open.some(isInterrupted) || !hasRunner(task)) return state;
  const open = state.open.map((run) => (isInterrupted(run) ? { ...run, until: Infinity } : run));
  return { ...state, open };
}

/** The latest run that has ended, be it by dying, or else the latest that is running. */
function lastRunOf(open: readonly OpenRun[], entries: RunEntry[], now: number): HistoryRow | null {
  const entry = entries.sort((a, b) => byStart(a.start, b.start)).at(-1);
  const unfinished = open.findLast(
    (run) => !entry || (byStart(run, entry.start) > 0 && !isLive(run, now)),
  );
  if (unfinished) return unfinishedRow(unfinished, now);
  return entry ? runRow(entry.start, entry.end) : null;
}
