import type { Entry, EntryOf } from '../history.js';

/** One stay in user code, pieced together from the history. */
export type Run = EntryOf<'start'> & {
  /** The last time that it found its signal not aborted, if it ever did. */
  heldUntil?: number;
  /** Absent if its process died first. */
  end?: { at: number; signal?: string | undefined };
};

/** All runs, in order of start. */
export function runsIn(history: Entry[]): Run[] {
  const runs = new Map<string, Run>();
  for (const entry of history) {
    if (!('run' in entry)) continue;
    if (entry.type === 'start') runs.set(entry.run, { ...entry });
    const run = runs.get(entry.run)!;
    if (entry.signal === undefined) run.heldUntil = entry.at;
    if (entry.type === 'end') run.end = entry;
  }
  return [...runs.values()];
}

/** A process can stall between its grant and its first line, and then start without the lock. */
export function startedHolding(run: Run) {
  return run.heldUntil !== undefined;
}

export function isScheduled(run: Run) {
  return run.scheduledAt !== undefined;
}

export function groupBy<Item, Key>(items: Item[], keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)!.push(item);
  }
  return groups;
}

export function byKey<Item extends { key: string }>(items: Item[]) {
  return groupBy(items, ({ key }) => key);
}
