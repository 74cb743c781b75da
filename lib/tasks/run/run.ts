import type { Runtime } from '../../coordination/runtime.js';
import { hasCode } from '../../support/errors.js';
import type { InterruptionCause, SkipReason, TaskSubject } from '../../support/event-types.js';
import type { TaskDefinition } from '../definition/task-definition.js';
import { mayResume, runIdOf } from '../state/task-state.js';
import type { LocalTask } from '../task.js';
import { Checkpoints } from './checkpoints.js';
import type { RunLease } from './run-lease.js';
import type { RunResult, TaskContext } from './task-context.js';

/** One step of a run. It calls `next` to go on, and fails the run by throwing. */
export type Interceptor = (run: Run, next: () => Promise<void>) => Promise<void>;

/** One run of a task, from its claim to its release. */
export class Run {
  readonly runtime: Runtime;
  readonly task: TaskDefinition;
  readonly context: RunContext;
  /** A handler that outlived its timeout. The lock is held until it settles. */
  lingering: Promise<unknown> | undefined;
  /** The end of the run's output, if the task keeps it in its history. */
  storedOutput: string | undefined;
  /** Set by an action that turned out to have nothing to do. The run then ends as skipped. */
  skipReason: SkipReason | undefined;
  /** Whether the task has taken its signal, and so may return early because of it. */
  hasSeenSignal = false;

  constructor(
    private readonly local: LocalTask,
    readonly lease: RunLease,
  ) {
    this.runtime = local.runtime;
    this.task = local.definition;
    this.context = Object.assign(new RunContext(this), local.details);
  }

  /** What messages call the task. */
  get title(): string {
    return this.local.title;
  }

  /** What events call it. */
  get subject(): TaskSubject {
    return this.local.subject;
  }

  /** Whether the run makes up for an occurrence that was missed. */
  get isCatchUp(): boolean {
    const { trigger } = this.lease.holder;
    return trigger === 'catch-up' || trigger === 'backfill';
  }

  /** How the run has ended, given that its work returned. */
  get resultOfReturn(): RunResult {
    return this.skipReason
      ? { status: 'skipped', reason: this.skipReason }
      : { status: 'succeeded' };
  }

  /** Why a resumable run that has thrown was cut short, if it was. Otherwise it has failed. */
  get interruptionCause(): InterruptionCause | undefined {
    const { lease, runtime } = this;
    // A lock that was taken away on purpose ends the run for good.
    if (lease.holder.maxResumes === undefined || !lease.isInForce) return undefined;
    const reason: unknown = lease.signal.reason;
    if (hasCode(reason, 'LOCK_LOST')) return 'lock-lost';
    // Shutdown also ends retries, and its signal to a whole service ends the programs of tasks.
    const isShutdown = hasCode(reason, 'SHUTTING_DOWN') || (!reason && runtime.workload.isStopping);
    return isShutdown ? 'shutdown' : undefined;
  }

  /** How the run has ended, given that its work threw. */
  resultOfThrow(error: unknown): RunResult {
    if (hasCode(this.lease.signal.reason, 'RUN_REPLACED')) {
      return { status: 'skipped', reason: 'replaced' };
    }
    const goesOn = this.interruptionCause !== undefined && mayResume(this.lease.holder);
    return { status: goesOn ? 'interrupted' : 'failed', error };
  }
}

const WRITTEN = Promise.resolve();
const discard = (): Promise<void> => WRITTEN;

class RunContext implements TaskContext {
  // An own property, so that `{ ...context }` keeps the signal, yet made only on demand.
  static readonly #signal: PropertyDescriptor = {
    enumerable: true,
    get(this: RunContext): AbortSignal {
      this.#run.hasSeenSignal = true;
      return this.#run.lease.signal;
    },
  };

  readonly name: string;
  readonly runId: string;
  readonly scheduledAt: Date;
  readonly fencingToken: number;
  /** Replaced if the task has a use for its output. */
  write: TaskContext['write'] = discard;
  readonly resumed: number;
  checkpoint: unknown;
  // An arrow, so that it survives destructuring.
  readonly saveCheckpoint = (checkpoint: unknown): Promise<void> =>
    (this.#checkpoints ??= new Checkpoints(this.#run)).save(checkpoint);
  declare readonly signal: AbortSignal;
  readonly #run: Run;
  #checkpoints: Checkpoints | undefined;

  constructor(run: Run) {
    const { holder, fencingToken } = run.lease;
    this.name = run.task.name;
    this.runId = runIdOf(holder);
    this.resumed = holder.interruptions?.length ?? 0;
    this.checkpoint = holder.checkpoint === undefined ? undefined : JSON.parse(holder.checkpoint);
    this.scheduledAt = new Date(holder.scheduledAt);
    this.fencingToken = fencingToken;
    this.#run = run;
    Object.defineProperty(this, 'signal', RunContext.#signal);
  }
}
