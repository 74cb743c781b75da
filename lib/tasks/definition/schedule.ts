import { isThenable } from '../../support/contain.js';
import { naming, SchedulingError } from '../../support/errors.js';
import { readFunction } from '../../support/options.js';
import type { Host } from '../host.js';
import { type Action, commandAction, execAction, type ProgramArguments } from '../kinds/actions.js';
import { jobAction } from '../kinds/job.js';
import type { TaskContext } from '../run/task-context.js';
import { readTaskName } from './constraint-builder.js';
import type { Configure, TaskBuilder } from './task-builder.js';
import { TaskDraft } from './task-draft.js';

/** Where a `Schedule` puts its tasks, and what it knows of their surroundings. */
export interface ScheduleScope {
  readonly drafts: TaskDraft[];
  /** Who is defining the tasks, for messages. */
  readonly origin: string;
  /** The enclosing groups' settings, outermost first. */
  readonly groups: readonly Configure[];
  readonly host: Host;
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
    const defaultName = this.#naming('call', () => readTaskName(name));
    naming(`Task "${defaultName}"`, () => readFunction('Its handler', handler));
    return this.#add({ kind: 'call', defaultName, perform: (run) => handler(run.context) });
  }

  /** Schedules a program. No shell is involved. The task is named after the program's file. */
  exec(file: string, args: ProgramArguments = []): TaskBuilder {
    return this.#add(this.#naming('exec', () => execAction(file, args)));
  }

  /** Schedules a command of the app's own CLI, which the `commandEntry` option names. */
  command(name: string, args: ProgramArguments = []): TaskBuilder {
    return this.#add(this.#naming('command', () => commandAction(this.#scope.host, name, args)));
  }

  /** Schedules the dispatch of a BullMQ job, under its policies. The task is named `queue.name`. */
  job(queue: string, name: string, data: (context: TaskContext) => unknown): TaskBuilder;
  /** The same, with data that never changes. */
  job(queue: string, name: string, data?: unknown): TaskBuilder;
  job(queue: string, name: string, data: unknown = {}): TaskBuilder {
    return this.#add(this.#naming('job', () => jobAction(this.#scope.host, queue, name, data)));
  }

  /** Gives every task of `define` the settings of `configure`. A task's own settings win. */
  group(configure: Configure, define: (group: Schedule) => unknown): void {
    const scope = this.#scope;
    this.#naming('group', () => {
      readFunction('Its first argument', configure);
      readFunction('Its second argument', define);
    });
    defineAtOnce(define, { ...scope, groups: [...scope.groups, configure] });
  }

  #naming<T>(method: string, read: () => T): T {
    return naming(`schedule.${method}() in ${this.#scope.origin}`, read);
  }

  #add(action: Action): TaskBuilder {
    const { drafts, origin, groups } = this.#scope;
    const draft = new TaskDraft({ ...action, origin }).inherit(groups);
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
