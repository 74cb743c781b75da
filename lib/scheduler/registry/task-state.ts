import { isLive } from '../../locks/holders.js';
import { StoredRecord } from '../../locks/stored-record.js';
import type { RunEntry } from '../../locks/tasks/run-history.js';
import type { SwitchRecord, Switches } from '../../locks/tasks/switches.js';
import { overdueSince, type TaskRecord } from '../../locks/tasks/task-record.js';
import { messageOf } from '../../support/text.js';
import type { Scheduler } from '../scheduler.js';
import type { Task } from '../task.js';
import { inSlices } from '../timing/bulk.js';
import type { HistoryRow, TaskRow } from './row-types.js';
import { describeHolder, gapRows, iso, runRow, unfinishedRow } from './rows.js';

type Definition = Pick<
  TaskRow,
  'name' | 'kind' | 'description' | 'expression' | 'schedule' | 'timezone' | 'nextRunAt'
>;
type State = Omit<TaskRow, keyof Definition>;

const UNKNOWN: State = {
  paused: false,
  inMaintenance: false,
  running: false,
  holder: null,
  overdueSince: null,
  lastRun: null,
};

/** A row for each of `tasks`, in two reads for each store, however many tasks there are. */
export async function taskRows(scheduler: Scheduler, tasks: readonly Task[]): Promise<TaskRow[]> {
  const states = new Map<Task, State>();
  await Promise.all(
    scheduler.allSwitches().map((switches) => {
      const own = tasks.filter((task) => scheduler.switchesOf(task) === switches);
      return own.length > 0 && readStates(switches, own, states);
    }),
  );
  const rows: TaskRow[] = [];
  await inSlices(tasks, (slice) => {
    rows.push(...slice.map((task) => ({ ...definitionOf(task), ...states.get(task)! })));
  });
  return rows;
}

/** A task's runs and what did not run between them, newest first. */
export async function historyRows(task: Task, runs?: number): Promise<HistoryRow[]> {
  const { ledger } = task;
  await ownWrites([task]);
  const record = await ledger.record.read();
  if (!record) return [];
  const entries = await ledger.history.read(record.runs, runs);
  const now = ledger.session.now();
  const ended = entries.map(({ start, end }) => ({ start, row: runRow(start, end) }));
  const unfinished = [...record.holders, ...(record.evicted ?? [])]
    .filter(({ owner }) => !entries.some(({ start }) => start.owner === owner))
    .map((start) => ({ start, row: unfinishedRow(start, now) }));
  const rows = [...ended, ...unfinished]
    .sort((a, b) => b.start.number - a.start.number)
    .flatMap(({ start, row }) => [row, ...gapRows(start.gaps)]);
  return [...gapRows(record.gaps), ...rows];
}

async function readStates(
  switches: Switches,
  tasks: Task[],
  states: Map<Task, State>,
): Promise<void> {
  const { session } = switches.record;
  const fail = (task: Task, error: unknown): void => {
    states.set(task, { ...UNKNOWN, storeError: messageOf(error) });
  };
  try {
    await ownWrites(tasks);
    const records = [...tasks.map((task) => task.ledger.record), switches.record];
    const { values, now } = await StoredRecord.readAll(session, records, (index, error) => {
      if (index === tasks.length) throw error;
      fail(tasks[index]!, error);
    });
    const cluster = values.at(-1) as SwitchRecord | undefined;
    const views = tasks.map((task, index) => task.ledger.view(now, values[index] as TaskRecord));
    const slots = tasks.map((task, index) => task.ledger.history.keyOf(views[index]!.ended));
    const { values: texts } = await session.read(slots);
    tasks.forEach((task, index) => {
      if (states.has(task)) return;
      const record = views[index]!;
      const lastEntry = task.ledger.history.entryOf(record.ended, texts[index]);
      states.set(task, stateOf(task, record, lastEntry, cluster, now));
    });
  } catch (error) {
    for (const task of tasks) fail(task, error);
  }
}

/** Waits for this process's writes, so that a caller sees the run that it has just awaited. */
async function ownWrites(tasks: readonly Task[]): Promise<void> {
  const writes = tasks.flatMap(({ ledger, lock }) => [
    lock.outbox.flush(),
    ledger.record.isBusy ? ledger.record.settled() : undefined,
  ]);
  await Promise.all(writes.filter((write) => write !== undefined));
}

function definitionOf({ definition, ledger, isStopped }: Task): Definition {
  const { calendar } = definition;
  const next = isStopped ? Infinity : calendar.nextAfter(ledger.session.now());
  return {
    name: definition.name,
    kind: definition.action.kind,
    description: definition.description ?? null,
    expression: calendar.expression,
    schedule: calendar.describe(),
    timezone: calendar.timezone,
    nextRunAt: next === Infinity ? null : iso(next),
  };
}

function stateOf(
  task: Task,
  record: TaskRecord,
  lastEntry: RunEntry | undefined,
  switches: SwitchRecord | undefined,
  now: number,
): State {
  const { definition } = task;
  const live = record.holders.filter((run) => isLive(run, now));
  const [oldest] = live.sort((a, b) => a.number - b.number);
  const accounted = Math.max(record.accounted, task.resumedAt(switches));
  const overdue =
    task.isStopped || task.heldBy(switches)
      ? undefined
      : overdueSince({ ...record, accounted }, now, definition);
  return {
    paused: record.paused ?? Boolean(switches?.paused && !definition.evenWhenPaused),
    inMaintenance: task.heldBy(switches) === 'maintenance',
    running: oldest !== undefined,
    holder: oldest ? describeHolder(oldest, now) : null,
    overdueSince: overdue === undefined ? null : iso(overdue),
    lastRun: lastRunOf(record, lastEntry, now),
  };
}

function lastRunOf(
  record: TaskRecord,
  entry: RunEntry | undefined,
  now: number,
): HistoryRow | null {
  const unfinished = record.holders.findLast(
    (run) => run.number > record.ended && (!entry || !isLive(run, now)),
  );
  if (unfinished) return unfinishedRow(unfinished, now);
  return entry ? runRow(entry.start, entry.end) : null;
}
