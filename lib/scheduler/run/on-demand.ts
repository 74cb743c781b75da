import { lastOccurrences } from '../../locks/tasks/backlog.js';
import type { Occurrence } from '../../locks/tasks/record-draft.js';
import type { SwitchReading, Switches } from '../../locks/tasks/switches.js';
import { MINUTE } from '../../support/duration.js';
import { hasCode } from '../../support/errors.js';
import type { Scheduler } from '../scheduler.js';
import type { Task } from '../task.js';
import { catchUp } from '../timing/catch-up.js';
import { attempt, skip } from './attempt.js';
import type { RunResult } from './task-context.js';

/** A task with something to do in the current minute. */
export interface DueTask {
  readonly task: Task;
  /** Runs the occurrence, or the backlog of a task that catches up. */
  start(): Promise<RunResult[]>;
}

/** Runs a task now, under its lock, whatever its schedule, filters and pause say. */
export async function runByHand(task: Task): Promise<RunResult> {
  const scheduledAt = Math.floor(task.ledger.session.now());
  const occurrence: Occurrence = { scheduledAt, trigger: 'manual' };
  try {
    // A run by hand never waits for a catch-up, so there is always a result.
    return (await attempt(task, occurrence))!;
  } catch (error) {
    if (!hasCode(error, 'STORE_UNAVAILABLE')) throw error;
    return { ...skip(task, occurrence, 'store-unavailable'), error };
  }
}

/** The tasks that have fallen due since the store's minute began, in order of definition. */
export async function dueThisMinute(scheduler: Scheduler): Promise<DueTask[]> {
  const readings = new Map<Switches, SwitchReading>();
  for (const switches of scheduler.allSwitches()) readings.set(switches, await switches.read());

  return [...scheduler.tasks.values()].flatMap((task): DueTask[] => {
    if (task.isStopped) return [];
    const switches = scheduler.switchesOf(task);
    const { calendar, catchUpMs } = task.definition;
    const reading = readings.get(switches)!;
    const beforeMinute = reading.now - (reading.now % MINUTE) - 1;
    // Where no timer runs, "from now on" takes in the minute that the caller is asking about.
    if (!scheduler.isStarted) task.ledger.startAfter(beforeMinute);

    const [scheduledAt] = lastOccurrences(calendar, beforeMinute, reading.now, 1);
    if (catchUpMs > 0) {
      return [{ task, start: async () => (await catchUp(task, switches, scheduledAt)).results }];
    }
    if (scheduledAt === undefined || scheduledAt <= task.stoppedUntil) return [];
    return [{ task, start: () => runOccurrence(task, scheduledAt, reading) }];
  });
}

async function runOccurrence(task: Task, at: number, reading: SwitchReading): Promise<RunResult[]> {
  const result = await attempt(task, task.occurrence(at, reading.switches));
  return result ? [result] : [];
}
