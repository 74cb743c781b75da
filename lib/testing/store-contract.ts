import { randomUUID } from 'node:crypto';
import type { SchedulingStore } from '../stores/store.js';
import { CHECKS } from './store-contract-checks.js';
import { INDEX_CHECKS } from './store-contract-index.js';

/** One requirement that every store must meet. */
export interface StoreCheck {
  /** What the store must do, worded to follow "it". */
  readonly name: string;
  /** Rejects if the store falls short. Allow it 30 seconds, although most need far less. */
  run(): Promise<void>;
}

/**
 * The checks that every store must pass, for any test runner:
 * `for (const { name, run } of storeContract(() => myStore())) it(name, run, 30_000)`.
 *
 * Each call of `createStore` must give a new store on the same data, as a second replica would have,
 * unless its scope is `process`. The checks need real timers, use keys of their own that start with
 * `contract:`, and close the stores that they asked for. A store with no `index` passes the checks
 * of the index, and those delete the entries that they make.
 */
export function storeContract(
  createStore: () => SchedulingStore | Promise<SchedulingStore>,
): StoreCheck[] {
  return Object.entries({ ...CHECKS, ...INDEX_CHECKS }).map(([name, check]) => ({
    name,
    async run() {
      const store = await createStore();
      let peer = store;
      try {
        if (store.scope !== 'process') peer = await createStore();
        await store.validate?.();
        await check({ store, peer, key: `contract:${randomUUID()}:` });
      } finally {
        await Promise.all([...new Set([store, peer])].map((opened) => opened.close?.()));
      }
    },
  }));
}
