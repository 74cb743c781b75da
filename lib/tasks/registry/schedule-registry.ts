import type { Calendar } from '../../calendar/calendar.js';
import { MINUTE, SECOND } from '../../support/duration.js';
import { SchedulingError } from '../../support/errors.js';
import type { TaskSubject } from '../../support/event-types.js';
import {
  checkOptions,
  checkValue,
  readFunction,
  readInstant,
  readText,
} from '../../support/options.js';
import { defineAtOnce, type Schedule } from '../definition/schedule.js';
import { Minute } from '../dispatch/minute.js';
import type { RunResult } from '../run/task-context.js';
import type { Scheduler } from '../scheduler.js';
import { eventOf } from '../state/commands.js';
import { holdsLock, type OpenRun, runIdOf, type TaskState } from '../state/task-state.js';
import type { SwitchName } from '../switches.js';
import { LocalTask, type Task } from '../task.js';
import { type BackfillRange, requestBackfill } from './backfill.js';
import { type HistoryOptions, readHistory } from './history-rows.js';
import { replicaRows } from './replica-rows.js';
import type { BackfillRow, HistoryRow, ReplicaRow, TaskRow } from './row-types.js';
import { readTask } from './task-reading.js';
import { taskRows } from './task-rows.js';

/** Which occurrences `nextRuns` lists. */
export interface NextRunsOptions {
  /** The default is now. */
  readonly from?: Date;
  /** The default is 5, and the most is 100,000. */
  readonly count?: number;
}

const MOST_NEXT_RUNS = 100_000;

/**
 * Lists, runs and pauses the tasks of every live replica. Inject it. What it reads and changes holds
 * for the whole cluster, apart from `add` and `remove`. A name that no task has throws `UnknownTaskError`.
 */
export class ScheduleRegistry {
  private readonly scheduler: Scheduler;

  /** @internal */
  constructor(scheduler: Scheduler) {
    this.scheduler = scheduler;
  }

  /**
   * This process's tasks in order of definition, and then those that only other replicas declare.
   * With the store down, each row has a `storeError`.
   */
  async list(): Promise<TaskRow[]> {
    const failures = await this.scheduler.refresh();
    return taskRows(this.scheduler.tasks(), failures);
  }

  /** One task's row. */
  async get(name: string): Promise<TaskRow> {
    const failures = await this.scheduler.refresh();
    const [row] = await taskRows([this.scheduler.find(name, failures)], failures);
    return row!;
  }

  /** Whether this process declares the task, or another replica did at the last heartbeat. */
  has(name: string): boolean {
    return this.scheduler.get(name) !== undefined;
  }

  /** The live replicas in order of joining, with their runs and where they disagree. It rejects if a store cannot say. */
  async replicas(): Promise<ReplicaRow[]> {
    const [failure] = (await this.scheduler.refresh()).values();
    if (failure) throw failure;
    return replicaRows(this.scheduler);
  }

  /** The task's last 50 runs, what did not run between them, and its last 10 failures, newest first. */
  async history(name: string, options?: HistoryOptions): Promise<HistoryRow[]> {
    return readHistory(await this.scheduler.lookUp(name), options);
  }

  /**
   * Runs a task now, here or on a replica that has it. It ignores pause and filters, takes the
   * lock, and claims no occurrence.
   */
  async run(name: string): Promise<RunResult> {
    return this.scheduler.run(await this.scheduler.lookUp(name));
  }

  /** Runs what has fallen due here and nobody has claimed, stored schedules too, and waits for it. */
  async runDue(): Promise<(RunResult & TaskSubject)[]> {
    const opening = this.scheduler.storesInUse().map(async (store) => {
      const { cluster } = store;
      await cluster.replica.refresh();
      return Minute.open(store, Math.floor(cluster.session.now() / MINUTE) * MINUTE);
    });
    const minutes = await Promise.all(opening);
    const runs = [...this.scheduler.local.values()].map(async (task) => {
      const minute = minutes.find(({ cluster }) => cluster === task.cluster);
      const results = minute
        ? [...(await minute.runDue(task)), ...(await minute.runBackfill(task))]
        : [];
      return results.map((result) => ({ name: task.name, ...result }));
    });
    const stored: (RunResult & TaskSubject)[] = [];
    const [declared] = await Promise.all([
      Promise.all(runs),
      this.scheduler.handlers.runDue(({ subject }, result) =>
        stored.push({ ...subject, ...result }),
      ),
    ]);
    return [...declared.flat(), ...stored];
  }

  /**
   * Has each occurrence of a past range run once, oldest first, by whichever replicas have the task.
   * It resolves once the request is stored. The task's row shows the progress.
   */
  async backfill(name: string, range: BackfillRange): Promise<BackfillRow> {
    const failures = await this.scheduler.refresh();
    return requestBackfill(this.scheduler.find(name, failures), range);
  }

  /** Starts no more of the task's backfills, and resolves to whether any had more to run. */
  async cancelBackfill(name: string): Promise<boolean> {
    const { record } = await this.scheduler.lookUpToChange(name);
    const outcome = await record.apply({ type: 'cancel-backfills' }, { readsFirst: true });
    return eventOf(outcome, 'cancelled') !== undefined;
  }

