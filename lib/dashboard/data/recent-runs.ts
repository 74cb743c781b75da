import type { HistoryRow, TaskRow } from '../../tasks/registry/row-types.js';
import { failuresIn, historyRows } from '../../tasks/registry/history-rows.js';
import type { Task } from '../../tasks/task.js';
import type { HistoryView, RunMark } from '../api-types.js';
import { readFilter } from './query.js';

const STRIP_LENGTH = 20;

const strips = new WeakMap<Task, { version: string; marks: RunMark[] }>();

/** The task's latest runs and gaps, newest first. They are read again only after a change. */
export async function recentRuns(task: Task, row: TaskRow): Promise<RunMark[] | null> {
  if (row.storeError) return null;
  // The row shows what the record cannot: a lease that has lapsed, or a result that landed late.
  const version = JSON.stringify([task.record.state, row.holder?.runId, row.lastRun]);
  const known = strips.get(task);
  if (known?.version === version) return known.marks;
  try {
    const rows = await historyRows(task, STRIP_LENGTH);
    const marks = rows
      .filter(({ status, afterGap }) => status !== 'rescheduled' && !afterGap)
      .slice(0, STRIP_LENGTH)
      .map(markOf);
    strips.set(task, { version, marks });
    return marks;
  } catch {
    // One task's history must not take the list down. Its own page names the cause.
    return null;
  }
}

/** The history for the page of a task or stored schedule, which can ask for the failures alone. */
export function historyView(rows: HistoryRow[], zone: string, query: URLSearchParams): HistoryView {
  const failures = failuresIn(rows);
  const history = readFilter(['failed'], query) ? failures : rows;
  return { history, failures: failures.map(markOf), zone };
}

export function markOf(row: HistoryRow): RunMark {
  const { status, scheduledAt, startedAt, durationMs, count, reason, givenUp } = row;
  return { status, scheduledAt, startedAt, durationMs, count, reason, givenUp };
}
