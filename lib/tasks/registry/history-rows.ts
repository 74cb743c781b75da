import { checkOptions, checkValue } from '../../support/options.js';
import { isFailure, RunHistory } from '../history.js';
import { givenUp, iso, whyAbandoned } from '../reports.js';
import {
  type Gap,
  gapsOf,
  isLive,
  mayResume,
  type OpenRun,
  type RunEnd,
  runIdOf,
  type RunStart,
} from '../state/task-state.js';
import type { Task } from '../task.js';
import { gapRows, withoutOverruled } from './gap-rows.js';
import type { HistoryRow } from './row-types.js';
import { byStart, openRunsIn, type Part, readTask } from './task-reading.js';

/** Which rows of a history are meant. */
export interface HistoryOptions {
  /** Runs that failed or were abandoned, and filters that threw. */
  readonly only?: 'failed' | undefined;
}

/** A run, and the record that counts it: the task's, or one server's under `onEveryServer()`. */
interface ListedRun {
  readonly start: RunStart;
  readonly row: HistoryRow;
  readonly history: RunHistory;
  readonly hasDied: boolean;
}

export async function readHistory(task: Task, options: HistoryOptions = {}): Promise<HistoryRow[]> {
  checkOptions('history()', options, ['only']);
  const { only } = options;
  checkValue(only === undefined || only === 'failed', '"only"', '"failed"', only);
  const rows = await historyRows(task);
  return only ? failuresIn(rows) : rows;
}

export function failuresIn(rows: readonly HistoryRow[]): HistoryRow[] {
  return rows.filter((row) => isFailure(row) || row.reason === 'filter-error');
}

/**
 * A task's runs and what did not run between them, newest first. With a `limit` it has that many runs
 * at most, and without one all that are kept, older failures included.
 */
export async function historyRows(task: Task, limit?: number): Promise<HistoryRow[]> {
  const { session } = task.cluster;
  const length = limit ?? task.record.history.length;
  const parts = await readTask(task, (numbers) => numbers.slice(-length));
  const counting = parts.filter(({ record }) => record.scope !== 'run');
  const histories = counting.map(({ record }) => record.history);
  const [all, failures] = await Promise.all([
    listRuns(task, parts, length),
    limit === undefined ? RunHistory.readFailures(session, histories) : [],
  ]);
  const runs = all.filter(({ row }, age) => age < length || row.status === 'running');
  const listed = new Set(runs.map(({ row }) => row.runId));
  // A run that was called abandoned just as it failed is there twice, and its result counts.
  const resultsLast = failures.sort((a, b) => (a.end.failure ? 1 : 0) - (b.end.failure ? 1 : 0));
  const older = new Map(resultsLast.map((entry) => [runIdOf(entry.start), entry]));
  const olderRows = [...older.values()]
    .filter(({ start }) => !listed.has(runIdOf(start)))
    .sort((a, b) => byStart(b.start, a.start))
    .map(({ start, end }): HistoryRow => ({ ...runRow(start, end), afterGap: true }));
  return [...withGaps(task, runs, counting), ...olderRows];
}

/** The last `length` runs of each record, and those under way, newest first. */
async function listRuns(task: Task, parts: readonly Part[], length: number): Promise<ListedRun[]> {
  const { session } = task.cluster;
  const slots = parts.flatMap(({ record, state: { runs } }) =>
    Array.from(
      { length: record.scope === 'run' ? 0 : Math.min(runs, length) },
      (_, age) => [record.history, runs - age] as const,
    ),
  );
  const ended = (await RunHistory.readAll(session, slots)).flatMap((entry, index) => {
    if (!entry) return [];
    const { start, end } = entry;
    const hasDied = end.abandonCause === 'died';
    return { start, row: runRow(start, end), history: slots[index]![0], hasDied };
  });
  const unfinished = parts.flatMap((part) =>
    openRunsIn([part])
      .filter(({ owner }) => !ended.some(({ start }) => start.owner === owner))
      .map((start) => ({
        start,
        row: unfinishedRow(start, session.now()),
        history: part.record.history,
        hasDied: start.status === 'running' && !isLive(start, session.now()),
      })),
  );
  // A run that has been resumed counts as such, whatever an earlier start went on to write.
  const byId = new Map([...ended, ...unfinished].map((run) => [run.row.runId, run]));
  return [...byId.values()].sort((a, b) => byStart(b.start, a.start));
}

