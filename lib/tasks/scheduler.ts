import { CalendarPool } from '../calendar/calendar-pool.js';
import type { Runtime } from '../coordination/runtime.js';
import { naming, SchedulingError, UnknownTaskError } from '../support/errors.js';
import { didYouMean, show } from '../support/text.js';
import type { Cluster } from './cluster.js';
import { declarationOf, type Profile, runsIn } from './declaration.js';
import type { ScheduleScope } from './definition/schedule.js';
import type { TaskDefinition } from './definition/task-definition.js';
import type { TaskDraft } from './definition/task-draft.js';
import { FormerNamespaces } from './disagreements/former-namespaces.js';
import { refuseIfProductions } from './disagreements/production.js';
import type { Host } from './host.js';
import { isProcess } from './kinds/actions.js';
import { runByHand } from './run/attempt.js';
import { chainFor } from './run/interceptors.js';
import type { Chain, Interceptor } from './run/run.js';
import { Slots } from './run/slots.js';
import type { RunResult, WrapRun } from './run/task-context.js';
import { StoreScheduler } from './store-scheduler.js';
import type { Handlers } from './stored/handlers.js';
import type { Switches } from './switches.js';
import { LocalTask, type Task } from './task.js';

export interface SchedulerSettings {
  readonly timezone: string;
  /** The step around all others, if the app reports to OpenTelemetry. */
  readonly tracing?: Interceptor | undefined;
  /** Outermost first. */
  readonly wrappers: readonly WrapRun[];
  /** The most runs at once in this process. */
  readonly concurrency: number;
  readonly profile: Omit<Profile, 'role'>;
}

/** The error of each store that could not say who is alive. */
export type Failures = ReadonlyMap<Cluster, unknown>;

/** The tasks of this process and of its fellow replicas, over all stores. */
export class Scheduler {
  /** The tasks that this process declares, in order of definition. */
  readonly local = new Map<string, LocalTask>();
  /** One of each for each store, the default store's first. */
  readonly stores: readonly StoreScheduler[];
  readonly clusters: readonly Cluster[];

  private readonly formerNamespaces: FormerNamespaces;
  private readonly calendars = new CalendarPool();
  /** The cap on this process's runs, which all its stores share. */
  private readonly slots: Slots;

  constructor(
    readonly runtime: Runtime,
    readonly settings: SchedulerSettings,
    private readonly host: Host,
  ) {
    this.slots = new Slots(settings.concurrency, runtime.workload);
    const profile = { ...settings.profile, role: 'observer' } as const;
    this.stores = runtime
      .allBackends()
      .map((backend) => new StoreScheduler(runtime, backend, this.calendars, this.slots, profile));
    this.clusters = this.stores.map(({ cluster }) => cluster);
    this.formerNamespaces = new FormerNamespaces(this.clusters[0]!);
  }

  /** Stored schedules are in the default store. */
  get handlers(): Handlers {
    return this.stores[0]!.handlers;
  }

  /** Signs that this replica shares its namespace by accident. */
  get conflicts(): string[] {
    return [
      ...this.stores.flatMap(({ conflicts }) => conflicts.messages),
      ...this.formerNamespaces.conflicts,
    ];
  }

  /** Becomes a replica. Resolves after the first heartbeat in each store, even if that failed. */
  async join(role: 'scheduler' | 'observer'): Promise<void> {
    if (this.runtime.workload.isStopping) return;
    await Promise.all(this.stores.map((store) => store.join(role)));
    if (role === 'scheduler') this.formerNamespaces.watch();
  }

  /** An empty scope for `origin` to define tasks in. Pass its drafts to `add` afterwards. */
  scope(origin: string): ScheduleScope {
    return { drafts: [], origin, groups: [], host: this.host };
  }

  /** Adds every draft, or none of them if one has a mistake. */
  add(drafts: readonly TaskDraft[]): LocalTask[] {
    const added = new Map<string, LocalTask>();
    const { timezone } = this.settings;
    const definitions = drafts.map((draft) => draft.complete(timezone, this.calendars));
    const isHandler = ({ action }: TaskDefinition): boolean => action.kind === 'stored';
    for (const definition of definitions.filter((one) => !isHandler(one))) {
      const namesake = added.get(definition.name) ?? this.local.get(definition.name);
      if (namesake) throw nameClash(namesake.definition, definition);
      added.set(definition.name, this.bind(definition));
    }
    for (const definition of definitions.filter(isHandler)) {
      const chain = naming(`Handler "${definition.name}"`, () => this.chainOf(definition));
      this.handlers.add(definition, chain);
    }
    for (const [name, task] of added) {
      this.local.set(name, task);
      this.storeOf(task).add(task);
    }
    return [...added.values()];
  }

