import type { Recipe } from '../../stores/recipe.js';
import type { WatchOrder } from './stall-watch.js';

/** What the thread starts with. It goes through memory, so no other process sees its secrets. */
export interface ThreadData {
  readonly recipe: Recipe;
  readonly packages: Readonly<Record<string, string>>;
  /** The main thread's `performance.timeOrigin`. */
  readonly timeOrigin: number;
}

/** An order to watch, or a recipe that replaces the last. */
export type ThreadMessage = { readonly order: WatchOrder } | { readonly recipe: Recipe };
