import { randomInt } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { OnSchedule, type StoredContext, type StoredSchedules } from '../../../lib/index.js';
import { editSchedules, startOf } from '../stored-edits.js';
import { record, trueNow, work } from './process.js';

const LONGEST_RUN_MS = 1500;
/** A call that has failed can no longer change the store after this. */
const IN_DOUBT_MS = 3000;

export class Handlers {
  /** A run that is told to stop throws, so that a timer is resumed. */
  @OnSchedule('skip')
  @OnSchedule('queue', (s) => s.whenOverlapping('queue'))
  @OnSchedule('replace', (s) => s.whenOverlapping('replace'))
  async handle(context: StoredContext<number>) {
    await work(startOf(context), LONGEST_RUN_MS, context.signal);
    context.signal.throwIfAborted();
  }
}

/** Returns a function that ends the editing, and resolves once the last edit is stored. */
export function startEditing(schedules: StoredSchedules): () => Promise<void> {
  const ending = new AbortController();
  const editing = editSchedules({
    storeTime: trueNow,
    between: (lowest, highest) => randomInt(lowest, highest + 1),
    sleep: (delayMs) => delay(delayMs, undefined, { signal: ending.signal }).catch(() => {}),
    record,
    isOver: () => ending.signal.aborted,
    order: (carryOut) =>
      carryOut(schedules).then(
        () => true,
        () => delay(IN_DOUBT_MS, false),
      ),
  });
  return () => (ending.abort(), editing);
}
