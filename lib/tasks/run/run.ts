import type { Runtime } from '../../coordination/runtime.js';
import type { SkipReason, TaskSubject } from '../../support/event-types.js';
import type { MailService } from '../hooks/mail-types.js';
import type { LocalRun } from './leases.js';
import type { RunResult, TaskContext } from './task-context.js';

/** One step of a run. It calls `next` to go on, and fails the run by throwing. */
export type Interceptor = (run: Run, next: () => Promise<void>) => Promise<void>;

/** All the steps between a granted lease and a task's action. */
export type Chain = (run: Run) => unknown;

/** What the steps of a run need of its task's definition. */
export interface RunSettings {
  readonly description: string | undefined;
  readonly extras:
    | {
        readonly mail: MailService | undefined;
        readonly user: string | undefined;
        readonly takesOutput: boolean;
      }
    | undefined;
}

/** One run of a task, as its action, hooks and other steps see it. */
export interface Run {
  readonly runtime: Pick<Runtime, 'clock' | 'log' | 'report' | 'workload'>;
  readonly task: RunSettings;
  /** What messages call the task, and what events do. */
  readonly title: string;
  readonly subject: TaskSubject;
  readonly lease: LocalRun;
  /** `write` is replaced if the task has a use for its output. */
  readonly context: Omit<TaskContext, 'write'> & { write: TaskContext['write'] };
  /** The trace of the request that set it, if it is a timer. */
  readonly trace: string | undefined;
  /** Whether the run makes up for an occurrence that was missed. */
  readonly isCatchUp: boolean;
  /** Whether the task has taken its signal, and so may return early because of it. */
  readonly hasSeenSignal: boolean;
  /** A handler that outlived its timeout. The lock is held until it settles. */
  lingering: Promise<unknown> | undefined;
  /** The end of the run's output, if the task keeps it in its history. */
  storedOutput: string | undefined;
  /** Set by an action that turned out to have nothing to do. The run then ends as skipped. */
  skipReason: SkipReason | undefined;
  /** Sleeps, while its room under the cap goes to other runs. Its signal or a shutdown ends that early. */
  rest(ms: number): Promise<void>;
  /** How the run has ended, given that its work returned. */
  readonly resultOfReturn: RunResult;
  /** How the run has ended, given that its work threw. */
  resultOfThrow(error: unknown): RunResult;
}
