import { sleep } from '../../support/clock.js';
import { hasCode } from '../../support/errors.js';
import type { InterruptionCause, SkipReason, TaskSubject } from '../../support/event-types.js';
import type { Services } from '../cluster.js';
import type { TaskDefinition } from '../definition/task-definition.js';
import { mayResume, runIdOf } from '../state/task-state.js';
import type { LocalTask } from '../task.js';
import { Checkpoints } from './checkpoints.js';
import type { RunLease } from './run-lease.js';
import type { Run } from './run.js';
import type { RunResult, TaskContext } from './task-context.js';

/** One run of a task, from its claim to its release. */
export class TaskRun implements Run {
  readonly runtime: Services;
  readonly task: TaskDefinition;
  readonly context: RunContext;
  lingering: Promise<unknown> | undefined;
  storedOutput: string | undefined;
  skipReason: SkipReason | undefined;
  hasSeenSignal = false;

  constructor(
    private readonly local: LocalTask,
    readonly lease: RunLease,
  ) {
    this.runtime = local.runtime;
    this.task = local.definition;
    this.context = Object.assign(new RunContext(this), local.details);
  }

  get title(): string {
    return this.local.title;
  }

  get trace(): string | undefined {
    return (this.local.record.state as { trace?: string }).trace;
  }

  get subject(): TaskSubject {
    return this.local.subject;
  }

  get isCatchUp(): boolean {
    const { trigger } = this.lease.holder;
    return trigger === 'catch-up' || trigger === 'backfill';
  }

  async rest(ms: number): Promise<void> {
    const { lease, runtime } = this;
    await lease.withoutRoom(sleep(runtime.clock, ms, lease.signal, runtime.workload.stopping));
  }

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

  resultOfThrow(error: unknown): RunResult {
    if (hasCode(this.lease.signal.reason, 'RUN_REPLACED')) {
      return { status: 'skipped', reason: 'replaced' };
    }
    const cause = this.interruptionCause;
    const goesOn = cause !== undefined && mayResume(this.lease.holder, cause);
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
  write: TaskContext['write'] = discard;
  readonly resumed: number;
  checkpoint: unknown;
  // An arrow, so that it survives destructuring.
  readonly saveCheckpoint = (checkpoint: unknown): Promise<void> =>
    (this.#checkpoints ??= new Checkpoints(this.#run.lease, this)).save(checkpoint);
  declare readonly signal: AbortSignal;
  readonly #run: TaskRun;
  #checkpoints: Checkpoints | undefined;

  constructor(run: TaskRun) {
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
