import type { TaskRow } from '../../tasks/registry/row-types.js';
import { taskRows } from '../../tasks/registry/task-rows.js';
import type { Failures, Scheduler } from '../../tasks/scheduler.js';
import type { Task } from '../../tasks/task.js';
import { MINUTE } from '../../support/duration.js';
import type { Counts, Flag } from '../api-types.js';

/** How many tasks one poll counts. */
const BATCH_SIZE = 250;
/** After this long without a poll, what was counted is too old to show. */
const SHELF_LIFE_MS = 2 * MINUTE;

export const FLAGS: Record<Flag, (row: TaskRow) => boolean> = {
  running: (row) => row.running,
  failing: ({ lastRun }) => lastRun?.status === 'failed' || lastRun?.status === 'abandoned',
  overdue: (row) => row.overdueSince !== null,
  paused: (row) => row.paused || row.inMaintenance,
};

/**
 * Knows which tasks are running, failing, overdue or paused. Each poll reads the next batch of
 * tasks, so that its cost does not grow with their number.
 */
export class Census {
  private flags = new WeakMap<Task, Flag[]>();
  private position = 0;
  private advancedAt = -Infinity;
  private reading: Promise<void> | undefined;

  constructor(private readonly scheduler: Scheduler) {}

  /** Polls that arrive together share one read. */
  advance(failures: Failures): Promise<void> {
    return (this.reading ??= this.readBatch(failures).finally(() => (this.reading = undefined)));
  }

  /** The rows of `tasks`, which are counted on the way. */
  async read(tasks: readonly Task[], failures: Failures): Promise<TaskRow[]> {
    const rows = await taskRows(tasks, failures);
    tasks.forEach((task, index) => {
      const row = rows[index]!;
      // An outage says nothing of a task, so what was known of it stands.
      if (!row.storeError || !this.flags.has(task)) this.flags.set(task, flagsOf(row));
    });
    return rows;
  }

  has(task: Task, flag: Flag): boolean {
    return this.flags.get(task)?.includes(flag) ?? false;
  }

  count(tasks: readonly Task[]): Counts {
    const counts = { running: 0, failing: 0, overdue: 0, paused: 0, isPartial: false };
    for (const task of tasks) {
      const flags = this.flags.get(task);
      if (flags) for (const flag of flags) counts[flag]++;
      else counts.isPartial = true;
    }
    return { ...counts, all: tasks.length };
  }

  private async readBatch(failures: Failures): Promise<void> {
    const now = this.scheduler.runtime.clock.monotonic();
    if (now - this.advancedAt > SHELF_LIFE_MS) this.flags = new WeakMap();
    this.advancedAt = now;

    const tasks = this.scheduler.tasks();
    const from = this.position < tasks.length ? this.position : 0;
    this.position = from + BATCH_SIZE;
    await this.read(tasks.slice(from, this.position), failures);
  }
}

function flagsOf(row: TaskRow): Flag[] {
  return (Object.keys(FLAGS) as Flag[]).filter((flag) => FLAGS[flag](row));
}
