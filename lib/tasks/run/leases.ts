import type { OpenRun } from '../state/task-state.js';
import type { Task } from '../task.js';
import type { RunLease } from './run-lease.js';

const NONE: readonly RunLease[] = [];

/** The runs that execute in this process. They go by the task's key, since a task can be removed and added again meanwhile. */
export class Leases {
  private readonly byKey = new Map<string, RunLease[]>();

  add({ key }: Task, lease: RunLease): void {
    const leases = this.byKey.get(key);
    if (leases) leases.push(lease);
    else this.byKey.set(key, [lease]);
  }

  delete({ key }: Task, lease: RunLease): void {
    const leases = this.byKey.get(key) ?? [];
    const index = leases.indexOf(lease);
    if (index !== -1) leases.splice(index, 1);
    if (leases.length === 0) this.byKey.delete(key);
  }

  of({ key }: Task): readonly RunLease[] {
    return this.byKey.get(key) ?? NONE;
  }

  ownedBy(task: Task, owner: string): RunLease | undefined {
    return this.of(task).find(({ holder }) => holder.owner === owner);
  }

  /** A run that keeps this process from starting another of the task, whatever the store says. */
  runInForce(task: Task): OpenRun | undefined {
    return this.of(task).find((lease) => lease.isInForce)?.holder;
  }

  all(): RunLease[] {
    return [...this.byKey.values()].flat();
  }
}
