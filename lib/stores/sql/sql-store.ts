import { systemClock } from '../../support/clock.js';
import { Batcher, type Waiting } from '../shared/batcher.js';
import { Connection, type OpenSession } from '../shared/connection.js';
import { KeyOrderedStore, type UnorderedStore } from '../shared/key-order.js';
import type { ReadResult, SchedulingStore, SwapResult } from '../store.js';
import { withDatabase } from './database.js';
import { type RowChange, type Dialect, LONGEST_BATCHED_TEXT } from './dialect.js';
import { answerReads, type PendingRead, READ_LIMITS } from './reads.js';
import { SqlIndex } from './sql-index.js';
import { type Query, runOnTable, type Statement } from './statement.js';

interface Outcome {
  readonly isWritten: boolean;
  readonly now: number | undefined;
}

interface PendingChange extends RowChange, Waiting {
  resolve(outcome: Outcome): void;
}

const SWEEP_EVERY_MS = 5 * 60_000;
const ROWS_PER_SWEEP = 1000;

class SqlStore<Result> implements UnorderedStore {
  readonly name: string;
  readonly scope = 'cluster';
  readonly index: SqlIndex<Result>;
  readonly connection: Connection<Query<Result>>;
  private readonly reads: Batcher<PendingRead>;
  private readonly changes: Batcher<PendingChange>;
  private readonly longChanges: Batcher<PendingChange>;
  private sweptAt = -Infinity;
  private isSweeping = false;

  constructor(
    private readonly dialect: Dialect<Result>,
    open: OpenSession<Query<Result>>,
  ) {
    const apply = (batch: PendingChange[]): Promise<void> => this.apply(batch);
    this.name = dialect.name;
    this.connection = new Connection('The database', open);
    this.index = new SqlIndex(dialect.index, this.connection);
    this.reads = new Batcher(READ_LIMITS, (batch) => this.select(batch));
    this.changes = new Batcher({ size: dialect.batchSize, concurrency: 3 }, apply);
    this.longChanges = new Batcher({ size: 1, concurrency: 1 }, apply);
  }

  read(keys: readonly string[]): Promise<ReadResult> {
    return new Promise((resolve, reject) => this.reads.add({ keys, resolve, reject }));
  }

  async swap(
    key: string,
    expected: string | undefined,
    next: string,
    ttlMs: number,
  ): Promise<SwapResult> {
    for (;;) {
      const outcome = await this.change({ key, isWrite: false, expected, next, ttlMs });
      if (outcome.isWritten) {
        return { swapped: true, now: outcome.now ?? (await this.read([])).now };
      }
      const { values, now } = await this.read([key]);
      // If the key has come to hold what was expected, the failure is no longer the answer.
      if (values[0] !== expected) return { swapped: false, current: values[0], now };
    }
  }

  async write(key: string, next: string, ttlMs: number): Promise<void> {
    await this.change({ key, isWrite: true, expected: undefined, next, ttlMs });
  }

  unref(): void {
    this.connection.unref();
  }

  async close(): Promise<void> {
    this.isSweeping = false;
    await this.connection.drain();
    const closed = new Error(`The ${this.name} store was closed.`);
    for (const batcher of [this.reads, this.changes, this.longChanges, ...this.index.batchers]) {
      batcher.rejectWaiting(closed);
    }
    this.connection.close();
  }

  private change(change: RowChange): Promise<Outcome> {
    const length = change.next.length + (change.expected?.length ?? 0);
    const batcher = length > LONGEST_BATCHED_TEXT ? this.longChanges : this.changes;
    return new Promise((resolve, reject) => batcher.add({ ...change, resolve, reject }));
  }

  private select(batch: PendingRead[]): Promise<void> {
    return answerReads(batch, (keys) => this.run((query) => this.dialect.select(query, keys)));
  }

  private async apply(batch: PendingChange[]): Promise<void> {
    // Every process locks rows in the same order, so batches cannot deadlock each other.
    batch.sort((a, b) => (a.key < b.key ? -1 : 1));
    const { written, now } = await this.run((query) => this.dialect.apply(query, batch));
    for (const { key, resolve } of batch) resolve({ isWritten: written.has(key), now });
    if (systemClock.monotonic() - this.sweptAt > SWEEP_EVERY_MS) void this.sweep();
  }

  private run<Answer>(statement: Statement<Result, Answer>): Promise<Answer> {
    return this.connection.use((query) => runOnTable(this.dialect, query, statement));
  }

  private async sweep(): Promise<void> {
    this.sweptAt = systemClock.monotonic();
    this.isSweeping = true;
    try {
      while (this.isSweeping) {
        const deleted = await this.run((query) => this.dialect.sweep(query, ROWS_PER_SWEEP));
        if (deleted < ROWS_PER_SWEEP) return;
      }
    } catch {
      // Expired rows are absent whether swept or not, and the next sweep tries again.
    }
  }
}

/** Batches reads and changes, creates the table when it is missed, and sweeps it now and then. */
export function sqlStore<Result>(
  dialect: Dialect<Result>,
  open: OpenSession<Query<Result>>,
): SchedulingStore {
  const store = new SqlStore(dialect, open);
  const { name, table, codes } = dialect;
  const use = store.connection.use.bind(store.connection);
  // Taking turns also keeps a key from appearing twice in one statement.
  return withDatabase(new KeyOrderedStore(store), { name, table, codes, use });
}
