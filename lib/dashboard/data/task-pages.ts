import type { TaskRow } from '../../tasks/registry/row-types.js';
import type { Failures, Scheduler } from '../../tasks/scheduler.js';
import type { Task } from '../../tasks/task.js';
import type { Flag, Page, TaskState } from '../api-types.js';
import { choose } from '../http/reply.js';
import { Census, FLAGS } from './census.js';
import { markOf } from './recent-runs.js';
import { findTasks } from './search.js';

const PAGE_SIZE = 25;

/** Cuts the tasks down to the page that a query asks for with `search`, `filter` and `page`. */
export class TaskPages {
  private readonly census: Census;

  constructor(private readonly scheduler: Scheduler) {
    this.census = new Census(scheduler);
  }

  /** `extend` adds a view's own fields to each row. `matching` has the tasks of all pages. */
  async read<Extra>(
    query: URLSearchParams,
    failures: Failures,
    extend: (task: Task, row: TaskRow) => Extra | Promise<Extra>,
  ): Promise<{ page: Page<TaskState & Extra>; matching: Task[] }> {
    const { census } = this;
    const filter = readFilter(query);
    const found = await findTasks(this.scheduler.tasks(), query.get('search') ?? '');
    const counted = census.advance(failures);
    if (filter) await counted;
    const matching = filter ? found.filter((task) => census.has(task, filter)) : found;

    const page = readPage(query, matching.length);
    const tasks = matching.slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE);
    const [states] = await Promise.all([census.read(tasks, failures), counted]);
    const rows = await Promise.all(
      tasks.map(async (task, index) => {
        const row = states[index]!;
        return { ...stateOf(task, row), ...(await extend(task, row)) };
      }),
    );
    const counts = census.count(found);
    return {
      page: { rows, page, pageSize: PAGE_SIZE, matches: matching.length, counts },
      matching,
    };
  }
}

/** `row` must just have been read, which is what makes the task's record current. */
export function stateOf(task: Task, row: TaskRow): TaskState {
  return {
    ...row,
    lastRun: row.lastRun && markOf(row.lastRun),
    pausedByName: row.paused && task.record.state.mode === 'paused',
  };
}

function readFilter(query: URLSearchParams): Flag | undefined {
  if (!query.get('filter')) return undefined;
  choose(FLAGS, query, 'filter');
  return query.get('filter') as Flag;
}

/** The nearest page that exists, since a list can shrink under its reader. */
function readPage(query: URLSearchParams, matches: number): number {
  const asked = Math.trunc(Number(query.get('page'))) || 1;
  return Math.max(Math.min(asked, Math.ceil(matches / PAGE_SIZE)), 1);
}
