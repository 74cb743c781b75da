import { hash } from 'node:crypto';
import type {
  CountOptions,
  ListOptions,
  ListResult,
  ReadResult,
  ScanOptions,
  ScanResult,
  ScoredValue,
  StoreIndex,
  SwapResult,
} from '../store.js';
import { CollectionLog } from './collection-log.js';
import { ensurePrivateDirectory } from './private-directory.js';

const MOST_ATTEMPTS = 1000;

/** The index as a log for each collection. A process keeps the ids and scores of those it uses. */
export class FileIndex implements StoreIndex {
  private readonly root: string;
  private readonly logs = new Map<string, CollectionLog>();

  constructor(private readonly directory: string) {
    this.root = `${directory}/index-v1`;
  }

  async read(collection: string, ids: readonly string[]): Promise<ReadResult> {
    const log = this.logOf(collection);
    return { values: ids.map((id) => valueIn(log, id)), now: Date.now() };
  }

  async swap(
    collection: string,
    id: string,
    expected: string | undefined,
    next: ScoredValue | undefined,
  ): Promise<SwapResult> {
    for (let attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
      const log = this.logOf(collection);
      const current = valueIn(log, id);
      if (current !== expected) return { swapped: false, current, now: Date.now() };
      if (log.replace(id, next)) return { swapped: true, now: Date.now() };
    }
    throw new Error(`Cannot write to "${collection}". Does another program write in ${this.root}?`);
  }

  async scan(collection: string, options: ScanOptions): Promise<ScanResult> {
    const log = this.logOf(collection);
    const { entries, nextScore } = log.entries.scan(options);
    return { entries: entries.map((entry) => log.load(entry)), nextScore, now: Date.now() };
  }

  async list(collection: string, options: ListOptions): Promise<ListResult> {
    const log = this.logOf(collection);
    return { entries: log.entries.list(options).map((entry) => log.load(entry)), now: Date.now() };
  }

  async count(collection: string, options?: CountOptions): Promise<number> {
    return this.logOf(collection).entries.count(options);
  }

  close(): void {
    for (const log of this.logs.values()) log.close();
    this.logs.clear();
  }

  /** The collection's log, read to its end. */
  private logOf(collection: string): CollectionLog {
    for (;;) {
      const log = this.logs.get(collection) ?? this.open(collection);
      if (log.catchUp()) return log;
      this.logs.delete(collection);
      log.close();
    }
  }

  private open(collection: string): CollectionLog {
    ensurePrivateDirectory(this.directory);
    ensurePrivateDirectory(this.root);
    const log = CollectionLog.open(`${this.root}/${hash('sha256', collection)}`);
    this.logs.set(collection, log);
    return log;
  }
}

function valueIn(log: CollectionLog, id: string): string | undefined {
  const entry = log.entries.get(id);
  return entry && log.load(entry).value;
}
