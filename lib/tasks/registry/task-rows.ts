import { inSlices } from '../../support/slices.js';
import { messageOf } from '../../support/text.js';
import type { Cluster } from '../cluster.js';
import { hasRunner } from '../dispatch/assignment.js';
import { type RunEntry, RunHistory } from '../history.js';
import { describeHolder, iso } from '../reports.js';
import type { Failures } from '../scheduler.js';
import { overdueSince } from '../state/due.js';
import { withScheduleInForce } from '../state/schedule.js';
import { type Conditions, isLive, type OpenRun, type TaskState } from '../state/task-state.js';
import type { Task } from '../task.js';
import { backfillRows } from './backfill.js';
import { runRow, unfinishedRow } from './history-rows.js';
import type { HistoryRow, TaskRow } from './row-types.js';
import { byStart, openRunsIn, type Part, readTasks } from './task-reading.js';

type Definition = Pick<
  TaskRow,
  'name' | 'kind' | 'description' | 'expression' | 'schedule' | 'timezone' | 'nextRunAt'
>;
type State = Omit<TaskRow, keyof Definition>;

const UNKNOWN: State = {
  scheduled: false,
  paused: false,
  inMaintenance: false,
  running: false,
  holder: null,
  holders: [],
  overdueSince: null,
  lastRun: null,
  queuedAt: null,
  backfills: [],
};

/**
 * A row for each of `tasks`, in a few reads for each store, however many tasks there are. The
 * switches must have been read just before, and `failures` has the stores where that failed.
 * `ifUnread` gives the state of a task that could not be read.
 */
export async function taskRows(
  tasks: readonly Task[],
  failures: Failures,
  ifUnread = unknownState,
): Promise<TaskRow[]> {
  const states = new Map<Task, State>();
  await Promise.all(
    [...new Set(tasks.map((task) => task.cluster))].map(async (cluster) => {
      const own = tasks.filter((task) => task.cluster === cluster);
      try {
        if (failures.has(cluster)) throw failures.get(cluster);
        await readStates(cluster, own, states, ifUnread);
      } catch (error) {
        for (const task of own) states.set(task, ifUnread(error));
      }
    }),
  );
  const rows: TaskRow[] = [];
  await inSlices(tasks, (slice) => {
    rows.push(...slice.map((task) => rowOf(task, states.get(task)!)));
  });
  return rows;
}

async function readStates(
  cluster: Cluster,
  tasks: Task[],
  states: Map<Task, State>,
  ifUnread: (error: unknown) => State,
): Promise<void> {
  const firstAndLast = (numbers: number[]): number[] => numbers.toSpliced(1, numbers.length - 2);
  const readings = await readTasks(cluster, tasks, firstAndLast);
  const ended = readings.flatMap(({ parts }) => parts.filter(hasEndedRun));
  const slots = ended.map(({ record, state }) => [record.history, state.ended] as const);
  const entries = await RunHistory.readAll(cluster.session, slots);
  const entryOf = new Map(ended.map((part, index) => [part, entries[index]]));
  tasks.forEach((task, index) => {
    const { parts, error } = readings[index]!;
    const own = parts.flatMap((part) => entryOf.get(part) ?? []);
    states.set(task, error ? ifUnread(error) : stateOf(task, parts, own));
  });
}

function hasEndedRun({ record, state }: Part): boolean {
  return record.scope !== 'run' && state.ended > 0;
}

function unknownState(error: unknown): State {
  return { ...UNKNOWN, storeError: messageOf(error) };
}

function rowOf({ declaration, calendar, cluster, assignment }: Task, state: State): TaskRow {
  const mayRun = state.storeError ? assignment.isRun : state.scheduled;
  const next = mayRun ? calendar.nextAfter(cluster.session.now()) : Infinity;
  return {
    name: declaration.name,
    kind: declaration.kind,
    description: declaration.description ?? null,
    expression: calendar.expression,
    schedule: calendar.describe(),
    timezone: calendar.timezone,
    nextRunAt: next === Infinity ? null : iso(next),
    ...state,
  };
}

function stateOf(task: Task, parts: readonly Part[], entries: RunEntry[]): State {
  const conditions = task.conditions();
  const { now, rules } = conditions;
  const switches = task.cluster.switches.record.value;
  const shared = parts[0]!.state;
  const open = openRunsIn(parts);
  const holders = open.filter((run) => isLive(run, now)).map((run) => describeHolder(run, now));
  const overdue = overdueOf(task, parts, conditions);
  return {
    // The view lacks a task that was added here a moment ago.
    scheduled: task.isWatched || (task.assignment.isRun && hasRunner(task)),
    paused: shared.mode === 'paused' || Boolean(switches?.paused && !rules.evenWhenPaused),
    inMaintenance: Boolean(switches?.maintenance && !rules.evenInMaintenanceMode),
    running: holders.length > 0,
    holder: holders[0] ?? null,
    holders,
    overdueSince: overdue === Infinity ? null : iso(overdue),
    lastRun: lastRunOf(open, entries, now),
    queuedAt: shared.queued ? iso(shared.queued.scheduledAt) : null,
    backfills: backfillRows(shared),
  };
}

/** Under `onEveryServer()` each live replica can be overdue by itself. */
function overdueOf(task: Task, parts: readonly Part[], conditions: Conditions): number {
  if (!task.assignment.isRun) return Infinity;
  const { servers = [] } = parts[0]!.state;
  const live = task.cluster.replica.view.members.map(({ id }) => id);
  const judged = conditions.rules.onEveryServer
    ? parts.slice(1).filter((_part, index) => live.includes(servers[index]!))
    : parts.slice(0, 1);
  // Reading changes nothing, so the stored schedule counts even where ours would replace it.
  const reader = { ...conditions, viewAt: -1, startsAfter: conditions.now };
  const since = judged.map(({ state }) =>
    overdueSince(withScheduleInForce(asIfResumed(task, state), reader), reader),
  );
  return Math.min(...since.map((instant) => instant ?? Infinity));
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
