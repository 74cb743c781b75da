import { setImmediate as nextTurn } from 'node:timers/promises';
import type { StoreSession } from '../../locks/store-session.js';
import { StoredRecord } from '../../locks/stored-record.js';
import type { Task } from '../task.js';

/** How many tasks are handled before the event loop gets a turn. */
export const SLICE_SIZE = 128;

/** Hands `items` to `handle` a slice at a time, so that the app stays responsive. */
export async function inSlices<T>(
  items: Iterable<T>,
  handle: (slice: T[]) => unknown,
): Promise<void> {
  let slice: T[] = [];
  for (const item of items) {
    if (slice.length === SLICE_SIZE) {
      await handle(slice);
      await nextTurn();
      slice = [];
    }
    slice.push(item);
  }
  if (slice.length > 0) await handle(slice);
}

/** Reads the tasks' records in one call, and resolves to the store's time. */
export async function refreshRecords(
  session: StoreSession,
  tasks: readonly Task[],
): Promise<number> {
  const records = tasks.map((task) => task.ledger.record);
  const { now } = await StoredRecord.readAll(session, records, (index, error) =>
    tasks[index]!.reportStoreError(error),
  );
  return now;
}
