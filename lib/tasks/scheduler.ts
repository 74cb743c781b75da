import { CalendarPool } from '../calendar/calendar-pool.js';
import type { Backend, Runtime } from '../coordination/runtime.js';
import { naming, SchedulingError, UnknownTaskError } from '../support/errors.js';
import { didYouMean, show } from '../support/text.js';
import { Cluster } from './cluster.js';
import { declarationOf, type Profile, runsIn } from './declaration.js';
import type { ScheduleScope } from './definition/schedule.js';
import type { TaskDefinition } from './definition/task-definition.js';
import type { TaskDraft } from './definition/task-draft.js';
import type { Host } from './host.js';
import { runByHand } from './run/attempt.js';
import { type Chain, chainFor } from './run/interceptors.js';
import type { Interceptor } from './run/run.js';
import { Slots } from './run/slots.js';
import type { RunResult, WrapRun } from './run/task-context.js';
import type { Handlers } from './stored/handlers.js';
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
  /** One for each store, the default store's first. */
  readonly clusters: readonly Cluster[];

  private readonly calendars = new CalendarPool();
  private readonly clusterOf = new Map<Backend, Cluster>();

  constructor(
    readonly runtime: Runtime,
    readonly settings: SchedulerSettings,
    private readonly host: Host,
  ) {
    const slots = new Slots(settings.concurrency, runtime.workload);
    const profile = { ...settings.profile, role: 'observer' } as const;
    for (const backend of runtime.allBackends()) {
      this.clusterOf.set(backend, new Cluster(runtime, backend, this.calendars, slots, profile));
    }
    this.clusters = [...this.clusterOf.values()];
  }

  /** Stored schedules are in the default store. */
  get handlers(): Handlers {
    return this.clusters[0]!.handlers;
  }

  /** Becomes a replica. Resolves after the first heartbeat in each store, even if that failed. */
  async join(role: 'scheduler' | 'observer'): Promise<void> {
    if (this.runtime.workload.isStopping) return;
    await Promise.all(this.clusters.map((cluster) => cluster.join(role)));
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
      task.cluster.add(task);
    }
    return [...added.values()];
  }

  remove(task: LocalTask): void {
    this.local.delete(task.name);
    task.cluster.remove(task);
  }

  /** This process's tasks, and then those that only other replicas declare, as last seen. */
  tasks(): Task[] {
    const remote = this.clusters.flatMap((cluster) => [...cluster.remoteTasks().values()]);
    return [...this.local.values(), ...remote.filter(({ name }) => !this.local.has(name))];
  }

  /** The task of that name, as the replicas were last seen. */
  get(name: string): Task | undefined {
    const typed = String(name).trim();
    const remote = (): Task | undefined =>
      this.clusters.map((cluster) => cluster.remoteTasks().get(typed)).find(Boolean);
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
    if (task instanceof LocalTask) return runByHand(task, onStart);
    return task.cluster.requests.ask(task, onStart);
  }

  /** The default store's cluster, and that of every other store that has a task. */
  clustersInUse(): Cluster[] {
    return this.clusters.filter(
      (cluster, index) => index === 0 || cluster.local.size + cluster.remoteTasks().size > 0,
    );
  }

  private bind(definition: TaskDefinition): LocalTask {
    return naming(`Task "${definition.name}"`, () => {
      const cluster = this.clusterOf.get(this.runtime.backend(definition.storeName))!;
      const declaration = declarationOf(definition, this.settings.profile.environment);
      return new LocalTask(cluster, declaration, definition, this.chainOf(definition));
    });
  }

  /** It first gives the task's hooks what they need of the app. */
  private chainOf(definition: TaskDefinition): Chain {
    const { profile, tracing, wrappers } = this.settings;
    const isActive = runsIn(profile.environment, definition);
    definition.extras?.connect(this.host, definition.action.kind, isActive);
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
