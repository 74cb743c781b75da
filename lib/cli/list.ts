import type { Zone } from '../calendar/zone-offsets.js';
import type { HistoryRow, TaskRow, TaskStatus } from '../tasks/registry/row-types.js';
import type { Task } from '../tasks/task.js';
import { formatDuration } from '../support/duration.js';
import { describeProgress, isUnfinished } from './backfill.js';
import type { Invocation } from './invocation.js';
import { noteReach } from './reach.js';
import { drawTable, lines, printRows, timeIn, zoneOf } from './table.js';

export async function list(invocation: Invocation): Promise<boolean> {
  const { registry, scheduler, flags } = invocation;
  const zone = zoneOf(flags);
  const rows = await registry.list();
  const tasks = new Map(scheduler.tasks().map((task) => [task.name, task]));
  const dueAt = new Map(rows.map(({ name }) => [name, nextOccurrenceOf(tasks.get(name))]));
  // Two tasks that are never due differ by NaN.
  if (flags.next) rows.sort((a, b) => dueAt.get(a.name)! - dueAt.get(b.name)! || 0);
  const head = ['Task', 'Schedule', 'Zone', `Next run (${zone.name})`, 'Status', 'Lock'];
  const cellsOf = (row: TaskRow): string[] => [
    lines(row.name, row.description),
    lines(row.schedule, row.expression),
    row.timezone,
    lines(nextRunOf(row, tasks.get(row.name), zone), ...waitingWorkOf(row, zone)),
    describeStatus(row, zone),
    lockOf(row),
  ];
  await printRows(invocation, rows, 'No tasks are defined.', () =>
    drawTable(head, rows.map(cellsOf)),
  );
  noteReach(invocation);
  return !reportStoreErrors(invocation, rows);
}

/** Returns whether there were any. */
export function reportStoreErrors({ terminal }: Invocation, rows: readonly TaskRow[]): boolean {
  const errors = new Set(rows.flatMap((row) => row.storeError ?? []));
  for (const error of errors) terminal.warn(`error: ${error}`);
  return errors.size > 0;
}

/** For tasks and stored schedules alike. */
export function describeStatus(status: TaskStatus, zone: Zone): string {
  const { running, lastRun, failingSince, lateSince, overdueSince } = status;
  return lines(
    failingSince && `failing since ${timeIn(zone, failingSince)}`,
    lateSince && `late since ${timeIn(zone, lateSince)}`,
    overdueSince && 'overdue',
    running ? 'running' : lastRun && lastRunOf(lastRun),
  );
}

/** By the calendar, whether or not a replica is there to start it. */
function nextOccurrenceOf(task: Task | undefined): number {
  return task?.assignment.isRun ? task.calendar.nextAfter(task.cluster.session.now()) : Infinity;
}

function nextRunOf(row: TaskRow, task: Task | undefined, zone: Zone): string {
  const at = nextOccurrenceOf(task);
  if (!task || at === Infinity) return 'never';
  const { session } = task.cluster;
  const hold = row.inMaintenance ? 'in maintenance' : row.paused && 'paused';
  // A store that is down, or private to this command, cannot say whether a replica is alive.
  const hasNoReplica = !row.scheduled && !row.storeError && session.store.scope !== 'process';
  if (hasNoReplica) return lines('no replica schedules it', `due ${timeIn(zone, at)}`, hold);
  return lines(timeIn(zone, at), hold || `in ${formatDuration(Math.max(at - session.now(), 0))}`);
}

function waitingWorkOf({ queuedAt, backfills }: TaskRow, zone: Zone): string[] {
  return [
    ...(queuedAt ? [`queued: ${timeIn(zone, queuedAt)}`] : []),
    ...backfills.filter(isUnfinished).map((row) => `backfill: ${describeProgress(row)}`),
  ];
}

function lastRunOf({ status, reason, givenUp, resumed }: HistoryRow): string {
  const ending = givenUp ? 'given up' : reason === 'replaced' ? reason : status;
  return lines(
    `last run: ${ending}`,
    resumed ? `resumed ${resumed === 1 ? 'once' : `${resumed} times`}` : null,
  );
}

function lockOf({ holder, lastRun, storeError }: TaskRow): string {
  if (!holder && lastRun?.status === 'interrupted') return 'kept until resumed';
  if (!holder) return storeError ? 'unknown' : 'free';
  return lines(`held for ${formatDuration(holder.ageMs)}`, `${holder.host}, pid ${holder.pid}`);
}
