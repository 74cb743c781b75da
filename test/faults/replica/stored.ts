import { randomInt } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import * as library from '../../../lib/index.js';
import { editSchedules, startOf } from '../stored-edits.js';
import { record, trueNow, work } from './process.js';

const LONGEST_RUN_MS = 1500;
/** A call that has failed can no longer change the store after this. */
const IN_DOUBT_MS = 3000;

/** The upgrade tests run this app on 0.1 too, which has no stored schedules. */
export function handlerProviders() {
  if (!('OnSchedule' in library)) return [];
  class Handlers {
    /** A run that is told to stop throws, so that a timer is resumed. */
    @library.OnSchedule('skip')
    @library.OnSchedule('queue', (s) => s.whenOverlapping('queue'))
    @library.OnSchedule('replace', (s) => s.whenOverlapping('replace'))
    async handle(context: library.StoredContext<number>) {
      await work(startOf(context), LONGEST_RUN_MS, context.signal);
      context.signal.throwIfAborted();
    }
  }
  return [Handlers];
}

/** Returns a function that ends the editing, and resolves once the last edit is stored. */
export function startEditing(schedules: library.StoredSchedules): () => Promise<void> {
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
