import { realSetImmediate } from './clock.js';

/** How many items are handled before the event loop gets a turn. */
const SLICE_SIZE = 128;

/** Gives the event loop a turn, also under a test's fake timers. */
export function nextTurn(): Promise<void> {
  return new Promise((resolve) => realSetImmediate(resolve));
}

/** Hands `items` to `handle` a slice at a time, so that the app stays responsive. */
export async function inSlices<T>(
  items: Iterable<T>,
  handle: (slice: T[]) => unknown,
  size = SLICE_SIZE,
): Promise<void> {
  let slice: T[] = [];
  for (const item of items) {
    if (slice.length === size) {
      await handle(slice);
      await nextTurn();
      slice = [];
    }
    slice.push(item);
  }
  if (slice.length > 0) await handle(slice);
}
