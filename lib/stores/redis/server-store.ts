import { withRecipe } from '../recipe.js';
import type { SchedulingStore } from '../store.js';
import type { RedisServer } from './script-runner.js';
import { ScriptStore } from './script-store.js';

export function storeOn(server: RedisServer, name = 'redis', keyPrefix = ''): SchedulingStore {
  const store = new ScriptStore(name, server, keyPrefix);
  const { describe } = server;
  return describe ? withRecipe(store, () => ({ ...describe(), keyPrefix })) : store;
}