  /** Skips the task's occurrences until `resume`. A run under way goes on. */
  pause(name: string): Promise<void> {
    return this.setMode(name, 'paused');
  }

  /** Undoes `pause`. Nothing that fell due meanwhile runs or counts as missed. */
  resume(name: string): Promise<void> {
    return this.setMode(name, 'active');
  }

  /** Skips every task but those marked `evenWhenPaused()`. */
  pauseAll(): Promise<void> {
    return this.setSwitch('paused', true);
  }

  /** Undoes `pauseAll`. A task that was paused by name stays paused. */
  resumeAll(): Promise<void> {
    return this.setSwitch('paused', false);
  }

  /** Skips every task but those marked `evenInMaintenanceMode()`. */
  enterMaintenance(): Promise<void> {
    return this.setSwitch('maintenance', true);
  }

  /** Undoes `enterMaintenance`. */
  leaveMaintenance(): Promise<void> {
    return this.setSwitch('maintenance', false);
  }

  /**
   * Takes the lock from the run with that `runId`, or from every run of the task, and aborts its
   * signal. Resolves to whether any held it.
   */
  async releaseLock(name: string, options: { readonly runId?: string } = {}): Promise<boolean> {
    checkOptions('releaseLock()', options, ['runId']);
    // An id that turns out to be undefined must not come to mean every run.
    const runId = 'runId' in options ? readText('"runId"', options.runId) : undefined;
    return releaseLock(await this.scheduler.lookUpToChange(name), runId);
  }

  /** The task's occurrences strictly after `from`. */
  nextRuns(name: string, options: NextRunsOptions = {}): Date[] {
    const { calendar, cluster } = this.scheduler.find(name);
    checkOptions('nextRuns()', options, ['from', 'count']);
    const { from, count = 5 } = options;
    const isCount = Number.isInteger(count) && count >= 0 && count <= MOST_NEXT_RUNS;
    checkValue(isCount, 'count', `a whole number up to ${MOST_NEXT_RUNS}`, count);

    const runs: Date[] = [];
    let at = from === undefined ? cluster.session.now() : readInstant('from', from);
    while (runs.length < count && (at = calendar.nextAfter(at)) !== Infinity) {
      runs.push(new Date(at));
    }
    return runs;
  }

  /**
   * The names of this process's tasks, in its environment, whose calendar includes the minute of `at`, or its
   * second for a schedule that counts in seconds. Filters and pauses are not asked.
   */
  due(at?: Date): string[] {
    const { runtime, local } = this.scheduler;
    const instant = at === undefined ? runtime.backend().session.now() : readInstant('at', at);
    return [...local.values()]
      .filter((task) => task.declaration.status === 'active' && includes(task.calendar, instant))
      .map((task) => task.name);
  }

  /**
   * Defines tasks on this process only, until it ends, and returns their names. Replicas that add
   * a task under one name share its occurrences and its lock.
   */
  add(define: (schedule: Schedule) => unknown): string[] {
    const scope = this.scheduler.scope('ScheduleRegistry.add()');
    defineAtOnce(readFunction('The argument of add()', define), scope);
    return this.scheduler.add(scope.drafts).map((task) => task.name);
  }

  /** Stops scheduling a task on this process only. A run under way goes on. */
  remove(name: string): void {
    const task = this.scheduler.find(name);
    if (task instanceof LocalTask) return this.scheduler.remove(task);
    throw new SchedulingError(
      'UNKNOWN_TASK',
      `Only other replicas declare "${task.name}", and remove() acts on this process alone. ` +
        `Call it on each of them, or use pause() to stop the task everywhere.`,
    );
  }

  private async setMode(name: string, mode: TaskState['mode']): Promise<void> {
    const task = await this.scheduler.lookUpToChange(name);
    await task.record.apply({ type: 'set-mode', mode }, { readsFirst: true });
    // Replicas must know of a pause to put it back if the store loses it.
    await task.announceChange();
  }

  private setSwitch(name: SwitchName, isOn: boolean): Promise<void> {
    return this.scheduler.changeSwitches((switches) => switches.set(name, isOn));
  }
}

/** `ScheduleRegistry.releaseLock`, for a task or a stored schedule. */
export async function releaseLock(task: Task, runId: string | undefined): Promise<boolean> {
  const isMeant = (run: OpenRun): boolean =>
    holdsLock(run) && (runId === undefined || runIdOf(run) === runId);
  const own = task.cluster.leases.of(task).filter(({ holder }) => isMeant(holder));
  // A run in this process may heed its signal, and free the lock itself, before the store is asked.
  const wasHeldHere = own.some((lease) => !lease.wasLost);
  for (const lease of own) lease.revoke('it was released by hand');
  const evictions = (await readTask(task)).flatMap(({ record, state }) =>
    state.open.filter(isMeant).map((run) => record.apply({ type: 'release', runId: runIdOf(run) })),
  );
  const outcomes = await Promise.all(evictions);
  return wasHeldHere || outcomes.some((outcome) => eventOf(outcome, 'evicted'));
}

function includes(calendar: Calendar, instant: number): boolean {
  const unit = calendar.expression.split(' ').length === 5 ? MINUTE : SECOND;
  const start = Math.floor(instant / unit) * unit;
  return calendar.nextAfter(start - 1) < start + unit;
}
