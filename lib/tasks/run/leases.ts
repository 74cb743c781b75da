import type { Lease } from '../../coordination/lease.js';
import type { TaskSubject } from '../../support/event-types.js';
import type { OpenRun } from '../state/task-state.js';

/** A run that executes in this process, as others than its own code see it. */
export interface LocalRun extends Lease {
  readonly task: { readonly key: string; readonly subject: TaskSubject };
  readonly holder: OpenRun;
  /** Asks it to stop, because a newer occurrence is to take its place. */
  giveWayTo(scheduledAt: number): void;
}

type Keyed = Pick<LocalRun['task'], 'key'>;

const NONE: readonly LocalRun[] = [];

/** The runs that execute in this process. They go by the task's key, since a task can be removed and added again meanwhile. */
export class Leases {
  /** The owners of this process's runs, from their claim until the store has their end. */
  readonly owners = new Set<string>();
  private readonly byKey = new Map<string, LocalRun[]>();

  add(lease: LocalRun): void {
    const leases = this.byKey.get(lease.task.key);
    if (leases) leases.push(lease);
    else this.byKey.set(lease.task.key, [lease]);
  }

  delete(lease: LocalRun): void {
    const leases = this.byKey.get(lease.task.key) ?? [];
    const index = leases.indexOf(lease);
    if (index !== -1) leases.splice(index, 1);
    if (leases.length === 0) this.byKey.delete(lease.task.key);
  }

  of({ key }: Keyed): readonly LocalRun[] {
    return this.byKey.get(key) ?? NONE;
  }

  ownedBy(task: Keyed, owner: string): LocalRun | undefined {
    return this.of(task).find(({ holder }) => holder.owner === owner);
  }

  /** A run that keeps this process from starting another of the task, whatever the store says. */
  runInForce(task: Keyed): OpenRun | undefined {
    return this.of(task).find((lease) => lease.isInForce)?.holder;
  }

  all(): LocalRun[] {
    return [...this.byKey.values()].flat();
  }
}
