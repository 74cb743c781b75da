import type { Runtime } from '../../locks/runtime.js';
import type { StoreSession } from '../../locks/store-session.js';
import { sleep } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import { skip } from '../run/attempt.js';
import { TaskWork } from '../task-work.js';
import type { Task } from '../task.js';
import type { Due } from './agenda.js';
import { inSlices, refreshRecords, SLICE_SIZE } from './bulk.js';
import type { Watchdog } from './watchdog.js';

type Dispatch = (task: Task, due: Due) => void;

/** About twice what a replica needs to claim a task. */
const HEAD_START_MS_PER_TASK = 0.025;
const LONGEST_HEAD_START_MS = 250;

/**
 * The tasks of one tick that another replica won last time. Racing it for a whole crowd of them
 * would slow both down, so it gets a head start, and only what it has left is claimed here.
 */
export class Standby {
  private readonly tasks: Task[] = [];
  private readonly dues: Due[] = [];

  constructor(
    private readonly runtime: Runtime,
    private readonly session: StoreSession,
    private readonly watchdog: Watchdog,
    private readonly dispatch: Dispatch,
  ) {}

  /** Whether the task is one to stand by for. A task with filters must ask them either way. */
  takes(task: Task, due: Due): boolean {
    const { lock, definition } = task;
    const isPlain = !task.isConstrained && definition.catchUpMs === 0 && !lock.doubtful;
    if (!isPlain || !lock.lostLastClaim || due.scheduledAt === undefined) return false;
    this.tasks.push(task);
    this.dues.push(due);
    return true;
  }

  begin(): void {
    const { tasks, dues } = this;
    if (tasks.length > SLICE_SIZE) void this.runtime.workload.track(this.wait(), new TaskWork());
    else tasks.forEach((task, index) => this.dispatch(task, dues[index]!));
  }

  private async wait(): Promise<void> {
    const { clock, workload } = this.runtime;
    const headStartMs = Math.min(this.tasks.length * HEAD_START_MS_PER_TASK, LONGEST_HEAD_START_MS);
    await sleep(clock, headStartMs, workload.stopping);
    let index = 0;
    await inSlices(this.tasks, async (slice) => {
      if (workload.isStopping) return;
      // If this fails they all look unclaimed, and their claims deal with the outage.
      await refreshRecords(this.session, slice).catch(ignore);
      for (const task of slice) this.settle(task, this.dues[index++]!);
    });
  }

  private settle(task: Task, due: Due): void {
    const record = task.ledger.record.value;
    const scheduledAt = due.scheduledAt!;
    const isTaken = record && record.claimed >= scheduledAt && record.accounted >= record.claimed;
    if (!isTaken || task.isStopped) return this.dispatch(task, due);
    skip(task, { scheduledAt, trigger: 'schedule' }, 'already-claimed');
    this.watchdog.watchIfUnsettled(task);
  }
}
