import { ALL_PARTITIONS, partitionOf } from '../partitions.js';
import { Batcher, type Waiting } from '../shared/batcher.js';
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
import { type Parts, partsOf } from './reply.js';
import { refuseEviction } from './durability.js';
import { COUNT, ENTRIES, LIST_IDS, SCAN, SWAP } from './script-index-lua.js';
import { BATCH_LIMITS, type ScriptRunner } from './script-runner.js';
import { escape, unescape } from './script-text.js';

/** A hash of values, a sorted set of scores, and a sorted set that orders the ids as text. */
type PartitionKeys = readonly [values: string, scores: string, ids: string];

/** A swap, or a read of one entry, which ends as a swap that failed. */
interface Operation extends Waiting {
  readonly keys: PartitionKeys;
  /** The id, the expected value, the next one and its score, as the script reads them. */
  readonly fields: string;
  resolve(result: SwapResult): void;
}

/** The index in Redis, with three keys for each partition of a collection. */
export class ScriptIndex implements StoreIndex {
  readonly batcher = new Batcher<Operation>(BATCH_LIMITS, (batch) =>
    this.runner.sendBySlot(
      batch,
      ({ keys }) => keys[0],
      (group) => this.sendTogether(group),
    ),
  );
  private readonly keysByCollection = new Map<string, PartitionKeys[]>();

  constructor(private readonly runner: ScriptRunner) {}

  async read(collection: string, ids: readonly string[]): Promise<ReadResult> {
    // No entry has the empty id, so asking for that only tells the time.
    const results = await Promise.all(
      (ids.length > 0 ? ids : ['']).map((id) => this.enqueue(collection, id, '\0\0?')),
    );
    return { values: ids.map((_, n) => results[n]!.current), now: results[0]!.now };
  }

  swap(
    collection: string,
    id: string,
    expected: string | undefined,
    next: ScoredValue | undefined,
  ): Promise<SwapResult> {
    const change = `${escape(expected ?? '')}\0${escape(next?.value ?? '')}\0${next?.score ?? ''}`;
    return this.enqueue(collection, id, change);
  }

  async scan(collection: string, { partitions, through, limit }: ScanOptions): Promise<ScanResult> {
    const replies = await this.askPartitions(collection, partitions, (group) => {
      // A Cluster answers for each partition apart, and asking each for all would waste the most.
      const share = Math.ceil((limit * group.length) / partitions.length);
      const keys = group.flatMap(([values, scores]) => [values, scores]);
      return this.evaluate(SCAN, keys, [highestScore(through), share]);
    });
    const entries = replies.flatMap((reply) => entriesIn(reply.slice(2)));
    const [next] = entries.sort((a, b) => a.score - b.score).splice(limit);
    const nextScores = replies.map(([, score]) => (score === '' ? undefined : Number(score)));
    const now = await this.runner.timeOf(replies[0]!);
    return { entries, nextScore: lowestScore([next?.score, ...nextScores]), now };
  }

  async list(collection: string, { prefix = '', after, limit }: ListOptions): Promise<ListResult> {
    const range = [escape(startOfPage({ prefix, after })), escape(prefix), limit];
    const replies = await this.askPartitions(collection, ALL_PARTITIONS, (group) =>
      this.evaluate(
        LIST_IDS,
        group.map(([, , ids]) => ids),
        range,
      ),
    );
    const found = replies.flatMap((reply) => reply.slice(1).map((id) => unescape(id as string)));
    const ids = found.sort(compareIds).slice(0, limit);
    const entries = await this.entriesOf(collection, ids);
    if (ids.length < limit || entries.length === limit) {
      return { entries, now: await this.runner.timeOf(replies[0]!) };
    }
    // Some were deleted meanwhile, and a short page would pass for the last.
    const rest = { prefix, after: ids.at(-1), limit: limit - entries.length };
    const { entries: more, now } = await this.list(collection, rest);
    return { entries: [...entries, ...more], now };
  }

