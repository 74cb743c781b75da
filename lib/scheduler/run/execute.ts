import type { RunEnd } from '../../locks/tasks/run-history.js';
import type { RunLease } from '../../locks/tasks/task-lock.js';
import { sleep } from '../../support/clock.js';
import { messageOf } from '../../support/text.js';
import { TaskWork } from '../task-work.js';
import type { Task } from '../task.js';
import { Run } from './run.js';
import type { RunResult } from './task-context.js';

const LONGEST_STORED_ERROR = 2000;

/** Runs a task whose lease has been granted, reports how it went, and frees the lock. */
export async function execute(task: Task, lease: RunLease): Promise<RunResult> {
  const { runtime, definition, lock } = task;
  const { clock, workload } = runtime;
  const run = new Run(runtime, definition, lease);
  if (definition.jitterMs > 0 && !lease.holder.trigger) {
    await sleep(clock, Math.random() * definition.jitterMs, lease.signal, workload.stopping);
  }

  announceStart(task, run);
  const startedAt = clock.monotonic();
  let result: RunResult = { status: 'succeeded' };
  try {
    lease.throwIfAborted();
    await task.chain(run);
  } catch (error) {
    result = { status: 'failed', error };
  }
  const end = endOf(run, result, Math.round(clock.monotonic() - startedAt));

  // Both writes are queued before listeners hear of the end, so what they ask next sees them.
  lock.recordEnd(lease, end);
  const { lingering } = run;
  const released = lingering?.then(() => lock.release(lease, end)) ?? lock.release(lease, end);
  announceEnd(run, result, end.durationMs);
  if (lingering) void workload.track(released, new TaskWork());
  else await released;
  return result;
}

function endOf(run: Run, result: RunResult, durationMs: number): RunEnd & { durationMs: number } {
  const hasFailed = result.status === 'failed';
  return {
    status: hasFailed ? 'failed' : 'succeeded',
    durationMs,
    error: hasFailed ? messageOf(result.error).slice(0, LONGEST_STORED_ERROR) : undefined,
    output: run.storedOutput,
  };
}

function announceStart(task: Task, { context, runtime }: Run): void {
  runtime.events.emit('TaskStarted', () => {
    const { name, runId, scheduledAt } = context;
    const latenessMs = Math.max(task.ledger.session.now() - scheduledAt.getTime(), 0);
    return { name, runId, scheduledAt, latenessMs };
  });
}

function announceEnd({ context, runtime }: Run, result: RunResult, durationMs: number): void {
  const { name, runId, scheduledAt } = context;
  const { status, error } = result;
  if (status === 'succeeded') {
    runtime.events.emit('TaskSucceeded', () => ({ name, runId, scheduledAt, durationMs }));
  } else {
    runtime.report(error, { name, runId, source: 'task' });
    runtime.events.emit('TaskFailed', () => ({ name, runId, scheduledAt, durationMs, error }));
  }
}
