import { completionOf } from '../../support/observable.js';
import type { TaskExtras } from '../definition/task-extras.js';
import { OutputFile } from '../output/output-file.js';
import { RunOutput, STORED_BYTES } from '../output/run-output.js';
import type { Interceptor, Run } from '../run/run.js';
import type { RunResult } from '../run/task-context.js';
import { withinLimit } from '../run/time-limit.js';

/** Collects a run's output, and calls its hooks before and after it. Each hook has `limitMs`. */
export function surround(extras: TaskExtras, limitMs: number): Interceptor {
  return async (run, next) => {
    const report = (error: unknown): void => reportHookError(run, error);
    // Opening empties the file, which after a lost lease may be another run's.
    const target = extras.file && !run.lease.signal.aborted ? extras.file : undefined;
    const append = Boolean(target?.append) || run.context.resumed > 0;
    const file = target && (await OutputFile.open({ ...target, append }, report));
    const { tail, write } = new RunOutput(file);
    run.context.write = write;

    const failure = await start(extras, limitMs, run, next);
    const { status, error }: RunResult = failure
      ? run.resultOfThrow(failure.error)
      : run.resultOfReturn;
    await file?.flushed;
    // A run that is to be resumed has not ended yet.
    if (status !== 'interrupted') {
      const ending = status === 'failed' ? { status, error } : { status };
      const outcome = Object.freeze({ ...ending, output: tail.text(), isOutputCut: tail.isCut });
      for (const step of extras.after) {
        await quietly(run, () =>
          withinLimit(run.runtime.clock, limitMs, completionOf(step(run, outcome))),
        );
      }
    }

    if (extras.storesOutput) run.storedOutput = tail.excerpt(STORED_BYTES) || undefined;
    // A run that outlived its timeout is still writing.
    if (run.lingering) run.lingering = run.lingering.then(() => file?.close());
    else await file?.close();
    if (failure) throw failure.error;
  };
}

/** Awaits a hook whose failure is reported, and changes nothing else. */
export async function quietly(run: Run, hook: () => unknown): Promise<void> {
  try {
    await completionOf(hook());
  } catch (error) {
    reportHookError(run, error);
  }
}

/** Resolves to what was thrown, if anything was. */
async function start(
  extras: TaskExtras,
  limitMs: number,
  run: Run,
  next: () => Promise<void>,
): Promise<{ error: unknown } | undefined> {
  try {
    for (const step of extras.before) {
      run.lease.throwIfAborted();
      await withinLimit(run.runtime.clock, limitMs, completionOf(step(run), run.lease));
    }
    await next();
    return undefined;
  } catch (error) {
    return { error };
  }
}

function reportHookError({ runtime, subject, context }: Run, error: unknown): void {
  runtime.report(error, { ...subject, runId: context.runId, source: 'hook' });
}
