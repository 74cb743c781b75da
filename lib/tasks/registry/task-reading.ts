import { StoredRecord } from '../../coordination/stored-record.js';
import type { Cluster } from '../cluster.js';
import { numbersIn } from '../state/ranges.js';
import { NEW_STATE, type OpenRun, type TaskState } from '../state/task-state.js';
import type { TaskRecord } from '../task-record.js';
import type { Task } from '../task.js';

/** One record of a task, with the state that was read from it. */
export interface Part {
  readonly record: TaskRecord;
  state: TaskState;
}

/** All that the store has on one task. */
export interface TaskReading {
  /** The task's shared record, then each server's, then each parallel run's. */
  readonly parts: Part[];
  /** Why one of them could not be read. */
  error?: unknown;
}

/** Picks the parallel runs that are worth reading, from all their numbers in ascending order. */
type PickRuns = (numbers: number[]) => number[];

/**
 * Reads tasks of one store in one call, however many there are. Tasks whose servers or runs have
 * records of their own need up to two more.
 */
export async function readTasks(
  cluster: Cluster,
  tasks: readonly Task[],
  pickRuns: PickRuns = (numbers) => numbers,
): Promise<TaskReading[]> {
  // A caller must see the run that it has just awaited.
  await cluster.pendingWrites.settled();
  const readings = tasks.map((): TaskReading => ({ parts: [] }));
  const readMore = async (
    recordsOf: (task: Task, parts: Part[]) => TaskRecord[],
  ): Promise<void> => {
    const wanted = tasks.flatMap((task, index) =>
      recordsOf(task, readings[index]!.parts).map((record) => ({
        record,
        reading: readings[index]!,
      })),
    );
    if (wanted.length === 0) return;
    const stored = wanted.map(({ record }) => record.stored);
    const { values, errors } = await StoredRecord.readAll(cluster.session, stored);
    wanted.forEach(({ record, reading }, index) => {
      reading.error ??= errors.get(record.stored);
      reading.parts.push({ record, state: (values[index] as TaskState | undefined) ?? NEW_STATE });
    });
  };
  await readMore((task) => [task.record]);
  await readMore(
    (task, [shared]) => shared!.state.servers?.map((id) => task.serverRecord(id)) ?? [],
  );
  await readMore((task, parts) =>
    parts.flatMap(({ record, state }) =>
      pickRuns(numbersIn(state.parallel)).map((number) => task.runRecord(record, number)),
    ),
  );
  await extendBlockedRuns(cluster, readings);
  return readings;
}

/** A run whose process is alive but blocked has not died, although its lease has lapsed. */
async function extendBlockedRuns(
  { stalls, session }: Cluster,
  readings: TaskReading[],
): Promise<void> {
  const now = session.now();
  const hasLapsed = (run: OpenRun): boolean => run.status === 'running' && run.until <= now;
  const parts = readings.flatMap((reading) =>
    reading.parts.filter(({ state }) => state.open.some(hasLapsed)),
  );
  if (parts.length === 0) return;
  await stalls.look(
    parts.flatMap(({ state }) => state.open.filter(hasLapsed).map(({ owner }) => owner)),
  );
  const extended = (run: OpenRun): OpenRun =>
    hasLapsed(run)
      ? { ...run, until: Math.max(stalls.extensionOf(run, now) ?? 0, run.until) }
      : run;
  for (const part of parts) part.state = { ...part.state, open: part.state.open.map(extended) };
}

/** `readTasks` for one task. It rejects if any of its records is unreadable. */
export async function readTask(task: Task, pickRuns?: PickRuns): Promise<Part[]> {
  const [reading] = await readTasks(task.cluster, [task], pickRuns);
  if (reading!.error) throw reading!.error;
  return reading!.parts;
}

/** The runs that are not in the history yet, oldest first. One that is being moved counts once. */
export function openRunsIn(parts: readonly Part[]): OpenRun[] {
  const byOwner = new Map(parts.flatMap(({ state }) => state.open.map((run) => [run.owner, run])));
  return [...byOwner.values()].sort(byStart);
}

export function byStart(
  one: Pick<OpenRun, 'startedAt' | 'number'>,
  other: Pick<OpenRun, 'startedAt' | 'number'>,
): number {
  return one.startedAt - other.startedAt || one.number - other.number;
}
