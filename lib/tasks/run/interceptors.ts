import { settlesWithin } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import { formatDuration, MINUTE } from '../../support/duration.js';
import { SchedulingError } from '../../support/errors.js';
import { completionOf } from '../../support/observable.js';
import { messageOf } from '../../support/text.js';
import type { TaskDefinition } from '../definition/task-definition.js';
import { surround } from '../hooks/surround.js';
import type { Chain, Interceptor, Run } from './run.js';
import type { WrapRun } from './task-context.js';

/** The steps between a granted lease and the task's action. A task pays only for those it uses. */
export function chainFor(
  task: TaskDefinition,
  wrappers: readonly WrapRun[],
  tracing?: Interceptor,
): Chain {
  // Without a timeout, a hook that hangs ends as a run does: at the limit of its lock.
  const hookLimitMs = Math.max(task.timeoutMs ?? Infinity, MINUTE);
  const steps = [
    tracing !== undefined && tracing,
    ...wrappers.map(wrapped),
    task.extras !== undefined && surround(task.extras, hookLimitMs),
    task.timeoutMs !== undefined && timeout(task.timeoutMs),
    task.retry !== undefined && retry(task.retry.attempts, task.retry.backoffMs),
  ];
  return steps
    .filter((step) => step !== false)
    .reduceRight<Chain>(
      (inner, step) => (run) => step(run, async () => void (await inner(run))),
      perform(task),
    );
}

function perform({ action, whenOverlapping }: TaskDefinition): Chain {
  return (run) => {
    // Any step on the way here may have outlasted the lease.
    run.lease.throwIfAborted();
    const working = completionOf(action.perform(run), run.lease);
    const goesOn = whenOverlapping === 'replace' || run.lease.holder.maxResumes !== undefined;
    return goesOn ? noticeEarlyReturn(run, working) : working;
  };
}

// A handler that returns because its signal has aborted has not finished its work.
async function noticeEarlyReturn(run: Run, working: unknown): Promise<void> {
  await working;
  if (run.hasSeenSignal) run.lease.throwIfAborted();
}

// The wrapper is the user's: it may swallow the run's error, or forget to wait for the run.
function wrapped(wrap: WrapRun): Interceptor {
  return async (run, next) => {
    let running: Promise<void> | undefined;
    const start = (): Promise<void> => {
      running ??= next();
      running.catch(ignore);
      return running;
    };
    try {
      await completionOf(wrap(run.context, start));
    } finally {
      await running;
    }
    if (running) return;
    throw new SchedulingError('INVALID_OPTION', 'The "wrapRun" option did not call run().');
  };
}

function timeout(limitMs: number): Interceptor {
  return async (run, next) => {
    const running = next();
    if (await settlesWithin(run.runtime.clock, limitMs, running)) return running;
    const error = new SchedulingError(
      'TASK_TIMEOUT',
      `Task "${run.title}" timed out after ${formatDuration(limitMs)}.`,
    );
    run.lingering = running.catch(ignore);
    run.lease.abort(error);
    throw error;
  };
}

function retry(attempts: number, backoffMs: number): Interceptor {
  return async (run, next) => {
    const { runtime, title, lease } = run;
    const mustStop = (): boolean => lease.signal.aborted || runtime.workload.isStopping;
    for (let attempt = 1; ; attempt++) {
      try {
        return await next();
      } catch (error) {
        if (attempt === attempts || mustStop()) throw error;
        runtime.log.warn(
          `Task "${title}" failed attempt ${attempt} of ${attempts}: ${messageOf(error)}`,
        );
        if (backoffMs > 0) await run.rest(backoffMs);
        if (mustStop()) throw error;
      }
    }
  };
}
