import type { CalendarPool } from '../../calendar/calendar-pool.js';
import type { Calendar } from '../../calendar/calendar.js';
import { FrequencyBuilder } from '../../calendar/frequency-builder.js';
import { invalidSchedule } from '../../calendar/invalid-schedule.js';
import { checkCount, type ResumeOptions } from '../definition/constraint-builder.js';
import { TaskBuilder } from '../definition/task-builder.js';
import type { FilterContext } from '../definition/task-definition.js';
import type { RunOutcome } from '../hooks/hook-types.js';
import type { TaskContext } from '../run/task-context.js';

/** Which of a handler's schedules is meant. */
export interface StoredSubject<Data = unknown> {
  readonly id: string;
  /** The `data` of its spec, as it was when the run was claimed. */
  readonly data: Data;
}

/** What the handler of a stored schedule is told about its run. `name` is the handler's. */
export interface StoredContext<Data = unknown, Checkpoint = unknown>
  extends TaskContext<Checkpoint>, StoredSubject<Data> {}

const REFUSED = {
  name: 'A handler has the name that @OnSchedule gives it',
  onEveryServer: 'A stored schedule runs on one replica',
  useStore: 'Stored schedules are in the default store, where every process looks for them',
  runInBackground: 'Stored schedules never wait for one another',
  user: 'A handler runs inside the app',
} as const;

type StoredFilter<Data> = (occurrence: FilterContext & StoredSubject<Data>) => unknown;
type StoredHook<Data> = (context: StoredContext<Data>, outcome: RunOutcome) => unknown;

interface OwnMethods<Data> {
  /** The most runs of this handler at once in one process. The default is 20. */
  concurrency(limit: number): HandlerBuilder<Data>;
  /** Runs an occurrence only if `condition` holds on the replica that takes it. */
  when(condition: StoredFilter<Data> | boolean): HandlerBuilder<Data>;
  /** Skips an occurrence if `condition` holds. */
  skip(condition: StoredFilter<Data> | boolean): HandlerBuilder<Data>;
  /** Calls `hook` before each run. If it throws, the run fails without starting. */
  before(hook: (context: StoredContext<Data>) => unknown): HandlerBuilder<Data>;
  /** Calls `hook` after each run, however it ended. */
  after(hook: StoredHook<Data>): HandlerBuilder<Data>;
  /** Calls `hook` after each run that succeeded. */
  onSuccess(hook: StoredHook<Data>): HandlerBuilder<Data>;
  /** Calls `hook` once after each run that failed or timed out. */
  onFailure(hook: StoredHook<Data>): HandlerBuilder<Data>;
}

type LeftOut =
  keyof FrequencyBuilder | keyof typeof REFUSED | keyof OwnMethods<unknown> | 'settings';

/** A `TaskBuilder` without its frequencies, which each stored schedule brings along. */
export type HandlerBuilder<Data = unknown> = OwnMethods<Data> & {
  [Method in keyof TaskBuilder as Exclude<Method, LeftOut>]: TaskBuilder[Method] extends (
    ...args: infer Arguments
  ) => unknown
    ? (...args: Arguments) => HandlerBuilder<Data>
    : never;
};

const MOST_AT_ONCE = 10_000;

/** The builder behind `HandlerBuilder`. It refuses at boot what that type leaves out. */
export class HandlerSettingsBuilder extends TaskBuilder {
  static {
    const frequencies = Object.getOwnPropertyNames(FrequencyBuilder.prototype)
      .filter((method) => !Object.hasOwn(this.prototype, method))
      .map((method) => [method, 'Each stored schedule has its own times, given to set()']);
    for (const [method, why] of [...frequencies, ...Object.entries(REFUSED)]) {
      const value = (): never => {
        throw invalidSchedule(`${why}. Remove ${method}().`);
      };
      Object.defineProperty(this.prototype, method!, { value });
    }
  }

  concurrency(limit: number): this {
    checkCount('concurrency()', limit, MOST_AT_ONCE);
    this.settings.concurrency = limit;
    return this;
  }

  /** Timers are resumable unless they say otherwise, which `max: 0` does. */
  override resumable(options?: ResumeOptions): this {
    if (options?.max !== 0) return super.resumable(options);
    this.settings.maxResumes = 0;
    return this;
  }

  /** A handler has no occurrences of its own. */
  override toCalendar(timezone: string, pool: CalendarPool): Calendar {
    return pool.fromSpec({ at: 0, timezone });
  }
}
