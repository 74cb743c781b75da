import { includes } from '../state/ranges.js';
import type { Occurrence } from '../state/task-state.js';
import type { TaskRecord } from '../task-record.js';
import type { LocalTask } from '../task.js';

/** One process's claim on one occurrence. It may or may not have been granted. */
export class Claim {
  constructor(
    readonly task: LocalTask,
    readonly occurrence: Occurrence,
    readonly owner: string,
    /** The record that it is made in. */
    readonly record: TaskRecord,
  ) {}

  /**
   * For a claim that may have landed although nothing will run under it. It outlasts an outage.
   * `movedTo` is the record that the run may have reached as well.
   */
  withdraw(movedTo = this.record): Promise<void> {
    const { task, occurrence, owner, record } = this;
    let isMovedBack = false;
    return task.cluster.pendingWrites.send(async () => {
      const run =
        movedTo === record ? undefined : movedTo.state.open.find((one) => one.owner === owner);
      // Another replica may be resuming it already, so a resumable run never goes back.
      const goesBack = run && run.maxResumes === undefined;
      // A retry must not move it back again: once it is withdrawn, its number goes to another run.
      if (goesBack && !isMovedBack) await record.apply({ type: 'move-back', run });
      isMovedBack = true;
      const { state } = await record.apply({ type: 'withdraw', owner, occurrence });
      const isListed = run && !goesBack && includes(state.parallel, run.number);
      if (isListed) await this.leaveForResumption(movedTo);
      else if (run) await movedTo.apply({ type: 'forget', owner });
      task.cluster.leases.owners.delete(owner);
    });
  }

  private async leaveForResumption(record: TaskRecord): Promise<void> {
    const occurrence = { ...this.occurrence, source: 'interruption' } as const;
    await record.apply({ type: 'withdraw', owner: this.owner, occurrence });
    void this.task.announceChange();
  }
}
