import type { Runtime } from '../../locks/runtime.js';
import type { StoreSession } from '../../locks/store-session.js';
import type { SwitchReading } from '../../locks/tasks/switches.js';
import { ignore } from '../../support/contain.js';
import { TaskWork } from '../task-work.js';
import type { Task } from '../task.js';
import { type Due, latestStartable } from './agenda.js';
import { inSlices, refreshRecords } from './bulk.js';

/** What to do with a task once its record has been read, or could not be. */
export interface FollowUp {
  onBehind(task: Task, due: Due, reading: SwitchReading): void;
  onUpToDate(task: Task): void;
  onFailure(task: Task, error: unknown): void;
}

/** Tasks whose record must be read to learn whether they are behind: at boot, or after an outage. */
export class UnsureTasks {
  private tasks = new Set<Task>();

  constructor(
    private readonly runtime: Runtime,
    private readonly session: StoreSession,
    private readonly followUp: FollowUp,
  ) {}

  get size(): number {
    return this.tasks.size;
  }

  add(task: Task): void {
    this.tasks.add(task);
  }

  delete(task: Task): void {
    this.tasks.delete(task);
  }

  /** In the background, reads their records and creates those that are absent. */
  makeSure(reading: SwitchReading): void {
    const { tasks } = this;
    if (tasks.size === 0) return;
    this.tasks = new Set();
    const checking = inSlices(tasks, (slice) => this.checkSlice(slice, reading));
    void this.runtime.workload.track(checking, new TaskWork());
  }

  private async checkSlice(tasks: Task[], { switches }: SwitchReading): Promise<void> {
    if (this.runtime.workload.isStopping) return;
    try {
      const now = await refreshRecords(this.session, tasks);
      await Promise.all(tasks.map((task) => this.check(task, { switches, now })));
    } catch (error) {
      for (const task of tasks) this.followUp.onFailure(task, error);
    }
  }

  private async check(task: Task, reading: SwitchReading): Promise<void> {
    const { ledger, lock, definition } = task;
    const { calendar } = definition;
    try {
      await ledger.changeIfNeeded(ignore, reading.now);
    } catch (error) {
      return this.followUp.onFailure(task, error);
    }
    const record = ledger.view(reading.now);
    if (lock.doubtful || calendar.nextAfter(record.accounted) <= reading.now) {
      const scheduledAt = latestStartable(calendar, reading.now);
      this.followUp.onBehind(task, { scheduledAt, previous: undefined }, reading);
    } else {
      this.followUp.onUpToDate(task);
    }
  }
}
