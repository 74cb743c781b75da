import { type Entry, type EntryOf, ofType } from '../history.js';

/** One stay in user code, pieced together from the history. */
export type Run = EntryOf<'start'> & {
  /** The last time that it found its signal not aborted, if it ever did. */
  heldUntil?: number;
  /** The last checkpoint that it knew to be stored. */
  saved?: number;
  /** The request that it ran for, if it was part of a backfill. */
  backfill?: EntryOf<'backfill'> | undefined;
  /** Absent if its process died first. */
  end?: { at: number; signal?: string | undefined };
};

/** All runs, in order of start. */
export function runsIn(history: Entry[]): Run[] {
  const runs = new Map<string, Run>();
  const backfills = ofType(history, 'backfill');
  const backfillOf = ({ key, scheduledAt = NaN }: EntryOf<'start'>) =>
    backfills.find((one) => one.key === key && one.from <= scheduledAt && scheduledAt <= one.to);
  for (const entry of history) {
    if (!('run' in entry)) continue;
    if (entry.type === 'start') runs.set(entry.run, { ...entry, backfill: backfillOf(entry) });
    const run = runs.get(entry.run)!;
    if (entry.type === 'checkpoint') run.saved = entry.value;
    else if (entry.signal === undefined) run.heldUntil = entry.at;
    if (entry.type === 'end') run.end = entry;
  }
  return [...runs.values()];
}

/** A process can stall between its grant and its first line, and then start without the lock. */
export function startedHolding(run: Run) {
  return run.heldUntil !== undefined;
}

/** Whether it is for an occurrence of the live schedule. */
export function isScheduled(run: Run) {
  return run.scheduledAt !== undefined && !run.backfill;
}

export function isResumable(run: Run) {
  return run.resumed !== undefined;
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
