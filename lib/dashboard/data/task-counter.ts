import type { TaskRow } from '../../tasks/registry/row-types.js';
import { taskRows } from '../../tasks/registry/task-rows.js';
import type { Failures } from '../../tasks/scheduler.js';
import type { Task } from '../../tasks/task.js';
import type { Clock } from '../../support/clock.js';
import { MINUTE, SECOND } from '../../support/duration.js';
import type { Counts, Flag } from '../api-types.js';

/** How many tasks a poll reads when it needs only their counts. */
const BATCH_SIZE = 250;
/** A poll that needs every task reads this many at a time, and for no longer than this. */
const SWEEP = { batchSize: 1000, limitMs: 2 * SECOND };
/** An older reading is not worth showing, even with its age. */
const MAX_AGE_MS = 5 * MINUTE;

const FLAGS: readonly Flag[] = ['running', 'failing', 'overdue', 'paused'];

/** What one read told of a task. */
interface Snapshot {
  /** Orders the readings, where a clock may give two of them one time. */
  readonly turn: number;
  readonly at: number;
  /** Nothing if the store could not tell. `paused` means by name. */
  readonly flags: Record<Flag, boolean> | undefined;
}

/** Knows which tasks are running, failing, overdue or paused, and how old that knowledge is. */
export class TaskCounter {
  private readonly snapshots = new WeakMap<Task, Snapshot>();
  private turn = 0;

  constructor(private readonly clock: Clock) {}

  /** Reads the tasks that have gone unread longest, so that the cost does not grow with their number. */
  async readSome(tasks: readonly Task[], failures: Failures): Promise<void> {
    await this.read(this.oldestFirst(tasks).slice(0, BATCH_SIZE), failures);
  }

  /** Reads all of `tasks` anew, or as many as the time allows. */
  async readAll(tasks: readonly Task[], failures: Failures): Promise<void> {
    const { turn } = this;
    const deadline = this.clock.monotonic() + SWEEP.limitMs;
    const waiting = this.oldestFirst(tasks);
    while (waiting.length > 0 && this.clock.monotonic() < deadline) {
      // Another tab's poll may have read them meanwhile.
      const batch = waiting.splice(0, SWEEP.batchSize).filter((task) => this.turnOf(task) <= turn);
      await this.read(batch, failures);
    }
  }

  /** The rows of `tasks`, which are counted on the way. */
  async read(tasks: readonly Task[], failures: Failures): Promise<TaskRow[]> {
    const [turn, at] = [++this.turn, this.clock.monotonic()];
    const rows = await taskRows(tasks, failures);
    tasks.forEach((task, index) => {
      if (this.turnOf(task) > turn) return;
      this.snapshots.set(task, { turn, at, flags: flagsOf(task, rows[index]!) });
    });
    return rows;
  }

  has(task: Task, flag: Flag): boolean {
    const flags = this.snapshotOf(task)?.flags;
    if (!flags) return false;
    // Every poll reads the switches, so they count at once for tasks that were read before.
    const { cluster, declaration } = task;
    const isHeld = flag === 'paused' && cluster.switches.effectOn(declaration.rules).heldBy;
    return flags[flag] || Boolean(isHeld);
  }

  count(tasks: readonly Task[], failures: Failures): Counts {
    const now = this.clock.monotonic();
    const counts = { running: 0, failing: 0, overdue: 0, paused: 0 };
    const gaps = { isPartial: false, unknown: 0, ageMs: 0 };
    for (const task of tasks) {
      const snapshot = this.snapshotOf(task);
      if (failures.has(task.cluster) || (snapshot && !snapshot.flags)) gaps.unknown++;
      else if (!snapshot) gaps.isPartial = true;
      else {
        gaps.ageMs = Math.max(gaps.ageMs, Math.round(now - snapshot.at));
        for (const flag of FLAGS) if (this.has(task, flag)) counts[flag]++;
      }
    }
    return { ...counts, ...gaps, all: tasks.length };
  }

  private snapshotOf(task: Task): Snapshot | undefined {
    const snapshot = this.snapshots.get(task);
    return snapshot && this.clock.monotonic() - snapshot.at < MAX_AGE_MS ? snapshot : undefined;
  }

  private turnOf(task: Task): number {
    return this.snapshots.get(task)?.turn ?? 0;
  }

  private oldestFirst(tasks: readonly Task[]): Task[] {
    return tasks.toSorted((one, other) => this.turnOf(one) - this.turnOf(other));
  }
}

function flagsOf(task: Task, row: TaskRow): Snapshot['flags'] {
  if (row.storeError) return undefined;
  return {
    running: row.running,
    failing: row.lastRun?.status === 'failed' || row.lastRun?.status === 'abandoned',
    overdue: row.overdueSince !== null,
    paused: task.record.state.mode === 'paused',
  };
}
