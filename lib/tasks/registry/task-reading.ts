import type { Backend } from '../../coordination/runtime.js';
import { StoredRecord } from '../../coordination/stored-record.js';
import { numbersIn } from '../state/ranges.js';
import { NEW_STATE, type OpenRun, type TaskState } from '../state/task-state.js';
import type { TaskRecord } from '../task-record.js';
import type { Task } from '../task.js';

/** One record of a task, with the state that was read from it. */
export interface Part {
  readonly record: TaskRecord;
  /** Under `onEveryServer()`, the id of the replica that keeps it. */
  readonly server?: string;
  state: TaskState;
}

/** All that the store has on one task. */
interface TaskReading {
  readonly task: Task;
  /** The task's shared record, then each server's, then each parallel run's. */
  readonly parts: Part[];
  /** Why one of them could not be read. */
  error?: unknown;
}

type Store = Pick<Backend, 'session' | 'pendingWrites' | 'stalls'>;
type Wanted = Omit<Part, 'state'>;

/** Picks the parallel runs that are worth reading, from all their numbers in ascending order. */
type PickRuns = (numbers: number[]) => number[];

/**
 * Reads tasks of one store in one call, however many there are. Tasks whose servers or runs have
 * records of their own need up to two more.
 */
export async function readTasks(
  store: Store,
  tasks: readonly Task[],
  pickRuns: PickRuns = (numbers) => numbers,
): Promise<TaskReading[]> {
  // A caller must see the run that it has just awaited.
  await store.pendingWrites.settled();
  const readings = tasks.map((task): TaskReading => ({ task, parts: [] }));
  const readMore = async (partsOf: (reading: TaskReading) => Wanted[]): Promise<void> => {
    const wanted = readings.flatMap((reading) =>
      partsOf(reading).map((part) => ({ part, reading })),
    );
    if (wanted.length === 0) return;
    const stored = wanted.map(({ part }) => part.record.stored);
    const { values, errors } = await StoredRecord.readAll(store.session, stored);
    wanted.forEach(({ part, reading }, index) => {
      reading.error ??= errors.get(part.record.stored);
      reading.parts.push({ ...part, state: (values[index] as TaskState | undefined) ?? NEW_STATE });
    });
  };
  await readMore(({ task }) => [{ record: task.record }]);
  await readMore(({ task, parts }) =>
    (parts[0]!.state.servers ?? []).map((server) => ({
      record: task.serverRecord(server),
      server,
    })),
  );
  await readMore(({ task, parts }) =>
    parts.flatMap(({ record, state }) =>
      pickRuns(numbersIn(state.parallel)).map((run) => ({ record: task.runRecord(record, run) })),
    ),
  );
  await extendBlockedRuns(store, readings);
  return readings;
}

/** A run whose process is alive but blocked has not died, although its lease has lapsed. */
async function extendBlockedRuns({ stalls, session }: Store, all: TaskReading[]): Promise<void> {
  const now = session.now();
  const hasLapsed = (run: OpenRun): boolean => run.status === 'running' && run.until <= now;
  const parts = all.flatMap(({ parts }) => parts).filter(({ state }) => state.open.some(hasLapsed));
  if (parts.length === 0) return;
  await stalls.look(openRunsIn(parts).flatMap((run) => (hasLapsed(run) ? run.owner : [])));
  const extended = (run: OpenRun): OpenRun => {
    const extension = hasLapsed(run) ? (stalls.extensionOf(run, now) ?? 0) : 0;
    return { ...run, until: Math.max(extension, run.until) };
  };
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
  const byOwner = new Map<string, OpenRun>();
  for (const { state } of parts) {
    for (const run of state.open) byOwner.set(run.owner, run);
  }
  return [...byOwner.values()].sort(byStart);
}

export function byStart(
  one: Pick<OpenRun, 'startedAt' | 'number'>,
  other: Pick<OpenRun, 'startedAt' | 'number'>,
): number {
  return one.startedAt - other.startedAt || one.number - other.number;
}
