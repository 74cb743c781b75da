import { attempt, type AttemptOptions, isResult, type Outcome } from '../run/attempt.js';
import type { Slot } from '../run/slots.js';
import { isLatest } from '../state/due.js';
import type { Occurrence } from '../state/task-state.js';
import type { LocalTask } from '../task.js';

/**
 * What the timer, the index and the crontab each do with a task that has woken them: start what is
 * `due`, and otherwise bring its state up to date. It rejects only if the store does.
 */
export async function visit(
  task: LocalTask,
  due: Occurrence | undefined,
  options: AttemptOptions,
): Promise<Outcome> {
  const { ownRecord, triedThrough } = task;
  const before = ownRecord.state;
  let outcome: Outcome;
  if (!due) options.slot?.release();
  else if (mayBeOvertaken(task, due)) task.triedThrough = Math.max(triedThrough, due.scheduledAt);
  try {
    outcome = due && (await attempt(task, due, options));
  } finally {
    if (due?.source === 'schedule') noteTry(task, due, outcome, triedThrough);
  }
  // A run that is between two replicas is not overdue.
  const needsCheck = ownRecord.state === before && due?.source !== 'interruption';
  if (!needsCheck || task.assignment.role === 'excluded') return outcome;
  const checking = ownRecord.applyIfNeeded({ type: 'check' });
  if (checking) await task.runtime.workload.chore(checking);
  return outcome;
}

/** The next occurrence need not wait for this one's filters and claim, unless the task would then lose one that it catches up. */
export function mayBeOvertaken({ definition }: LocalTask, occurrence: Occurrence): boolean {
  return isLatest(occurrence) && definition.catchUpMs === 0;
}

/**
 * Waits for room under the cap, and then reads again, since the task may have been paused or run
 * meanwhile. Resolves to nothing if shutdown begins first.
 */
export async function awaitRoom(
  task: LocalTask,
  waiter: object | string = task,
): Promise<Slot | undefined> {
  const slot = await task.slots.takeFor(waiter);
  try {
    if (slot) await task.runtime.workload.chore(task.cluster.replica.read(task.records));
    return slot;
  } catch (error) {
    slot?.release();
    throw error;
  }
}

/** An occurrence that came to no result is this process's to try again. */
function noteTry(
  task: LocalTask,
  { scheduledAt }: Occurrence,
  outcome: Outcome,
  before: number,
): void {
  if (isResult(outcome)) task.triedThrough = Math.max(task.triedThrough, scheduledAt);
  else if (task.triedThrough === scheduledAt) task.triedThrough = before;
}