  async count(collection: string, { through }: CountOptions = {}): Promise<number> {
    const counts = await this.askPartitions(collection, ALL_PARTITIONS, (group) =>
      this.evaluate(
        COUNT,
        group.map(([, scores]) => scores),
        [highestScore(through)],
      ),
    );
    return counts.reduce((sum, [count]) => sum + Number(count), 0);
  }

  checkDurable(): Promise<void> {
    return refuseEviction(this.runner);
  }

  private enqueue(collection: string, id: string, change: string): Promise<SwapResult> {
    const keys = this.keysOf(collection, partitionOf(id));
    const fields = `${escape(id)}\0${change}\0`;
    return new Promise((resolve, reject) => this.batcher.add({ keys, fields, resolve, reject }));
  }

  private sendTogether(batch: Operation[]): Promise<void> {
    const keys: string[] = [];
    const starts = new Map<PartitionKeys, number>();
    let packed = '';
    for (const { keys: own, fields } of batch) {
      if (!starts.has(own)) {
        starts.set(own, keys.length + 1);
        keys.push(...own);
      }
      packed += `${starts.get(own)}\0${fields}`;
    }
    return this.runner.runBatch(this.encode(SWAP, keys, [packed]), (reports) => {
      for (const operation of batch) operation.resolve(reports.nextSwap(operation));
    });
  }

  private async entriesOf(collection: string, ids: readonly string[]): Promise<IndexEntry[]> {
    if (ids.length === 0) return [];
    const keysOf = (id: string): string[] => this.keysOf(collection, partitionOf(id)).slice(0, 2);
    const groups = await this.runner.group(ids, (id) => keysOf(id)[0]!);
    const replies = await Promise.all(
      groups.map((group) => this.evaluate(ENTRIES, group.flatMap(keysOf), group.map(escape))),
    );
    const entries = replies.flatMap((reply) => entriesIn(reply.slice(1)));
    return entries.sort((a, b) => compareIds(a.id, b.id));
  }

  /** Calls `ask` once on a single server, and once for each slot in cluster mode. */
  private async askPartitions(
    collection: string,
    partitions: readonly number[],
    ask: (group: PartitionKeys[]) => Promise<Parts>,
  ): Promise<Parts[]> {
    const keys = partitions.map((partition) => this.keysOf(collection, partition));
    return Promise.all((await this.runner.group(keys, ([values]) => values)).map(ask));
  }

  private async evaluate(script: string, keys: string[], args: Parts): Promise<Parts> {
    return partsOf(await this.runner.evaluate(this.encode(script, keys, args)));
  }

  private encode(script: string, keys: string[], args: Parts): string[] {
    const prefixed = keys.map((key) => this.runner.keyPrefix + key);
    return [script, String(keys.length), ...prefixed, ...args.map(String)];
  }

  private keysOf(collection: string, partition: number): PartitionKeys {
    if (!this.keysByCollection.has(collection)) {
      this.keysByCollection.set(
        collection,
        ALL_PARTITIONS.map((each) => partitionKeys(collection, each)),
      );
    }
    return this.keysByCollection.get(collection)![partition]!;
  }
}

/** The hash tag keeps the three in one slot. A brace in the collection's name could undo that. */
function partitionKeys(collection: string, partition: number): PartitionKeys {
  const stem = `${collection.replace(/[%{]/g, encodeURIComponent)}:{${partition}}`;
  return [`${stem}:values`, `${stem}:scores`, `${stem}:ids`];
}

/** Reads an id, a score and a value for each entry. */
function entriesIn(parts: Parts): IndexEntry[] {
  return Array.from({ length: parts.length / 3 }, (_, n) => ({
    id: unescape(parts[3 * n] as string),
    value: unescape(parts[3 * n + 2] as string),
    score: Number(parts[3 * n + 1]),
  }));
}
