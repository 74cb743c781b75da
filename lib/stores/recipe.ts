import { isPlainObject } from '../support/json.js';
import type { SchedulingStore } from './store.js';

/** Plain data from which another thread can open the same store. It holds secrets: never log it. */
export type Recipe =
  | { readonly driver: 'ioredis'; readonly redis: RedisRecipe; readonly keyPrefix?: string }
  | { readonly driver: '@redis/client'; readonly options: object; readonly keyPrefix?: string }
  | { readonly driver: 'pg'; readonly options: object; readonly table: string }
  | { readonly driver: 'mysql2/promise'; readonly options: object; readonly table: string }
  | { readonly driver: 'memcache-client'; readonly url: string }
  | { readonly driver: 'node:fs'; readonly directory: string };

export interface RedisRecipe {
  readonly options: object;
  readonly url?: string | undefined;
  /** Only a Cluster has them. */
  readonly nodes?: readonly unknown[];
}

interface Attached {
  readonly store: SchedulingStore;
  describe(): Recipe;
}

// An app can load the ESM and the CommonJS build side by side.
const RECIPE = Symbol.for('nestjs-scheduling:recipe');

/** `describe` is called when the recipe is needed, and throws an error that says why it has none. */
export function withRecipe(store: SchedulingStore, describe: () => Recipe): SchedulingStore {
  return Object.defineProperty(store, RECIPE, { value: { store, describe } satisfies Attached });
}

/** Throws an error that says why, if the store has no recipe. */
export function recipeOf(store: SchedulingStore): Recipe {
  const attached = (store as { [RECIPE]?: Attached })[RECIPE];
  // A wrapper can inherit the property, and still keep its data under other keys.
  if (attached?.store !== store) throw new Error('another thread cannot open this kind of store');
  return attached.describe();
}

/**
 * Copies a client's options, less those that are `needless` for a connection. Any other that is not
 * plain data is refused, since leaving it out could lead to another server or skip a check.
 */
export function plainOptions(options: object, needless: readonly string[] = []): object {
  const copy = (value: unknown, name: string): unknown => {
    const isPrimitive = Object(value) !== value && typeof value !== 'symbol';
    if (isPrimitive || ArrayBuffer.isView(value)) return value;
    if (Array.isArray(value)) return value.map((item) => copy(item, name));
    if (isPlainObject(value)) return plainOptions(value, needless);
    throw new Error(`the client's "${name}" option cannot be passed to another thread`);
  };
  // pg makes passwords and keys non-enumerable.
  const names = Object.getOwnPropertyNames(options).filter((name) => !needless.includes(name));
  return Object.fromEntries(names.map((name) => [name, copy(Reflect.get(options, name), name)]));
}
