import { isThenable } from '../../support/contain.js';
import { naming, SchedulingError } from '../../support/errors.js';
import { readFunction } from '../../support/options.js';
import type { TaskContext } from '../run/task-context.js';
import { readTaskName } from './constraint-builder.js';
import type { Configure, TaskBuilder } from './task-builder.js';
import type { TaskAction } from './task-definition.js';
import { TaskDraft } from './task-draft.js';

/** Where a `Schedule` puts its tasks, and what it knows of their surroundings. */
export interface ScheduleScope {
  readonly drafts: TaskDraft[];
  /** Who is defining the tasks, for messages. */
  readonly origin: string;
  /** The enclosing groups' settings, outermost first. */
  readonly groups: readonly Configure[];
}

/** Defines tasks in code. A `@DefineSchedule()` method and `ScheduleRegistry.add` receive one. */
export class Schedule {
  readonly #scope: ScheduleScope;

  /** @internal */
  constructor(scope: ScheduleScope) {
    this.#scope = scope;
  }

  /** Schedules a function. */
  call(name: string, handler: (context: TaskContext) => unknown): TaskBuilder {
    const defaultName = naming(`schedule.call() in ${this.#scope.origin}`, () =>
      readTaskName(name),
    );
    naming(`Task "${defaultName}"`, () => readFunction('Its handler', handler));
    return this.#add({ kind: 'call', defaultName, perform: (run) => handler(run.context) });
  }

  /** Gives every task of `define` the settings of `configure`. A task's own settings win. */
  group(configure: Configure, define: (group: Schedule) => unknown): void {
    const scope = this.#scope;
    naming(`schedule.group() in ${scope.origin}`, () => {
      readFunction('Its first argument', configure);
      readFunction('Its second argument', define);
    });
    defineAtOnce(define, { ...scope, groups: [...scope.groups, configure] });
  }

  #add(action: Omit<TaskAction, 'origin'>): TaskBuilder {
    const { drafts, origin, groups } = this.#scope;
    const draft = new TaskDraft({ ...action, origin });
    for (const configure of groups) draft.configure(configure);
    drafts.push(draft);
    return draft.builder;
  }
}

/** Calls `define`, which must not be async: tasks that it added later would be lost. */
export function defineAtOnce(define: (schedule: Schedule) => unknown, scope: ScheduleScope): void {
  if (!isThenable(define(new Schedule(scope)))) return;
  throw new SchedulingError(
    'INVALID_SCHEDULE',
    `${scope.origin} defines tasks in an async callback. Await what they need beforehand.`,
  );
}
