import type { CalendarPool } from '../../calendar/calendar-pool.js';
import { isThenable } from '../../support/contain.js';
import { SECOND } from '../../support/duration.js';
import { naming, SchedulingError } from '../../support/errors.js';
import { isProcess } from '../kinds/actions.js';
import { readTaskName } from './constraint-builder.js';
import { type Configure, TaskBuilder } from './task-builder.js';
import type { TaskAction, TaskDefinition } from './task-definition.js';

type Method = (...args: unknown[]) => unknown;

/** While Redis is down a queue's `add` neither resolves nor rejects. */
const DISPATCH_TIMEOUT_MS = 30 * SECOND;

/** A task that is still being described. */
export class TaskDraft implements ProxyHandler<TaskBuilder> {
  private mistake: SchedulingError | undefined;
  private isComplete = false;

  /** Holds back the first mistake until `complete`, when the task's final name is known. */
  readonly builder: TaskBuilder;

  constructor(
    private readonly action: TaskAction,
    private readonly plain = new TaskBuilder(),
  ) {
    this.builder = new Proxy(plain, this);
  }

  configure(configure: Configure): this {
    if (isThenable(configure(this.builder))) {
      this.mistake ??= new SchedulingError(
        'INVALID_SCHEDULE',
        'Its schedule is an async function. Use an async @DefineSchedule() method instead.',
      );
    }
    return this;
  }

  /** Applies the enclosing groups' settings. Their `user()` is for their child processes only. */
  inherit(groups: readonly Configure[]): this {
    for (const configure of groups) this.configure(configure);
    const { extras } = this.plain.settings;
    if (extras && !isProcess(this.action.kind)) extras.user = undefined;
    return this;
  }

  complete(defaultTimezone: string, calendars: CalendarPool): TaskDefinition {
    const { action, plain } = this;
    const { settings } = plain;
    this.isComplete = true;
    return naming(this.label, () => {
      if (this.mistake) throw this.mistake;
      const name = settings.name ?? readTaskName(action.defaultName);
      const calendar = plain.toCalendar(defaultTimezone, calendars);
      if (settings.onEveryServer && settings.catchUpMs > 0) {
        throw new SchedulingError(
          'INVALID_SCHEDULE',
          'catchUp() has no effect with onEveryServer(), since a new process has no backlog. ' +
            'Remove one of them.',
        );
      }
      if (settings.onEveryServer && settings.maxResumes !== undefined) {
        throw new SchedulingError(
          'INVALID_SCHEDULE',
          'resumable() cannot work with onEveryServer(), since such a run belongs to the process ' +
            'that died. Remove one of them.',
        );
      }
      if (action.kind === 'job' && !settings.retry) settings.timeoutMs ??= DISPATCH_TIMEOUT_MS;
      return Object.assign(settings, { name, calendar, action });
    });
  }

  get(plain: TaskBuilder, property: keyof TaskBuilder): unknown {
    const member: unknown = plain[property];
    if (typeof member !== 'function' || property in Object.prototype) return member;
    return (...args: unknown[]) => this.call(member as Method, args);
  }

  private get label(): string {
    const noun = this.action.kind === 'stored' ? 'Handler' : 'Task';
    return `${noun} "${this.plain.settings.name ?? String(this.action.defaultName)}"`;
  }

  private call(method: Method, args: unknown[]): TaskBuilder {
    if (this.isComplete) {
      throw new SchedulingError(
        'INVALID_SCHEDULE',
        `${this.label} is already scheduled, so ${method.name}() would have no effect. ` +
          `Describe the task in full where you define it.`,
      );
    }
    try {
      method.apply(this.plain, args);
    } catch (error) {
      if (!(error instanceof SchedulingError)) throw error;
      this.mistake ??= error;
    }
    return this.builder;
  }
}
