import { setMaxListeners } from 'node:events';
import type { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { checkOptions, readText } from '../../support/options.js';
import { chunks } from '../shared/chunks.js';
import { Connection } from '../shared/connection.js';
import { EstimatedClock } from '../shared/estimated-clock.js';
import { KeyOrderedStore, type UnorderedStore } from '../shared/key-order.js';
import { refuseTarget, type Usage } from '../shared/url.js';
import type { ReadResult, SchedulingStore, SwapResult } from '../store.js';
import { holding, type Item, KEYS_PER_GET, newItem, Table } from './table.js';

/** Options of `dynamodbStore`. */
export interface DynamodbStoreOptions {
  /** A table whose partition key is the string `id`. The default is `scheduling_store`. */
  table?: string;
}

const USAGE: Usage = {
  factory: 'dynamodbStore',
  takes: 'a DynamoDBClient of @aws-sdk/client-dynamodb',
};
const CHECK_CLOCK_EVERY_MS = 60_000;

class DynamodbStore implements UnorderedStore {
  readonly name = 'dynamodb';
  readonly scope = 'cluster';
  private readonly connection: Connection<Table>;
  private readonly clock = new EstimatedClock(
    () => this.use((table) => table.time()),
    CHECK_CLOCK_EVERY_MS,
  );

  constructor(
    client: DynamoDBClient,
    private readonly tableName: string,
  ) {
    this.connection = new Connection('DynamoDB', () => {
      const requests = new AbortController();
      setMaxListeners(0, requests.signal);
      return {
        client: new Table(client, tableName, requests.signal),
        close: () => requests.abort(),
      };
    });
  }

  async read(keys: readonly string[]): Promise<ReadResult> {
    // An empty read must still find out that the service is down.
    if (keys.length === 0) await this.use((table) => table.time());
    const items = await this.fetch(keys);
    const now = await this.clock.now();
    return { values: keys.map((key) => liveValue(items.get(key), now)), now };
  }

  async swap(
    key: string,
    expected: string | undefined,
    next: string,
    ttlMs: number,
  ): Promise<SwapResult> {
    for (;;) {
      const now = await this.clock.now();
      const item = newItem(next, now + ttlMs);
      const outcome = await this.use((table) => table.put(key, item, holding(expected, now)));
      if (outcome === 'written') return { swapped: true, now: await this.clock.now() };
      const held = (await this.fetch([key])).get(key);
      const later = await this.clock.now();
      // The SDK sends a request again when its reply is lost, and it then fails against itself.
      if (held?.writeId === item.writeId) return { swapped: true, now: later };
      if (outcome === 'unknown') {
        throw new Error(`A write of "${key}" was sent twice, and may have landed.`);
      }
      const current = liveValue(held, later);
      if (current !== expected) return { swapped: false, current, now: later };
    }
  }

  async write(key: string, value: string, ttlMs: number): Promise<void> {
    const item = newItem(value, (await this.clock.now()) + ttlMs);
    await this.use((table) => table.put(key, item));
  }

  unref(): void {
    this.connection.unref();
  }

  async close(): Promise<void> {
    this.clock.stop();
    this.connection.close();
  }

  private async fetch(keys: readonly string[]): Promise<Map<string, Item>> {
    const parts = chunks([...new Set(keys)], KEYS_PER_GET);
    const found = await Promise.all(parts.map((part) => this.use((table) => table.get(part))));
    return new Map(found.flat());
  }

  private use<Result>(request: (table: Table) => Promise<Result>): Promise<Result> {
    return this.connection.use(request).catch((cause: unknown) => {
      if ((cause as Error | undefined)?.name !== 'ResourceNotFoundException') throw cause;
      const fix = 'Check the region, or create it as docs/stores.md shows.';
      throw new Error(`DynamoDB has no table "${this.tableName}". ${fix}`, { cause });
    });
  }
}

function liveValue(item: Item | undefined, now: number): string | undefined {
  return item !== undefined && item.expiresAt > now ? item.value : undefined;
}

/** Keeps everything in a DynamoDB table that you have created. It never destroys your client. */
export function dynamodbStore(
  client: DynamoDBClient,
  options: DynamodbStoreOptions = {},
): SchedulingStore {
  if (typeof client?.send !== 'function') refuseTarget(USAGE, 'it was given something else');
  checkOptions('dynamodbStore()', options, ['table']);
  const table = readText('The table of dynamodbStore()', options.table ?? 'scheduling_store');
  return new KeyOrderedStore(new DynamodbStore(client, table));
}
