import type { Runtime } from '../../locks/runtime.js';
import type { StoreSession } from '../../locks/store-session.js';
import type { RecordDraft } from '../../locks/tasks/record-draft.js';
import type { Timer } from '../../support/clock.js';
import { SECOND } from '../../support/duration.js';
import { TaskWork } from '../task-work.js';
import type { Task } from '../task.js';
import { inSlices, refreshRecords } from './bulk.js';

const LONGEST_PATROL_GAP_MS = 5 * SECOND;

/**
 * Follows up on tasks until their last occurrence is known to have ended well, to report runs
 * whose process died and tasks that are overdue. With nothing to follow it has no timer.
 */
export class Watchdog {
  private watched = new Set<Task>();
  private timer: Timer | undefined;

  constructor(
    private readonly runtime: Runtime,
    private readonly session: StoreSession,
  ) {}

  watch(task: Task): void {
    const { clock, workload, settings } = this.runtime;
    this.watched.add(task);
    if (this.timer || workload.isStopping) return;
    const gapMs = Math.min(settings.leaseMs / 2, LONGEST_PATROL_GAP_MS);
    this.timer = clock.setTimer(() => void workload.track(this.patrol(), new TaskWork()), gapMs);
  }

  /** For a task whose record has just been read. */
  watchIfUnsettled(task: Task): void {
    if (needsWatching(task)) this.watch(task);
  }

  stop(): void {
    this.timer?.cancel();
  }

  private async patrol(): Promise<void> {
    const tasks = [...this.watched].filter((task) => !hasEndedHere(task));
    this.watched = new Set();
    this.timer = undefined;
    await inSlices(tasks, (slice) => this.inspect(slice));
  }

  private async inspect(tasks: Task[]): Promise<void> {
    try {
      const now = await refreshRecords(this.session, tasks);
      await Promise.all(
        tasks.map((task) => task.ledger.changeIfNeeded((draft) => audit(task, draft), now)),
      );
      for (const task of tasks) this.watchIfUnsettled(task);
    } catch {
      for (const task of tasks) this.watch(task);
    }
  }
}

function audit(task: Task, draft: RecordDraft): void {
  draft.clearDeadHolders();
  if (draft.record.owedSince !== undefined && !task.isStopped) draft.flagOverdue();
}

function needsWatching({ ledger, isRemoved, isStopped }: Task): boolean {
  const record = ledger.record.value;
  if (!record) return false;
  if (record.evicted) return true;
  const mayFallOverdue = record.owedSince !== undefined && !record.overdue && !record.paused;
  return record.holders.length > 0 || (mayFallOverdue && !isRemoved && !isStopped);
}

/** Whether this process ran the latest occurrence, and so knows without asking that all is well. */
function hasEndedHere(task: Task): boolean {
  return task.ledger.record.value?.accounted === task.lock.lastStarted && !needsWatching(task);
}
