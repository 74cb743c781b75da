import { CalendarPool } from '../calendar/calendar-pool.js';
import type { Runtime } from '../locks/runtime.js';
import type { StoreSession } from '../locks/store-session.js';
import type { Switches } from '../locks/tasks/switches.js';
import { naming, SchedulingError, UnknownTaskError } from '../support/errors.js';
import { didYouMean, show } from '../support/text.js';
import type { ScheduleScope } from './definition/schedule.js';
import type { TaskDefinition } from './definition/task-definition.js';
import type { TaskDraft } from './definition/task-draft.js';
import type { Host } from './host.js';
import type { WrapRun } from './run/task-context.js';
import { Task } from './task.js';
import { Ticker } from './timing/ticker.js';

export interface SchedulerSettings {
  readonly timezone: string;
  /** In lower case. */
  readonly environment: string;
  /** Outermost first. */
  readonly wrappers: readonly WrapRun[];
}

/** The tasks of this process, and a ticker for each store that they use. */
export class Scheduler {
  /** In order of definition. */
  readonly tasks = new Map<string, Task>();
  isStarted = false;

  private readonly calendars = new CalendarPool();
  private readonly tickers = new Map<StoreSession, Ticker>();

  constructor(
    readonly runtime: Runtime,
    readonly settings: SchedulerSettings,
    private readonly host: Host,
  ) {
    this.tickerOf(runtime.backend().session);
  }

  /** An empty scope for `origin` to define tasks in. Pass its drafts to `add` afterwards. */
  scope(origin: string): ScheduleScope {
    return { drafts: [], origin, groups: [], host: this.host };
  }

  /** Adds every draft, or none of them if one has a mistake. */
  add(drafts: readonly TaskDraft[]): Task[] {
    const added = new Map<string, Task>();
    for (const draft of drafts) {
      const definition = draft.complete(this.settings.timezone, this.calendars);
      const namesake = added.get(definition.name) ?? this.tasks.get(definition.name);
      if (namesake) throw nameClash(namesake.definition, definition);
      added.set(definition.name, this.bind(definition));
    }
    for (const [name, task] of added) {
      this.tasks.set(name, task);
      this.tickerOf(task.ledger.session).add(task);
    }
    return [...added.values()];
  }

  remove(task: Task): void {
    task.isRemoved = true;
    this.tasks.delete(task.definition.name);
    this.tickerOf(task.ledger.session).remove(task);
  }

  find(name: string): Task {
    const typed = String(name).trim();
    const task = this.tasks.get(typed);
    if (task) return task;
    const suggestion = didYouMean(typed, [...this.tasks.keys()]);
    throw new UnknownTaskError(`There is no task named ${show(name)}.${suggestion}`);
  }

  start(): void {
    if (this.isStarted || this.runtime.workload.isStopping) return;
    this.isStarted = true;
    for (const ticker of this.tickers.values()) ticker.start();
  }

  switchesOf(task: Task): Switches {
    return this.tickerOf(task.ledger.session).switches;
  }

  /** The switches of every store in use, the default store's first. */
  allSwitches(): Switches[] {
    return [...this.tickers.values()].map((ticker) => ticker.switches);
  }

  private bind(definition: TaskDefinition): Task {
    const { environment, wrappers } = this.settings;
    return naming(`Task "${definition.name}"`, () => {
      const task = new Task(this.runtime, definition, environment, wrappers);
      definition.extras?.connect(this.host, definition.action.kind, task.isInEnvironment);
      return task;
    });
  }

  private tickerOf(session: StoreSession): Ticker {
    let ticker = this.tickers.get(session);
    if (!ticker) {
      ticker = new Ticker(this.runtime, session);
      this.tickers.set(session, ticker);
      if (this.isStarted && !this.runtime.workload.isStopping) ticker.start();
    }
    return ticker;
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
