import { ignore } from '../../support/contain.js';
import { isOutage, naming, SchedulingError } from '../../support/errors.js';
import type { Cluster } from '../cluster.js';
import type { TaskDefinition } from '../definition/task-definition.js';
import { isProductions } from '../disagreements/production.js';
import type { Chain } from '../run/run.js';
import { Slots } from '../run/slots.js';
import type { RunResult } from '../run/task-context.js';
import { Catalog } from './catalog.js';
import { Handler, handlerDraft } from './handler.js';
import { Scanner } from './scanner.js';
import { isScheduled } from './shares.js';
import { StoredTask } from './stored-task.js';

/** Small enough for the usual pool of database connections. */
const DEFAULT_CONCURRENCY = 20;
/** Under a cap on a process's runs, stored schedules leave the rest to declared tasks. */
const SHARE_OF_CAP = 0.75;

/** The handlers of stored schedules: those whose code this process has, and those it only names. */
export class Handlers {
  readonly catalog: Catalog;
  private readonly byName = new Map<string, Handler>();
  private readonly scanners = new Map<Handler, Scanner>();
  private readonly slots: Slots;
  private hasStarted = false;

  /** `slots` is the cap on all runs of this process. */
  constructor(
    private readonly cluster: Cluster,
    slots: Slots,
  ) {
    const { runtime } = cluster;
    const limit = Math.max(Math.floor(slots.limit * SHARE_OF_CAP), 1);
    this.slots = new Slots(limit, runtime.workload, slots);
    this.catalog = new Catalog(cluster, (name) => this.get(name));
  }

  add(definition: TaskDefinition, chain: Chain): void {
    const { cluster } = this;
    const { name, concurrency = DEFAULT_CONCURRENCY } = definition;
    const namesake = this.byName.get(name);
    if (namesake?.chain) throw nameClash(namesake.definition, definition);
    const slots = new Slots(concurrency, cluster.runtime.workload, this.slots);
    const handler = new Handler(cluster, definition, slots, chain);
    this.byName.set(name, handler);
    if (!handler.isRunHere) return;
    naming(`Handler "${name}"`, () => cluster.session.requireIndex());
    this.scanners.set(handler, new Scanner(handler));
    cluster.profile = { ...cluster.profile, handlers: this.runHere().map((one) => one.name) };
    cluster.replica.redeclare();
  }

  /** Any name has a handler, since a schedule may be stored before its code is deployed. */
  get(name: string): Handler {
    if (!this.byName.has(name)) {
      const draft = handlerDraft(name, { origin: name, perform: ignore });
      const definition = draft.complete('UTC', this.cluster.calendars);
      this.byName.set(name, new Handler(this.cluster, definition, this.slots));
    }
    return this.byName.get(name)!;
  }

  runHere(): Handler[] {
    return [...this.scanners.keys()];
  }

  /** For a request to run a schedule by hand. A process with its timers off leaves that to a scheduler. */
  taskToRun(name: string, id: string): StoredTask | undefined {
    const handler = this.byName.get(name);
    const isLeftToOthers =
      this.cluster.profile.role === 'observer' && isScheduled(name, this.cluster);
    const mayRun =
      handler?.isRunHere && !isLeftToOthers && !isProductions(this.cluster, { handler: name });
    return mayRun ? new StoredTask(handler, id) : undefined;
  }

  /** For after each heartbeat. `hasChanged` says that the replicas or the switches have. */
  review(hasChanged: boolean): void {
    const { profile, switches } = this.cluster;
    if (profile.role === 'crontab') return;
    if (hasChanged) this.catalog.noteReplicas();
    if (switches.record.value?.hasStoredSchedules) this.catalog.watch();
    if (profile.role !== 'scheduler' || this.scanners.size === 0) return;
    if (!this.hasStarted) void this.reportIfUnfit();
    if (hasChanged || !this.hasStarted) for (const one of this.scanners.values()) one.start();
    this.hasStarted = true;
  }

  /** For a caller that stands in for the timer: runs what is due by now, and waits for it. */
  async runDue(onResult: (task: StoredTask, result: RunResult) => void): Promise<void> {
    const all = [...this.scanners]
      .filter(([{ name }]) => !isProductions(this.cluster, { handler: name }))
      .map(async ([handler, scanner]) => {
        await scanner.runDue(onResult);
        await StoredTask.sweep(handler);
      });
    await Promise.allSettled(all);
    await Promise.all(all);
  }

  /** The boot does not wait for the store, so it cannot fail over this. Every `set` does. */
  private async reportIfUnfit(): Promise<void> {
    const { runtime, session } = this.cluster;
    try {
      await runtime.workload.chore(this.catalog.checkDurable());
    } catch (error) {
      if (!isOutage(error)) runtime.report(error, { name: session.store.name, source: 'cluster' });
    }
  }
}

function nameClash(first: TaskDefinition, second: TaskDefinition): SchedulingError {
  return new SchedulingError(
    'DUPLICATE_TASK_NAME',
    `${first.action.origin} and ${second.action.origin} both handle "${first.name}", and only one ` +
      `could be called. Rename one of them, or provide its class in one module only.`,
  );
}
