import { SECOND } from '../../support/duration.js';
import { SchedulingError } from '../../support/errors.js';
import { PASSIVE_VARIABLE } from '../../support/passive.js';
import { TAIL_BYTES } from '../output/run-output.js';
import { Tail } from '../output/tail.js';
import type { Run } from '../run/run.js';
import { runSupervised } from './child-process.js';
import type { ProgramReport } from './supervisor.js';

/** What an `exec` or `command` task starts. */
export interface Program {
  /** How messages refer to it. Never its arguments, which can hold secrets. */
  readonly label: string;
  readonly file: string;
  readonly args: readonly string[];
  /** Whether it boots the app, which must then start no timers and no workers. */
  readonly isPassive: boolean;
}

/** The program of an `exec` or `command` task failed, or could not be started. */
export class ProcessFailedError extends SchedulingError {
  override readonly name: string = 'ProcessFailedError';

  constructor(
    message: string,
    /** Its exit code, if it exited by itself. */
    readonly exitCode: number | undefined,
    /** The signal that ended it, if one did. */
    readonly signal: string | undefined,
    /** The end of its stderr, as clean text. If the task takes its output, it has stdout too. */
    readonly stderr?: string,
  ) {
    super('PROCESS_FAILED', message);
  }
}

/** From SIGTERM to SIGKILL. Shutdown waits two seconds for aborted work. */
const LONGEST_GRACE_MS = SECOND;
const STDERR_BYTES = 4000;

const START_ERRORS: Readonly<Record<string, string>> = {
  ENOENT: 'it was not found. Check its path, or PATH',
  EACCES: 'it may not be executed. Check its permissions',
  EPERM: 'user() needs the app to run as root',
  E2BIG: 'its arguments are too long',
};

/** Runs the program to its end, and throws unless it exits with 0. */
export async function runProgram(program: Program, run: Run): Promise<void> {
  const { file, args, label } = program;
  const env = environmentOf(program, run);
  // If the app dies, the program must be gone before the lease passes on.
  const graceMs = Math.min(LONGEST_GRACE_MS, run.lease.terms.leaseMs / 4);
  const user = run.task.extras?.user;
  const order = { file, args, env, user, graceMs, keepsStderrApart: !run.task.extras?.takesOutput };
  const stderr = new Tail(TAIL_BYTES);
  const report = await runSupervised(order, run.context, stderr);
  if (report.exitCode === 0) return;
  const { exitCode, signal } = report;
  throw new ProcessFailedError(
    `${label} ${describeFailure(report)}.`,
    exitCode ?? undefined,
    signal ?? undefined,
    stderr.excerpt(STDERR_BYTES) || undefined,
  );
}

function environmentOf({ isPassive }: Program, { context }: Run): NodeJS.ProcessEnv {
  return {
    ...process.env,
    [PASSIVE_VARIABLE]: isPassive ? '1' : undefined,
    NESTJS_SCHEDULING_TASK: context.name,
    NESTJS_SCHEDULING_RUN_ID: context.runId,
    NESTJS_SCHEDULING_SCHEDULED_AT: context.scheduledAt.toISOString(),
    NESTJS_SCHEDULING_RESUMED: String(context.resumed),
    NESTJS_SCHEDULING_FENCING_TOKEN: String(context.fencingToken),
  };
}

function describeFailure({ startError, exitCode, signal }: ProgramReport): string {
  if (startError) return `could not be started: ${START_ERRORS[startError] ?? startError}`;
  if (signal) return `was killed by ${signal}`;
  if (exitCode) return `exited with code ${exitCode}`;
  return 'was stopped because its supervisor died';
}
