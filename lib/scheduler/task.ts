import type { Runtime } from '../locks/runtime.js';
import type { Occurrence } from '../locks/tasks/record-draft.js';
import type { SwitchRecord } from '../locks/tasks/switches.js';
import { TaskLedger } from '../locks/tasks/task-ledger.js';
import { TaskLock } from '../locks/tasks/task-lock.js';
import { hasCode } from '../support/errors.js';
import type { TaskDefinition } from './definition/task-definition.js';
import { type Chain, chainFor } from './run/interceptors.js';
import type { WrapRun } from './run/task-context.js';

/** A definition, bound to its store and to this process. */
export class Task {
  readonly ledger: TaskLedger;
  readonly lock: TaskLock;
  readonly chain: Chain;
  readonly isInEnvironment: boolean;
  readonly isConstrained: boolean;
  isRemoved = false;
  /** This process leaves occurrences up to here to others. `Infinity` while its `@Cron` is stopped. */
  stoppedUntil = 0;
  /** The last run that was logged as being in the way, so that it is logged once. */
  blockedBy: string | undefined;
  private hasReportedRecord = false;

  constructor(
    readonly runtime: Runtime,
    readonly definition: TaskDefinition,
    environment: string,
    wrappers: readonly WrapRun[],
  ) {
    const { session } = runtime.backend(definition.storeName);
    this.ledger = new TaskLedger(runtime, session, definition);
    this.lock = new TaskLock(this.ledger);
    this.chain = chainFor(definition, wrappers);
    this.isInEnvironment = definition.environments?.includes(environment) ?? true;
    this.isConstrained = !this.isInEnvironment || definition.filters !== undefined;
  }

  get isStopped(): boolean {
    return this.stoppedUntil === Infinity;
  }

  /** The cluster-wide switch that stops this task, if any. */
  heldBy(switches: SwitchRecord | undefined): Occurrence['heldBy'] {
    if (switches?.maintenance && !this.definition.evenInMaintenanceMode) return 'maintenance';
    return switches?.paused && !this.definition.evenWhenPaused ? 'paused' : undefined;
  }

  /** When a switch last let this task go again. */
  resumedAt(switches: SwitchRecord | undefined): number {
    const { evenWhenPaused, evenInMaintenanceMode } = this.definition;
    const lifted = switches?.liftedAt;
    if (!lifted) return this.stoppedUntil;
    return Math.max(
      this.stoppedUntil,
      evenWhenPaused ? 0 : (lifted.paused ?? 0),
      evenInMaintenanceMode ? 0 : (lifted.maintenance ?? 0),
    );
  }

  occurrence(scheduledAt: number, switches: SwitchRecord, previous?: number): Occurrence {
    const heldBy = this.heldBy(switches);
    const resumedAt = this.resumedAt(switches);
    return { scheduledAt, trigger: 'schedule', previous, heldBy, resumedAt };
  }

  /** Reports a record that cannot be used, once. An outage has been logged already. */
  reportStoreError(error: unknown): void {
    if (isOutage(error) || this.hasReportedRecord) return;
    this.hasReportedRecord = true;
    this.runtime.report(error, { name: this.definition.name, source: 'store' });
  }
}

export function isOutage(error: unknown): boolean {
  return hasCode(error, 'STORE_UNAVAILABLE') || hasCode(error, 'SHUTTING_DOWN');
}
