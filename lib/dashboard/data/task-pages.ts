import { SECOND } from '../../support/duration.js';
import { inSlices } from '../../support/slices.js';
import type { TaskRow, TaskStatus } from '../../tasks/registry/row-types.js';
import { readStatuses, taskRows } from '../../tasks/registry/task-rows.js';
import type { Failures, Scheduler } from '../../tasks/scheduler.js';
import type { Task } from '../../tasks/task.js';
import type { Counts, Flag, Page, TaskState, Unscheduled } from '../api-types.js';
import { pageOf, readFilter, readText } from './query.js';
import { markOf } from './recent-runs.js';
import { findTasks } from './search.js';
import { SharedReading } from './shared-reading.js';

/** A task that the store could not tell of has no entry. */
type Flags = Map<Task, Record<Flag, boolean> | undefined>;

const FLAGS: readonly Flag[] = ['running', 'failing', 'overdue', 'paused'];
const BATCH_SIZE = 1000;
const LONGEST_REUSE_MS = 3 * SECOND;

/** Cuts the tasks down to the page that a query asks for with `search`, `filter` and `page`. */
export class TaskPages {
  private readonly allFlags: SharedReading<Flags>;

  constructor(private readonly scheduler: Scheduler) {
    this.allFlags = new SharedReading(scheduler.runtime.clock, LONGEST_REUSE_MS);
  }

  /** `extend` adds a view's own fields to each row. `matching` has the tasks of all pages. */
  async read<Extra>(
    query: URLSearchParams,
    failures: Failures,
    extend: (task: Task, row: TaskRow) => Extra | Promise<Extra>,
  ): Promise<{ page: Page<TaskState & Extra>; matching: Task[] }> {
    const filter = readFilter(FLAGS, query);
    const all = this.scheduler.tasks();
    const found = await findTasks(all, readText(query, 'search'));
    const read = (): Promise<Flags> => readFlags(all, failures);
    const flags = await (failures.size > 0 ? read() : this.allFlags.get(read));
    const matches = (task: Task): boolean => !filter || Boolean(flags.get(task)?.[filter]);

    const { items: tasks, ...paging } = pageOf(found.filter(matches), query);
    const rows = await taskRows(tasks, failures);
    // The rows are newer than the flags, and the counts and the filter must agree with them.
    tasks.forEach((task, index) => flags.set(task, flagsOf(rows[index]!)));
    const extending = tasks.map(async (task, index) =>
      matches(task)
        ? [{ ...stateOf(task, rows[index]!), ...(await extend(task, rows[index]!)) }]
        : [],
    );
    const [matching, counts] = [found.filter(matches), count(found, flags)];
    const shown = (await Promise.all(extending)).flat();
    return { page: { rows: shown, ...paging, matches: matching.length, counts }, matching };
  }
}

export function stateOf(task: Task, row: TaskRow): TaskState {
  const unscheduled = row.storeError || row.scheduled ? null : whyUnscheduled(task);
  return { ...row, lastRun: row.lastRun && markOf(row.lastRun), unscheduled };
}

async function readFlags(tasks: readonly Task[], failures: Failures): Promise<Flags> {
  const flags: Flags = new Map();
  const readBatch = async (batch: Task[]): Promise<void> => {
    for (const [task, status] of await readStatuses(batch, failures)) {
      flags.set(task, flagsOf(status));
    }
  };
  await inSlices(tasks, readBatch, BATCH_SIZE);
  return flags;
}

function flagsOf(status: TaskStatus): Record<Flag, boolean> | undefined {
  if (status.storeError) return undefined;
  return {
    running: status.running,
    failing: status.failingSince !== null,
    overdue: status.overdueSince !== null,
    paused: status.paused || status.inMaintenance,
  };
}

function count(tasks: readonly Task[], flags: Flags): Counts {
  const counts = { all: tasks.length, running: 0, failing: 0, overdue: 0, paused: 0, unknown: 0 };
  for (const task of tasks) {
    const own = flags.get(task);
    if (!own) counts.unknown++;
    for (const flag of FLAGS) if (own?.[flag]) counts[flag]++;
  }
  return counts;
}

function whyUnscheduled(task: Task): Unscheduled {
  if (task.assignment.isRun) return 'no-scheduler';
  return task.isStopped ? 'stopped' : 'environment';
}
