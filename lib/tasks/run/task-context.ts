import type { SkipReason } from '../../support/event-types.js';

/** What a task is told about its run. `Checkpoint` is the type of what a resumable one saves. */
export interface TaskContext<Checkpoint = unknown> {
  /** The task's name. */
  readonly name: string;
  /** Unique to this run, across the cluster. A run that is resumed keeps it. */
  readonly runId: string;
  /** The occurrence that this run is for, which may be earlier than now. */
  readonly scheduledAt: Date;
  /** Aborts on a timeout, a lost lock, a replacement or the shutdown timeout. Stop working when it does. */
  readonly signal: AbortSignal;
  /** Greater than that of every earlier run of this task. Store it with what you write. */
  readonly fencingToken: number;
  /**
   * Adds to this run's output, for its file, mail, hooks and history. With none of those it is
   * dropped. It never rejects; await it when writing a lot, to keep pace with the file.
   */
  readonly write: (data: string | Uint8Array) => Promise<void>;
  /** How often this run has been started again. It is 0 on the first start. */
  readonly resumed: number;
  /** What this run last saved, in this start or an earlier one. */
  readonly checkpoint: Checkpoint | undefined;
  /**
   * Stores up to 32 kB of JSON for a `resumable()` run to go on from. It rejects once the run has
   * been told to stop, so a loop that awaits it stops there.
   */
  saveCheckpoint(this: void, checkpoint: Checkpoint): Promise<void>;
}

/** Runs a task inside a context of your own. It must call `run` and return its promise. */
export type WrapRun = (context: TaskContext, run: () => Promise<void>) => unknown;

/** How a run, or an attempt to start one, ended. */
export interface RunResult {
  /** An `interrupted` run was cut short here, and some replica will resume it. */
  readonly status: 'succeeded' | 'failed' | 'skipped' | 'interrupted';
  /** Why it was skipped. */
  readonly reason?: SkipReason;
  /** What it threw. */
  readonly error?: unknown;
}
