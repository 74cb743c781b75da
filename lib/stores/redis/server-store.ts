import { type Recipe, withRecipe } from '../recipe.js';
import type { SchedulingStore } from '../store.js';
import type { RedisServer } from './script-runner.js';
import { ScriptStore } from './script-store.js';

/** A server that may be able to say how another thread reaches it. */
export interface DescribedServer extends RedisServer {
  readonly describe?: () => Recipe;
}

export function storeOn(server: DescribedServer, name = 'redis', keyPrefix = ''): SchedulingStore {
  const store = new ScriptStore(name, server, keyPrefix);
  const { describe } = server;
  return describe ? withRecipe(store, () => ({ ...describe(), keyPrefix })) : store;
}
