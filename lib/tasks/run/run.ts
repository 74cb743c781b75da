import type { Runtime } from '../../coordination/runtime.js';
import type { SkipReason } from '../../support/event-types.js';
import type { TaskDefinition } from '../definition/task-definition.js';
import type { RunLease } from './run-lease.js';
import type { TaskContext } from './task-context.js';

/** One step of a run. It calls `next` to go on, and fails the run by throwing. */
export type Interceptor = (run: Run, next: () => Promise<void>) => Promise<void>;

/** One run of a task, from its claim to its release. */
export class Run {
  readonly context: RunContext;
  /** A handler that outlived its timeout. The lock is held until it settles. */
  lingering: Promise<unknown> | undefined;
  /** The end of the run's output, if the task keeps it in its history. */
  storedOutput: string | undefined;
  /** Set by an action that turned out to have nothing to do. The run then ends as skipped. */
  skipReason: SkipReason | undefined;

  constructor(
    readonly runtime: Runtime,
    readonly task: TaskDefinition,
    readonly lease: RunLease,
  ) {
    this.context = new RunContext(this);
  }

  /** Whether the run makes up for an occurrence that was missed. */
  get isCatchUp(): boolean {
    return this.lease.holder.trigger === 'catch-up';
  }
}

const WRITTEN = Promise.resolve();
const discard = (): Promise<void> => WRITTEN;

class RunContext implements TaskContext {
  // An own property, so that `{ ...context }` keeps the signal, yet made only on demand.
  static readonly #signal: PropertyDescriptor = {
    enumerable: true,
    get(this: RunContext): AbortSignal {
      return this.#run.lease.signal;
    },
  };

  readonly name: string;
  readonly runId: string;
  readonly scheduledAt: Date;
  readonly fencingToken: number;
  /** Replaced if the task has a use for its output. */
  write: TaskContext['write'] = discard;
  declare readonly signal: AbortSignal;
  readonly #run: Run;

  constructor(run: Run) {
    const { holder, fencingToken } = run.lease;
    this.name = run.task.name;
    this.runId = holder.owner;
    this.scheduledAt = new Date(holder.scheduledAt);
    this.fencingToken = fencingToken;
    this.#run = run;
    Object.defineProperty(this, 'signal', RunContext.#signal);
  }
}
