import { lastOccurrences, LATEST_START_MS } from '../../locks/tasks/backlog.js';
import type { SwitchReading, Switches } from '../../locks/tasks/switches.js';
import { attempt } from '../run/attempt.js';
import type { RunResult } from '../run/task-context.js';
import type { Task } from '../task.js';

/** How far a catch-up got. */
export interface Progress {
  readonly results: RunResult[];
  /** Whether another run is in the way, so that the rest must be tried again. */
  readonly isWaiting: boolean;
}

/**
 * Runs a task's backlog in order, along with whatever falls due meanwhile. If there is nothing but
 * the occurrence `onTime`, that is an ordinary run.
 */
export async function catchUp(task: Task, switches: Switches, onTime?: number): Promise<Progress> {
  const results: RunResult[] = [];
  while (!task.isRemoved && !task.runtime.workload.isStopping) {
    // Read afresh each time, so that a pause stops a long backlog.
    const [reading] = await Promise.all([switches.read(), task.ledger.record.read()]);
    // An occurrence that another replica declined has left the backlog, but is still unclaimed.
    const isOpen = results.length === 0 && (onTime ?? 0) > task.ledger.view(reading.now).claimed;
    const scheduledAt =
      task.lock.doubtful?.scheduledAt ??
      backlogOf(task, reading)[0] ??
      (isOpen ? onTime : undefined);
    if (scheduledAt === undefined) {
      await passOver(task, reading);
      break;
    }
    const trigger = results.length === 0 && scheduledAt === onTime ? 'schedule' : 'catch-up';
    const result = await attempt(task, {
      ...task.occurrence(scheduledAt, reading.switches),
      trigger,
    });
    if (!result) return { results, isWaiting: true };
    results.push(result);
    if (trigger === 'schedule') break;
  }
  return { results, isWaiting: false };
}

/** Reports, as missed, every occurrence so far that nobody has dealt with. */
export function passOver(task: Task, { switches, now }: SwitchReading): Promise<void> {
  const through = Math.floor(now);
  return task.ledger.change((draft) => draft.passOver(through, task.occurrence(through, switches)));
}

function backlogOf(task: Task, { switches, now }: SwitchReading): number[] {
  const { calendar, catchUpMs, catchUpLimit } = task.definition;
  const record = task.ledger.view(now);
  const isHeld = record.paused ?? task.heldBy(switches) !== undefined;
  const reach = Math.max(isHeld ? 0 : catchUpMs, LATEST_START_MS);
  const after = Math.max(record.claimed, record.accounted, task.resumedAt(switches), now - reach);
  return lastOccurrences(calendar, after, now, isHeld ? 1 : catchUpLimit);
}
