import type { SkipReason } from '../../support/event-types.js';

/** What a task is told about its run. */
export interface TaskContext {
  /** The task's name. */
  readonly name: string;
  /** Unique to this run, across the cluster. */
  readonly runId: string;
  /** The occurrence that this run is for, which may be earlier than now. */
  readonly scheduledAt: Date;
  /** Aborts on a timeout, a lost lock or the shutdown timeout. Stop working when it does. */
  readonly signal: AbortSignal;
  /** Greater than that of every earlier run of this task. Store it with what you write. */
  readonly fencingToken: number;
  /**
   * Adds to this run's output, for its file, mail, hooks and history. With none of those it is
   * dropped. It never rejects; await it when writing a lot, to keep pace with the file.
   */
  readonly write: (data: string | Uint8Array) => Promise<void>;
}

/** Runs a task inside a context of your own. It must call `run` and return its promise. */
export type WrapRun = (context: TaskContext, run: () => Promise<void>) => unknown;

/** How a run, or an attempt to start one, ended. */
export interface RunResult {
  readonly status: 'succeeded' | 'failed' | 'skipped';
  /** Why it was skipped. */
  readonly reason?: SkipReason;
  /** What it threw. */
  readonly error?: unknown;
}
