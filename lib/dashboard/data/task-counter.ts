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
const SHELF_LIFE_MS = 5 * MINUTE;

const FLAGS: readonly Flag[] = ['running', 'failing', 'overdue', 'paused'];

/** What one read told of a task. */
interface Sighting {
  /** Orders the readings, where a clock may give two of them one time. */
  readonly turn: number;
  readonly at: number;
  /** Nothing if the store could not tell. `paused` means by name. */
  readonly flags: Record<Flag, boolean> | undefined;
}

/** Knows which tasks are running, failing, overdue or paused, and how old that knowledge is. */
export class Census {
  private readonly sightings = new WeakMap<Task, Sighting>();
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
      this.sightings.set(task, { turn, at, flags: flagsOf(task, rows[index]!) });
    });
    return rows;
  }

  has(task: Task, flag: Flag): boolean {
    const flags = this.sightingOf(task)?.flags;
    if (!flags) return false;
    // Every poll reads the switches, so they count at once for tasks that were read before.
    const { cluster, declaration } = task;
    const isHeld = flag === 'paused' && cluster.switches.effectOn(declaration.rules).heldBy;
    return flags[flag] || Boolean(isHeld);
  }

  count(tasks: readonly Task[], failures: Failures): Counts {
    const now = this.clock.monotonic();
    const counts = { running: 0, failing: 0, overdue: 0, paused: 0 };
    const doubts = { isPartial: false, unknown: 0, ageMs: 0 };
    for (const task of tasks) {
      const sighting = this.sightingOf(task);
      if (failures.has(task.cluster) || (sighting && !sighting.flags)) doubts.unknown++;
      else if (!sighting) doubts.isPartial = true;
      else {
        doubts.ageMs = Math.max(doubts.ageMs, Math.round(now - sighting.at));
        for (const flag of FLAGS) if (this.has(task, flag)) counts[flag]++;
      }
    }
    return { ...counts, ...doubts, all: tasks.length };
  }

  private sightingOf(task: Task): Sighting | undefined {
    const sighting = this.sightings.get(task);
    return sighting && this.clock.monotonic() - sighting.at < SHELF_LIFE_MS ? sighting : undefined;
  }

  private turnOf(task: Task): number {
    return this.sightings.get(task)?.turn ?? 0;
  }

  private oldestFirst(tasks: readonly Task[]): Task[] {
    return tasks.toSorted((one, other) => this.turnOf(one) - this.turnOf(other));
  }
}

function flagsOf(task: Task, row: TaskRow): Sighting['flags'] {
  if (row.storeError) return undefined;
  return {
    running: row.running,
    failing: row.lastRun?.status === 'failed' || row.lastRun?.status === 'abandoned',
    overdue: row.overdueSince !== null,
    paused: task.record.state.mode === 'paused',
  };
}
