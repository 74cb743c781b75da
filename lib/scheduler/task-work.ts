import type { RunLease } from '../locks/tasks/task-lock.js';

/** The scheduler's entry in the workload: one attempt at a task, or one chore. */
export class TaskWork {
  slot = -1;
  lease: RunLease | undefined = undefined;

  abort(reason: Error): void {
    this.lease?.abort(reason);
  }
}
