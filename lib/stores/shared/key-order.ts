import { settlesWithin, systemClock } from '../../support/clock.js';
import type { ReadResult, SchedulingStore, StoreIndex, SwapResult } from '../store.js';
import { CLOSE_GRACE_MS } from './connection.js';
import { entryKey } from './index-order.js';

/** A store that runs its calls side by side, and whose `close` fails those in flight. */
export type UnorderedStore = SchedulingStore & Required<Pick<SchedulingStore, 'unref' | 'close'>>;

/**
 * Holds a call back until earlier changes of its key have ended. If one of them fails, so do those
 * behind it, which keeps an outage from building a queue.
 */
export class KeyOrderedStore implements SchedulingStore {
  readonly name: string;
  readonly scope: SchedulingStore['scope'];
  readonly index: StoreIndex | undefined;
  private readonly lastChanges = new Map<string, Promise<unknown>>();

  constructor(private readonly store: UnorderedStore) {
    this.name = store.name;
    this.scope = store.scope;
    this.index = store.index && this.ordered(store.index);
  }

  read(keys: readonly string[]): Promise<ReadResult> {
    return this.afterChanges(keys, () => this.store.read(keys));
  }

  swap(
    key: string,
    expected: string | undefined,
    next: string,
    ttlMs: number,
  ): Promise<SwapResult> {
    return this.inTurn(key, () => this.store.swap(key, expected, next, ttlMs));
  }

  write(key: string, value: string, ttlMs: number): Promise<void> {
    return this.inTurn(key, () => this.store.write(key, value, ttlMs));
  }

  unref(): void {
    this.store.unref();
  }

  async close(): Promise<void> {
    await settlesWithin(systemClock, CLOSE_GRACE_MS, Promise.allSettled(this.lastChanges.values()));
    await this.store.close();
  }

  private ordered(index: StoreIndex): StoreIndex {
    return {
      read: (collection, ids) =>
        this.afterChanges(
          ids.map((id) => entryKey(collection, id)),
          () => index.read(collection, ids),
        ),
      swap: (collection, id, expected, next) =>
        this.inTurn(entryKey(collection, id), () => index.swap(collection, id, expected, next)),
      scan: (collection, options) => index.scan(collection, options),
      list: (collection, options) => index.list(collection, options),
      count: (collection, options) => index.count(collection, options),
      checkDurable: index.checkDurable?.bind(index),
    };
  }

  private async afterChanges(
    keys: readonly string[],
    read: () => Promise<ReadResult>,
  ): Promise<ReadResult> {
    const ahead = keys.flatMap((key) => this.lastChanges.get(key) ?? []);
    if (ahead.length > 0) await Promise.all(ahead);
    return read();
  }

  private inTurn<Result>(key: string, change: () => Promise<Result>): Promise<Result> {
    const result = this.lastChanges.get(key)?.then(change) ?? change();
    const forget = (): void => {
      if (this.lastChanges.get(key) === result) this.lastChanges.delete(key);
    };
    this.lastChanges.set(key, result);
    result.then(forget, forget);
    return result;
  }
}