/** The rows of the runs, with those of what did not run before each and after the last. */
function withGaps(task: Task, runs: readonly ListedRun[], parts: readonly Part[]): HistoryRow[] {
  const deaths = new Set(runs.flatMap(deathsOf));
  const rowsOf = ({ record, state, server: id }: Part): HistoryRow[] => {
    const own = runs.filter(({ history }) => history === record.history);
    const starts = own.map(({ start }) => start);
    const member = task.cluster.replica.view.members.find((one) => one.id === id);
    const server = id === undefined ? undefined : (starts[0] ?? member?.heartbeat);
    const rowsOfGaps = (gaps: readonly Gap[] | undefined): HistoryRow[] =>
      gapRows(withoutOverruled(gaps, starts, task.calendar), deaths).map((row) =>
        withoutBlanks({ ...row, host: server?.host, pid: server?.pid }),
      );
    return [
      ...rowsOfGaps(gapsOf(state)?.toSorted((a, b) => a.to - b.to)),
      ...own.flatMap(({ start, row }) => [row, ...rowsOfGaps(start.gaps)]),
    ];
  };
  const rows = parts.flatMap(rowsOf);
  const timeOf = (row: HistoryRow): number => Date.parse(row.startedAt ?? row.scheduledAt);
  return parts.length > 1 ? rows.sort((a, b) => timeOf(b) - timeOf(a)) : rows;
}

/** When each start of the run began that ended with the death of its process. */
function deathsOf({ start, hasDied }: ListedRun): number[] {
  const earlier = start.interruptions?.filter(({ cause }) => cause === 'died') ?? [];
  return [...earlier, ...(hasDied ? [start] : [])].map(({ startedAt }) => startedAt);
}

/** A run that has no result in the history yet. */
export function unfinishedRow(run: OpenRun, now: number): HistoryRow {
  const goesOn = run.status === 'interrupted' || (run.status === 'running' && mayResume(run));
  const status = isLive(run, now) ? 'running' : goesOn ? 'interrupted' : 'abandoned';
  // A run that waits to be resumed has its latest start among its interruptions.
  const interruptions =
    run.status === 'interrupted' ? run.interruptions?.slice(0, -1) : run.interruptions;
  const { isGivenUp, abandonCause = run.status === 'abandoned' ? undefined : 'died' } = run;
  const row = runRow({ ...run, interruptions }, { status, isGivenUp, abandonCause });
  return run.checkpoint === undefined ? row : { ...row, checkpoint: JSON.parse(run.checkpoint) };
}

export function runRow(
  run: RunStart,
  end: Omit<RunEnd, 'status'> & Pick<HistoryRow, 'status'>,
): HistoryRow {
  const { interruptions = [] } = run;
  const [first, ...later] = [...interruptions, run];
  const resumptions = later.map(({ startedAt, host, pid }, index) => {
    const { cause, checkpoint } = interruptions[index]!;
    return { cause, startedAt: iso(startedAt), host, pid, ...(checkpoint && { checkpoint }) };
  });
  const problem = end.status === 'abandoned' ? whyAbandoned(end.abandonCause) : end.error;
  const limit = end.isGivenUp && `It was given up: ${givenUp(later.length)}`;
  return withoutBlanks({
    status: end.status,
    scheduledAt: iso(run.scheduledAt),
    runId: runIdOf(run),
    trigger: run.trigger,
    startedAt: iso(first.startedAt),
    durationMs:
      end.durationMs === undefined ? undefined : run.startedAt - first.startedAt + end.durationMs,
    host: first.host,
    pid: first.pid,
    error: limit ? [problem, limit].filter(Boolean).join(' ') : problem,
    failure: end.failure,
    output: end.output,
    givenUp: end.isGivenUp,
    ...(later.length > 0 && { resumed: later.length, resumptions }),
    ...(end.reason && { reason: end.reason, count: 1, firstScheduledAt: iso(run.scheduledAt) }),
  });
}

// A row must equal its own JSON round trip.
function withoutBlanks(row: HistoryRow): HistoryRow {
  const entries = Object.entries(row).filter(([, value]) => value !== undefined);
  return Object.fromEntries(entries) as unknown as HistoryRow;
}
