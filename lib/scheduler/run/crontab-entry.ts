import { lastOccurrences } from '../../locks/tasks/backlog.js';
import { hasCode } from '../../support/errors.js';
import type { Task } from '../task.js';
import { catchUp } from '../timing/catch-up.js';
import { attempt } from './attempt.js';
import type { CrontabMinute } from './crontab-minute.js';
import type { RunResult } from './task-context.js';

/** What one task has left to do in a crontab command's minute. */
export class CrontabEntry {
  /** When it next wants a turn, on its store's clock. */
  nextAt: number;
  /** Whether it is waiting for, or taking, its turn in the foreground. */
  isInLine = false;
  private turns = 0;
  private hasStoodDown = false;

  constructor(
    readonly task: Task,
    readonly minute: CrontabMinute,
  ) {
    const { calendar, catchUpMs } = task.definition;
    // Only its record can tell whether a task that catches up is behind.
    this.nextAt = catchUpMs > 0 ? minute.start : calendar.nextAfter(minute.start - 1);
  }

  get isFinished(): boolean {
    const isCutShort = this.hasStoodDown || (this.turns > 0 && this.minute.isInterrupted);
    return (
      isCutShort || this.task.isStopped || this.task.isRemoved || this.nextAt > this.minute.end
    );
  }

  /** Runs the latest occurrence so far, or the backlog of a task that catches up. Never rejects. */
  async takeTurn(): Promise<RunResult[]> {
    const { minute, task } = this;
    const { calendar } = task.definition;
    const through = Math.min(Math.max(Math.floor(minute.now()), this.nextAt), minute.end);
    const [scheduledAt] = lastOccurrences(calendar, this.nextAt - 1, through, 1);
    const isRepeat = this.turns++ > 0;
    this.nextAt = calendar.nextAfter(through);
    if (!isRepeat) task.ledger.startAfter((scheduledAt ?? through) - 1);
    try {
      const results = await this.run(scheduledAt, isRepeat);
      // After maintenance this process is likely to be running the code from before a deployment.
      this.hasStoodDown ||= results.some(
        ({ reason }) => reason === 'maintenance' || reason === 'environment',
      );
      return results;
    } catch (error) {
      const isDown = hasCode(error, 'STORE_UNAVAILABLE');
      return [
        isDown
          ? { status: 'skipped', reason: 'store-unavailable', error }
          : { status: 'failed', error },
      ];
    }
  }

  private async run(scheduledAt: number | undefined, isRepeat: boolean): Promise<RunResult[]> {
    const { minute, task } = this;
    if (task.runtime.workload.isStopping) {
      return isRepeat || scheduledAt === undefined
        ? []
        : [{ status: 'skipped', reason: 'shutting-down' }];
    }
    const { switches } = await minute.read();
    if (isRepeat && minute.isInterrupted) return [];
    if (task.definition.catchUpMs > 0) {
      return (await catchUp(task, minute.switches, scheduledAt)).results;
    }
    const result = scheduledAt && (await attempt(task, task.occurrence(scheduledAt, switches)));
    return result ? [result] : [];
  }
}
