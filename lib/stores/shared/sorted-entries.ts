import { ALL_PARTITIONS, partitionOf } from '../partitions.js';
import type { CountOptions, ListOptions, ScanOptions } from '../store.js';
import { compareIds, startOfPage } from './index-order.js';
import { SortedList } from './sorted-list.js';

interface Scored {
  readonly id: string;
  readonly score: number;
}

const byId = (a: Scored, b: Scored): number => compareIds(a.id, b.id);
const byScore = (a: Scored, b: Scored): number => a.score - b.score || byId(a, b);

/** One collection in this process's memory, sorted by id and, in each partition, by score. */
export class SortedEntries<Entry extends Scored> {
  private readonly entries = new Map<string, Entry>();
  private readonly ids = new SortedList<Entry>(byId);
  private readonly partitions = ALL_PARTITIONS.map(() => new SortedList<Entry>(byScore));

  get(id: string): Entry | undefined {
    return this.entries.get(id);
  }

  /** Replaces the entry of `id`, or deletes it. */
  set(id: string, next: Entry | undefined): void {
    const previous = this.entries.get(id);
    for (const list of [this.ids, this.partitions[partitionOf(id)]!]) {
      if (previous) list.delete(previous);
      if (next) list.add(next);
    }
    if (next) this.entries.set(id, next);
    else this.entries.delete(id);
  }

  scan({ partitions, through, limit }: ScanOptions): {
    entries: Entry[];
    nextScore: number | undefined;
  } {
    const entries: Entry[] = [];
    for (const entry of this.lowestFirst(partitions)) {
      if (entry.score > through || entries.length >= limit) {
        return { entries, nextScore: entry.score };
      }
      entries.push(entry);
    }
    return { entries, nextScore: undefined };
  }

  list({ prefix = '', after, limit }: ListOptions): Entry[] {
    const start = startOfPage({ prefix, after });
    const entries: Entry[] = [];
    for (const entry of this.ids.from(({ id }) => compareIds(id, start) < 0)) {
      if (entries.length >= limit || !entry.id.startsWith(prefix)) break;
      entries.push(entry);
    }
    return entries;
  }

  count({ through = Infinity }: CountOptions = {}): number {
    const isCounted = ({ score }: Entry): boolean => score <= through;
    return this.partitions.reduce((sum, partition) => sum + partition.count(isCounted), 0);
  }

  private *lowestFirst(partitions: readonly number[]): Generator<Entry> {
    const cursors = partitions.map((partition) => this.partitions[partition]!.from());
    const heads = cursors.map((cursor) => cursor.next().value);
    const scoreAt = (n: number): number => heads[n]?.score ?? Infinity;
    for (;;) {
      const lowest = heads.reduce((best, _, n) => (scoreAt(n) < scoreAt(best) ? n : best), 0);
      const entry = heads[lowest];
      if (entry === undefined) return;
      yield entry;
      heads[lowest] = cursors[lowest]!.next().value;
    }
  }
}
