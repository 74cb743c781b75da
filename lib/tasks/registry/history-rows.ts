import { type RunEnd, RunHistory } from '../history.js';
import { describeHolder, givenUp, iso } from '../reports.js';
import {
  type Gap,
  gapsOf,
  isLive,
  mayResume,
  type OpenRun,
  runIdOf,
  type RunStart,
} from '../state/task-state.js';
import type { Task } from '../task.js';
import type { HistoryRow } from './row-types.js';
import { byStart, openRunsIn, readTask } from './task-reading.js';

/** Up to `limit` of a task's runs and what did not run between them, newest first. */
export async function historyRows(
  task: Task,
  limit = task.record.history.length,
): Promise<HistoryRow[]> {
  const { session } = task.cluster;
  const parts = await readTask(task, (numbers) => numbers.slice(-limit));
  const counting = parts.filter(({ record }) => record.scope !== 'run');
  const slots = counting.flatMap(({ record, state: { runs } }) =>
    Array.from(
      { length: Math.min(runs, limit) },
      (_, age) => [record.history, runs - age] as const,
    ),
  );
  const entries = (await RunHistory.readAll(session, slots)).filter((entry) => entry !== undefined);
  const ended = entries.map(({ start, end }) => ({ start, row: runRow(start, end) }));
  const unfinished = openRunsIn(parts)
    .filter(({ owner }) => !entries.some(({ start }) => start.owner === owner))
    .map((start) => ({ start, row: unfinishedRow(start, session.now()) }));
  // A run that has been resumed counts as such, whatever an earlier start went on to write.
  const rows = [...new Map([...ended, ...unfinished].map((run) => [run.row.runId, run])).values()]
    .sort((a, b) => byStart(b.start, a.start))
    .filter(({ row }, age) => age < limit || row.status === 'running')
    .flatMap(({ start, row }) => [row, ...gapRows(start.gaps)]);
  const latest = counting.flatMap(({ state }) => gapsOf(state) ?? []).sort((a, b) => a.to - b.to);
  return [...gapRows(latest), ...rows];
}

/** A run that has no result in the history yet. */
export function unfinishedRow(run: OpenRun, now: number): HistoryRow {
  const goesOn = run.status === 'interrupted' || (run.status === 'running' && mayResume(run));
  const status = isLive(run, now) ? 'running' : goesOn ? 'interrupted' : 'abandoned';
  // A run that waits to be resumed has its latest start among its interruptions.
  const interruptions =
    run.status === 'interrupted' ? run.interruptions?.slice(0, -1) : run.interruptions;
  const row = runRow({ ...run, interruptions }, { status, isGivenUp: run.isGivenUp });
  return run.checkpoint === undefined ? row : { ...row, checkpoint: JSON.parse(run.checkpoint) };
}

export function runRow(
  run: RunStart,
  end: Omit<RunEnd, 'status'> & Pick<HistoryRow, 'status'>,
): HistoryRow {
  const { interruptions = [] } = run;
  const [first, ...later] = [...interruptions, run];
  const resumptions = later.map(({ startedAt, host, pid }, index) => {
    return { cause: interruptions[index]!.cause, startedAt: iso(startedAt), host, pid };
  });
  const limit = `It was given up: ${givenUp(later.length)}`;
  return withoutBlanks({
    status: end.status,
    scheduledAt: iso(run.scheduledAt),
    runId: runIdOf(run),
    trigger: run.trigger,
    startedAt: iso(first.startedAt),
    durationMs: end.durationMs,
    host: first.host,
    pid: first.pid,
    error: end.isGivenUp ? [end.error, limit].filter(Boolean).join(' ') : end.error,
    output: end.output,
    givenUp: end.isGivenUp,
    ...(later.length > 0 && { resumed: later.length, resumptions }),
    ...(end.reason && { reason: end.reason, count: 1, firstScheduledAt: iso(run.scheduledAt) }),
  });
}

/** Newest first. */
function gapRows(gaps: readonly Gap[] = []): HistoryRow[] {
  return gaps.toReversed().map(({ reason, count, from, to, holder, change }) =>
    withoutBlanks({
      ...(reason === 'missed' || reason === 'rescheduled'
        ? { status: reason }
        : { status: 'skipped', reason }),
      scheduledAt: iso(to),
      count,
      firstScheduledAt: iso(from),
      holder: holder && describeHolder(holder, to),
      previousSchedule: change?.from,
      schedule: change?.to,
    }),
  );
}

// A row must equal its own JSON round trip.
function withoutBlanks(row: HistoryRow): HistoryRow {
  const entries = Object.entries(row).filter(([, value]) => value !== undefined);
  return Object.fromEntries(entries) as unknown as HistoryRow;
}
