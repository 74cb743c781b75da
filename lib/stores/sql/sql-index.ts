import { Batcher, type Waiting } from '../shared/batcher.js';
import type { Connection } from '../shared/connection.js';
import { compareIds, highestScore, lowestScore, startOfPage } from '../shared/index-order.js';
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
} from '../store.js';
import { fromHex, LONGEST_BATCHED_TEXT, type Snapshot, toHex } from './dialect.js';
import type { ChangeKind, EntryChange, IndexDialect } from './index-dialect.js';
import { answerReads, type PendingRead, READ_LIMITS } from './reads.js';
import { type Query, runOnTable, type Statement } from './statement.js';

interface CollectionRead extends PendingRead {
  readonly collection: string;
}

interface Outcome {
  readonly isMade: boolean;
  readonly now: number | undefined;
}

interface PendingChange extends EntryChange, Waiting {
  resolve(outcome: Outcome): void;
}

interface Selection {
  readonly entries: IndexEntry[];
  /** What the row that is no entry holds, if there is one. */
  readonly number: number | undefined;
  readonly now: number;
}

/** No byte of UTF-8 is as high, so every id that starts with a prefix is below the prefix and this. */
const HIGHEST_BYTE = 'ff';

/** The index as a second table. Its caller must keep two swaps of one entry from overlapping. */
export class SqlIndex<Result> implements StoreIndex {
  private readonly reads: Batcher<CollectionRead>;
  private readonly changes: Record<ChangeKind | 'long', Batcher<PendingChange>>;

  constructor(
    private readonly dialect: IndexDialect<Result>,
    private readonly connection: Connection<Query<Result>>,
  ) {
    const batcher = (size: number, concurrency: number): Batcher<PendingChange> =>
      new Batcher({ size, concurrency }, (batch) => this.apply(batch));
    this.reads = new Batcher(READ_LIMITS, (batch) => this.readBatch(batch));
    this.changes = {
      create: batcher(dialect.batchSize, 2),
      replace: batcher(dialect.batchSize, 2),
      delete: batcher(dialect.batchSize, 2),
      long: batcher(1, 1),
    };
  }

  get batchers(): Pick<Batcher<Waiting>, 'rejectWaiting'>[] {
    return [this.reads, ...Object.values(this.changes)];
  }

  read(collection: string, ids: readonly string[]): Promise<ReadResult> {
    return new Promise((resolve, reject) =>
      this.reads.add({ collection, keys: ids, resolve, reject }),
    );
  }

  async swap(
    collection: string,
    id: string,
    expected: string | undefined,
    next: ScoredValue | undefined,
  ): Promise<SwapResult> {
    const changesNothing = expected === undefined && next === undefined;
    for (;;) {
      if (!changesNothing) {
        const { isMade, now } = await this.change({ collection, id, expected, next });
        if (isMade) return { swapped: true, now: now ?? (await this.read(collection, [])).now };
      }
      const { values, now } = await this.read(collection, [id]);
      // If the entry has come to hold what was expected, the failure is no longer the answer.
      if (values[0] !== expected) return { swapped: false, current: values[0], now };
      if (changesNothing) return { swapped: true, now };
    }
  }

  async scan(collection: string, { partitions, through, limit }: ScanOptions): Promise<ScanResult> {
    const oneMore = { partitions, through: highestScore(through), limit: limit + 1 };
    const { entries, number, now } = await this.select(this.dialect.byScore(collection, oneMore));
    const [next] = entries.sort((a, b) => a.score - b.score).splice(limit);
    return { entries, nextScore: lowestScore([next?.score, number]), now };
  }

  async list(collection: string, options: ListOptions): Promise<ListResult> {
    const start = toHex(startOfPage(options));
    const end = toHex(options.prefix ?? '') + HIGHEST_BYTE;
    const sql = this.dialect.byRange(collection, start, end, options.limit);
    const { entries, now } = await this.select(sql);
    return { entries: entries.sort((a, b) => compareIds(a.id, b.id)), now };
  }

  async count(collection: string, { through }: CountOptions = {}): Promise<number> {
    return (await this.select(this.dialect.count(collection, highestScore(through)))).number!;
  }

  private change(change: EntryChange): Promise<Outcome> {
    const length = (change.next?.value.length ?? 0) + (change.expected?.length ?? 0);
    const batcher = this.changes[length > LONGEST_BATCHED_TEXT ? 'long' : kindOf(change)];
    return new Promise((resolve, reject) => batcher.add({ ...change, resolve, reject }));
  }

  private async apply(batch: PendingChange[]): Promise<void> {
    // Every process locks rows in the same order, so batches cannot deadlock each other.
    batch.sort((a, b) => compareIds(a.collection, b.collection) || compareIds(a.id, b.id));
    const kind = kindOf(batch[0]!);
    const { made, now } = await this.run((query) => this.dialect.apply(query, kind, batch));
    batch.forEach(({ resolve }, position) => resolve({ isMade: made.has(position), now }));
  }

  private async readBatch(batch: CollectionRead[]): Promise<void> {
    for (const collection of new Set(batch.map((read) => read.collection))) {
      const reads = batch.filter((read) => read.collection === collection);
      await answerReads(reads, (ids) => this.selectByIds(collection, ids));
    }
  }

  private async selectByIds(collection: string, ids: string[]): Promise<Snapshot> {
    // No entry has the empty id, so asking for that only tells the time.
    const sql = this.dialect.byIds(collection, ids.length > 0 ? ids : ['']);
    const { entries, now } = await this.select(sql);
    return { values: new Map(entries.map(({ id, value }) => [id, value])), now };
  }

  private async select(sql: string): Promise<Selection> {
    const { rows, now } = await this.run((query) => this.dialect.select(query, sql));
    const entries: IndexEntry[] = [];
    let number: number | undefined;
    for (const [id, score, value] of rows) {
      if (id !== null) {
        entries.push({ id: fromHex(id), value: fromHex(value!), score: Number(score) });
      } else if (score !== null) number = Number(score);
    }
    return { entries, number, now };
  }

  private run<Answer>(statement: Statement<Result, Answer>): Promise<Answer> {
    return this.connection.use((query) => runOnTable(this.dialect, query, statement));
  }
}

function kindOf({ expected, next }: EntryChange): ChangeKind {
  if (expected === undefined) return 'create';
  return next === undefined ? 'delete' : 'replace';
}
