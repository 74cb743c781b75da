import type { Calendar } from '../../calendar/calendar.js';
import type { SwitchName } from '../../locks/tasks/switches.js';
import { MINUTE, SECOND } from '../../support/duration.js';
import { checkOptions, checkValue, readFunction } from '../../support/options.js';
import { defineAtOnce, type Schedule } from '../definition/schedule.js';
import { dueThisMinute, runByHand } from '../run/on-demand.js';
import type { RunResult } from '../run/task-context.js';
import type { Scheduler } from '../scheduler.js';
import type { HistoryRow, TaskRow } from './row-types.js';
import { historyRows, taskRows } from './task-state.js';

/** Which occurrences `nextRuns` lists. */
export interface NextRunsOptions {
  /** The default is now. */
  readonly from?: Date;
  /** The default is 5, and the most is 100,000. */
  readonly count?: number;
}

const MOST_NEXT_RUNS = 100_000;

/**
 * Lists, runs and pauses tasks. Inject it. What it reads and changes holds for the whole cluster,
 * apart from `add` and `remove`. A name that no task has throws `UnknownTaskError`.
 */
export class ScheduleRegistry {
  private readonly scheduler: Scheduler;

  /** @internal */
  constructor(scheduler: Scheduler) {
    this.scheduler = scheduler;
  }

  /** Every task, in order of definition. With the store down, each row has a `storeError`. */
  list(): Promise<TaskRow[]> {
    return taskRows(this.scheduler, [...this.scheduler.tasks.values()]);
  }

  /** One task's row. */
  async get(name: string): Promise<TaskRow> {
    const [row] = await taskRows(this.scheduler, [this.scheduler.find(name)]);
    return row!;
  }

  /** The task's last 50 runs and what did not run between them, newest first. */
  async history(name: string): Promise<HistoryRow[]> {
    return historyRows(this.scheduler.find(name));
  }

  /** Runs a task now. It ignores pause and filters, takes the lock, and claims no occurrence. */
  async run(name: string): Promise<RunResult> {
    return runByHand(this.scheduler.find(name));
  }

  /** Runs what has fallen due in the current minute and nobody has claimed, and waits for it. */
  async runDue(): Promise<(RunResult & { readonly name: string })[]> {
    const runs = (await dueThisMinute(this.scheduler)).map(async ({ task, start }) =>
      (await start()).map((result) => ({ name: task.definition.name, ...result })),
    );
    return (await Promise.all(runs)).flat();
  }

  /** Skips the task's occurrences until `resume`. A run under way goes on. */
  pause(name: string): Promise<void> {
    return this.setPaused(name, true);
  }

  /** Undoes `pause`. Nothing that fell due meanwhile runs or counts as missed. */
  resume(name: string): Promise<void> {
    return this.setPaused(name, false);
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

  /** Frees the task's lock and aborts its holder's signal. Resolves to whether it was held. */
  async releaseLock(name: string): Promise<boolean> {
    return this.scheduler.find(name).lock.forceRelease();
  }

  /** The task's occurrences strictly after `from`. */
  nextRuns(name: string, options: NextRunsOptions = {}): Date[] {
    const { definition, ledger } = this.scheduler.find(name);
    checkOptions('nextRuns()', options, ['from', 'count']);
    const { from, count = 5 } = options;
    const isCount = Number.isInteger(count) && count >= 0 && count <= MOST_NEXT_RUNS;
    checkValue(isCount, 'count', `a whole number up to ${MOST_NEXT_RUNS}`, count);

    const runs: Date[] = [];
    let at = from === undefined ? ledger.session.now() : readInstant('from', from);
    while (runs.length < count && (at = definition.calendar.nextAfter(at)) !== Infinity) {
      runs.push(new Date(at));
    }
    return runs;
  }

  /**
   * The names of this environment's tasks whose calendar includes the minute of `at`, or its
   * second for a schedule that counts in seconds. Filters and pauses are not asked.
   */
  due(at?: Date): string[] {
    const { runtime, tasks } = this.scheduler;
    const instant = at === undefined ? runtime.backend().session.now() : readInstant('at', at);
    return [...tasks.values()]
      .filter((task) => task.isInEnvironment && !task.isStopped)
      .filter((task) => includes(task.definition.calendar, instant))
      .map((task) => task.definition.name);
  }

  /**
   * Defines tasks on this process only, until it ends, and returns their names. Replicas that add
   * a task under one name share its occurrences and its lock.
   */
  add(define: (schedule: Schedule) => unknown): string[] {
    const scope = this.scheduler.scope('ScheduleRegistry.add()');
    defineAtOnce(readFunction('The argument of add()', define), scope);
    return this.scheduler.add(scope.drafts).map((task) => task.definition.name);
  }

  /** Stops scheduling a task on this process only. A run under way goes on. */
  remove(name: string): void {
    this.scheduler.remove(this.scheduler.find(name));
  }

  private async setPaused(name: string, isPaused: boolean): Promise<void> {
    await this.scheduler.find(name).ledger.change((draft) => draft.setPaused(isPaused), true);
  }

  private async setSwitch(name: SwitchName, isOn: boolean): Promise<void> {
    await Promise.all(this.scheduler.allSwitches().map((switches) => switches.set(name, isOn)));
  }
}

function readInstant(what: string, date: Date): number {
  const instant = new Date(date).getTime();
  checkValue(!Number.isNaN(instant), what, 'a valid Date', date);
  return instant;
}

function includes(calendar: Calendar, instant: number): boolean {
  const unit = calendar.expression.split(' ').length === 5 ? MINUTE : SECOND;
  const start = Math.floor(instant / unit) * unit;
  return calendar.nextAfter(start - 1) < start + unit;
}
