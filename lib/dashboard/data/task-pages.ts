import { hasRunner } from '../../tasks/dispatch/assignment.js';
import type { TaskRow } from '../../tasks/registry/row-types.js';
import type { Failures, Scheduler } from '../../tasks/scheduler.js';
import type { Task } from '../../tasks/task.js';
import type { Flag, Page, TaskState, Unscheduled } from '../api-types.js';
import { TaskCounter } from './task-counter.js';
import { pageOf, readFilter, readText } from './query.js';
import { markOf } from './recent-runs.js';
import { findTasks } from './search.js';

const FILTERS: Record<Flag, Flag> = {
  running: 'running',
  failing: 'failing',
  overdue: 'overdue',
  paused: 'paused',
};

/** Cuts the tasks down to the page that a query asks for with `search`, `filter` and `page`. */
export class TaskPages {
  private readonly counter: TaskCounter;

  constructor(private readonly scheduler: Scheduler) {
    this.counter = new TaskCounter(scheduler.runtime.clock);
  }

  /** `extend` adds a view's own fields to each row. `matching` has the tasks of all pages. */
  async read<Extra>(
    query: URLSearchParams,
    failures: Failures,
    extend: (task: Task, row: TaskRow) => Extra | Promise<Extra>,
  ): Promise<{ page: Page<TaskState & Extra>; matching: Task[] }> {
    const { counter } = this;
    const filter = readFilter(FILTERS, query);
    const found = await findTasks(this.scheduler.tasks(), readText(query, 'search'));
    // A filter tells which tasks are in a state and which are not, so it must have read them all.
    await (filter ? counter.readAll(found, failures) : counter.readSome(found, failures));
    const matching = filter ? found.filter((task) => counter.has(task, filter)) : found;

    const { items: tasks, ...paging } = pageOf(matching, query);
    const states = await counter.read(tasks, failures);
    const rows = await Promise.all(
      tasks.map(async (task, index) => {
        const row = states[index]!;
        return { ...stateOf(task, row), ...(await extend(task, row)) };
      }),
    );
    return { page: { rows, ...paging, counts: counter.count(found, failures) }, matching };
  }
}

/** `row` must just have been read, which is what makes the task's record current. */
export function stateOf(task: Task, row: TaskRow): TaskState {
  return {
    ...row,
    lastRun: row.lastRun && markOf(row.lastRun),
    pausedByName: row.paused && task.record.state.mode === 'paused',
    unscheduled: row.storeError ? null : whyUnscheduled(task),
  };
}

function whyUnscheduled(task: Task): Unscheduled | null {
  if (hasRunner(task)) return null;
  if (task.assignment.isRun) return 'no-scheduler';
  return task.isStopped ? 'stopped' : 'environment';
}
