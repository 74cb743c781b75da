import { outsideContext } from '../../support/context.js';
import type { InterruptionCause } from '../../support/event-types.js';
import { describeFailure } from '../../support/failure.js';
import { givenUp, iso } from '../reports.js';
import { resumptionsUsedBy, type RunEnd } from '../state/task-state.js';
import type { LocalTask } from '../task.js';
import type { RunLease } from './run-lease.js';
import type { RunResult } from './task-context.js';
import { TaskRun } from './task-run.js';

/** Hears the id of a run that is about to start. */
export type StartListener = (runId: string) => void;

/** Runs a task under a lease, records how that ended, and frees the lock. */
export async function execute(
  task: LocalTask,
  lease: RunLease,
  onStart?: StartListener,
): Promise<RunResult> {
  const { runtime } = task;
  const run = new TaskRun(task, lease);
  onStart?.(run.context.runId);
  announceStart(task, run);
  const startedAt = runtime.clock.monotonic();
  let result: RunResult;
  try {
    lease.throwIfAborted();
    // A run is the same whoever starts it, so it sees nothing of its caller's tenant or transaction.
    await outsideContext(() => task.chain(run));
    result = run.resultOfReturn;
  } catch (error) {
    result = run.resultOfThrow(error);
  }
  const durationMs = Math.round(runtime.clock.monotonic() - startedAt);

  // The writes are under way before listeners hear of the end, so what they ask next sees them.
  const { status } = result;
  const cause = status === 'succeeded' ? undefined : run.interruptionCause;
  const end = endOf(run, result, durationMs, cause);
  if (end) lease.recordEnd(end);
  const release = (): Promise<void> =>
    status === 'interrupted' ? lease.handOver(cause!) : lease.release(status === 'succeeded');
  // A handler that has outlived its timeout keeps the lock, but not its caller waiting.
  if (run.lingering) void runtime.workload.track(run.lingering.then(release), { kind: 'task' });
  const released = run.lingering ? undefined : release();
  if (end) announceEnd(run, result, durationMs);
  if (end) logIfCutShort(run, end);
  await released;
  return result;
}

/** A run that fails although it has a `cause` to be resumed has used up its resumptions. */
function endOf(
  run: TaskRun,
  { status, reason, error }: RunResult,
  durationMs: number,
  cause: InterruptionCause | undefined,
): RunEnd | undefined {
  if (status === 'interrupted') return undefined;
  const failure = status === 'failed' ? describeFailure(error) : undefined;
  const hadLostLock = run.lease.wasLost || undefined;
  const isGivenUp = (status === 'failed' && cause !== undefined) || undefined;
  return {
    status,
    reason,
    isGivenUp,
    hadLostLock,
    durationMs,
    error: failure?.message,
    failure,
    output: run.storedOutput,
  };
}

function announceStart({ runtime, cluster }: LocalTask, run: TaskRun): void {
  const { context, lease } = run;
  if (context.resumed > 0) {
    const from = context.checkpoint === undefined ? 'the beginning' : 'its checkpoint';
    const count = `${resumptionsUsedBy(lease.holder)} of its ${lease.holder.maxResumes}`;
    runtime.log.log(`${subjectOf(run)} goes on from ${from}, and has used ${count} resumptions.`);
  }
  runtime.events.emit('TaskStarted', () => {
    const { runId, scheduledAt, resumed } = context;
    const latenessMs = Math.max(cluster.session.now() - scheduledAt.getTime(), 0);
    return {
      ...run.subject,
      runId,
      scheduledAt,
      trigger: lease.holder.trigger,
      latenessMs,
      resumed,
    };
  });
}

function announceEnd(run: TaskRun, { status, reason, error }: RunResult, durationMs: number): void {
  const { events, report } = run.runtime;
  const { runId, scheduledAt } = run.context;
  if (status === 'succeeded') {
    events.emit('TaskSucceeded', () => ({ ...run.subject, runId, scheduledAt, durationMs }));
  } else if (reason) {
    events.emit('TaskSkipped', () => ({ ...run.subject, runId, scheduledAt, reason }));
  } else {
    report(error, { ...run.subject, runId, source: 'task' });
    events.emit('TaskFailed', () => ({ ...run.subject, runId, scheduledAt, durationMs, error }));
  }
}

function logIfCutShort(run: TaskRun, { isGivenUp, reason }: RunEnd): void {
  const { log } = run.runtime;
  if (isGivenUp) log.error(`${subjectOf(run)} is given up: ${givenUp(run.context.resumed)}`);
  if (reason === 'replaced') log.warn(`${subjectOf(run)} was replaced by a newer occurrence.`);
}

function subjectOf({ title, lease }: TaskRun): string {
  return `The run of "${title}" for ${iso(lease.holder.scheduledAt)}`;
}
