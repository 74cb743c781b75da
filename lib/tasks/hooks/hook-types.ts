import type { Run } from '../run/run.js';
import type { TaskContext } from '../run/task-context.js';

/** How a run ended, as its hooks see it. */
export interface RunOutcome {
  /** `skipped` is for a `job()` task whose dispatch was dropped, and for a run that was replaced. */
  readonly status: 'succeeded' | 'failed' | 'skipped';
  /** What it threw. For a program that failed, a `ProcessFailedError`. */
  readonly error?: unknown;
  /** The end of its output, 64 kB at most. */
  readonly output: string;
  /** Whether there was more output than that. */
  readonly isOutputCut: boolean;
}

/** Called before a run. It may be async. If it throws, the run fails without starting. */
export type BeforeHook = (context: TaskContext) => unknown;

/** Called after a run. It may be async. If it throws, that is reported and changes nothing. */
export type AfterHook = (context: TaskContext, outcome: RunOutcome) => unknown;

export type BeforeStep = (run: Run) => unknown;
export type AfterStep = (run: Run, outcome: RunOutcome) => unknown;
