import type { HistoryRow, TaskRow } from '../../tasks/registry/row-types.js';
import { historyRows } from '../../tasks/registry/history-rows.js';
import type { Task } from '../../tasks/task.js';
import type { RunMark } from '../api-types.js';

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

export function markOf(row: HistoryRow): RunMark {
  const { status, scheduledAt, startedAt, durationMs, count, reason, givenUp } = row;
  return { status, scheduledAt, startedAt, durationMs, count, reason, givenUp };
}