  remove(task: LocalTask): void {
    this.local.delete(task.name);
    this.storeOf(task).remove(task);
  }

  setStopped(task: LocalTask, isStopped: boolean): void {
    this.storeOf(task).setStopped(task, isStopped);
  }

  /** This process's tasks, and then those that only other replicas declare, as last seen. */
  tasks(): Task[] {
    const remote = this.stores.flatMap((store) => [...store.remoteTasks().values()]);
    return [...this.local.values(), ...remote.filter(({ name }) => !this.local.has(name))];
  }

  /** The task of that name, as the replicas were last seen. */
  get(name: string): Task | undefined {
    const typed = String(name).trim();
    const remote = (): Task | undefined =>
      this.stores.map((store) => store.remoteTasks().get(typed)).find(Boolean);
    return this.local.get(typed) ?? remote();
  }

  /** With `failures` of a refresh, a task that is not found may be in a store that did not answer. */
  find(name: string, failures?: Failures): Task {
    const task = this.get(name);
    if (task) return task;
    for (const failure of failures?.values() ?? []) throw failure;
    const suggestion = didYouMean(
      String(name).trim(),
      this.tasks().map((known) => known.name),
    );
    throw new UnknownTaskError(`There is no task named ${show(name)}.${suggestion}`);
  }

  /** `find`, but it asks the stores about a task that this process does not declare. */
  async lookUp(name: string): Promise<Task> {
    return this.local.get(String(name).trim()) ?? this.find(name, await this.refresh());
  }

  /** `lookUp`, for a caller that is about to pause the task or the like. */
  async lookUpToChange(name: string): Promise<Task> {
    const task = await this.lookUp(name);
    await refuseIfProductions(task.cluster, { task: task.name });
    return task;
  }

  /** Changes the switches of every store in use, or of none if one of them is production's. */
  async changeSwitches(change: (switches: Switches) => Promise<void>): Promise<void> {
    // A process with no tasks of its own has yet to learn which stores the others use.
    if (this.clusters.length > 1) await this.refresh();
    const clusters = this.clustersInUse();
    for (const cluster of clusters) await refuseIfProductions(cluster);
    await Promise.all(clusters.map(({ switches }) => change(switches)));
  }

  /** Reads the switches of each store, and who is alive in it. */
  async refresh(): Promise<Failures> {
    const failures = new Map<Cluster, unknown>();
    await Promise.all(
      this.clusters.map((cluster) =>
        cluster.replica.refresh().catch((error: unknown) => failures.set(cluster, error)),
      ),
    );
    return failures;
  }

  /** Runs a task now, here or on a replica that has it. */
  run(task: Task, onStart?: () => void): Promise<RunResult> {
    if (task instanceof LocalTask && task.hasCode) return runByHand(task, onStart);
    return this.storeOf(task).requests.ask(task, onStart);
  }

  /** The default store, and every other that has a task. */
  storesInUse(): StoreScheduler[] {
    return this.stores.filter(
      (store, index) => index === 0 || store.local.size + store.remoteTasks().size > 0,
    );
  }

  clustersInUse(): Cluster[] {
    return this.storesInUse().map(({ cluster }) => cluster);
  }

  private storeOf({ cluster }: Task): StoreScheduler {
    return this.stores[this.clusters.indexOf(cluster)]!;
  }

  private bind(definition: TaskDefinition): LocalTask {
    return naming(`Task "${definition.name}"`, () => {
      const { session } = this.runtime.backend(definition.storeName);
      const cluster = this.clusters.find((one) => one.session === session)!;
      const declaration = declarationOf(definition, this.settings.profile.environment);
      return new LocalTask(cluster, declaration, definition, this.chainOf(definition), this.slots);
    });
  }

  /** It first gives the task's hooks what they need of the app. */
  private chainOf(definition: TaskDefinition): Chain {
    const { profile, tracing, wrappers } = this.settings;
    const isActive = runsIn(profile.environment, definition);
    definition.extras?.connect(this.host, isProcess(definition.action.kind), isActive);
    return chainFor(definition, wrappers, tracing);
  }
}

function nameClash(first: TaskDefinition, second: TaskDefinition): SchedulingError {
  const [one, other] = [first.action.origin, second.action.origin];
  const culprits = one === other ? `Two tasks from ${one}` : `Tasks from ${one} and ${other}`;
  return new SchedulingError(
    'DUPLICATE_TASK_NAME',
    `${culprits} are both named "${first.name}", so they would share one lock. ` +
      `Give one of them its own name, or provide its class in one module only.`,
  );
}
