import { isLive } from '../../locks/holders.js';
import type { RunEnd } from '../../locks/tasks/run-history.js';
import type { Gap, RunHolder, RunStart } from '../../locks/tasks/task-record.js';
import type { LockHolder } from '../../support/event-types.js';
import type { HistoryRow } from './row-types.js';

export function iso(instant: number): string {
  return new Date(instant).toISOString();
}

export function describeHolder(holder: RunHolder, now: number): LockHolder {
  return {
    runId: holder.owner,
    host: holder.host,
    pid: holder.pid,
    since: iso(holder.startedAt),
    ageMs: Math.max(Math.round(now - holder.startedAt), 0),
    expiresAt: iso(holder.until),
  };
}

/** A run that has no result in the history yet. */
export function unfinishedRow(holder: RunHolder, now: number): HistoryRow {
  return runRow(holder, { status: isLive(holder, now) ? 'running' : 'abandoned' });
}

export function runRow(
  run: RunStart,
  end: Omit<RunEnd, 'status'> & Pick<HistoryRow, 'status'>,
): HistoryRow {
  return withoutBlanks({
    status: end.status,
    scheduledAt: iso(run.scheduledAt),
    runId: run.owner,
    trigger: run.trigger ?? 'schedule',
    startedAt: iso(run.startedAt),
    durationMs: end.durationMs,
    host: run.host,
    pid: run.pid,
    error: end.error,
    output: end.output,
    ...(end.reason && { reason: end.reason, count: 1, firstScheduledAt: iso(run.scheduledAt) }),
  });
}

/** Newest first. */
export function gapRows(gaps: readonly Gap[] = []): HistoryRow[] {
  return gaps.toReversed().map(({ reason, count, from, to, holder }) =>
    withoutBlanks({
      status: reason === 'missed' ? 'missed' : 'skipped',
      scheduledAt: iso(to),
      reason: reason === 'missed' ? undefined : reason,
      count,
      firstScheduledAt: iso(from),
      holder: holder && describeHolder(holder, to),
    }),
  );
}

// A row must equal its own JSON round trip.
function withoutBlanks(row: HistoryRow): HistoryRow {
  const entries = Object.entries(row).filter(([, value]) => value !== undefined);
  return Object.fromEntries(entries) as unknown as HistoryRow;
}
