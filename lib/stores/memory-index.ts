import type { Clock } from '../support/clock.js';
import { SortedEntries } from './shared/sorted-entries.js';
import type {
  CountOptions,
  IndexEntry,
  ListOptions,
  ListResult,
  ReadResult,
  ScanOptions,
  ScanResult,
  ScoredValue,
  StoreIndex,
  SwapResult,
} from './store.js';

export class MemoryIndex implements StoreIndex {
  private readonly collections = new Map<string, SortedEntries<IndexEntry>>();

  constructor(private readonly clock: Pick<Clock, 'now'>) {}

  async read(collection: string, ids: readonly string[]): Promise<ReadResult> {
    const entries = this.entriesOf(collection);
    return { values: ids.map((id) => entries.get(id)?.value), now: this.clock.now() };
  }

  async swap(
    collection: string,
    id: string,
    expected: string | undefined,
    next: ScoredValue | undefined,
  ): Promise<SwapResult> {
    const now = this.clock.now();
    const entries = this.entriesOf(collection);
    const current = entries.get(id)?.value;
    if (current !== expected) return { swapped: false, current, now };
    entries.set(id, next && { id, value: next.value, score: next.score });
    return { swapped: true, now };
  }

  async scan(collection: string, options: ScanOptions): Promise<ScanResult> {
    return { ...this.entriesOf(collection).scan(options), now: this.clock.now() };
  }

  async list(collection: string, options: ListOptions): Promise<ListResult> {
    return { entries: this.entriesOf(collection).list(options), now: this.clock.now() };
  }

  async count(collection: string, options?: CountOptions): Promise<number> {
    return this.entriesOf(collection).count(options);
  }

  private entriesOf(collection: string): SortedEntries<IndexEntry> {
    if (!this.collections.has(collection)) this.collections.set(collection, new SortedEntries());
    return this.collections.get(collection)!;
  }
}
