// The entry point of the stall thread. The build turns it into the text of `threadProgram`.
import { parentPort, workerData } from 'node:worker_threads';
import { openRecipe } from '../../stores/open-recipe.js';
import { realClock } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import { StallWatch, type WatchHost, type WatchOrder } from './stall-watch.js';
import type { ThreadData } from './worker-thread.js';

const { recipe, clockOrigin } = workerData as ThreadData;
const port = parentPort!;
const warn = (message: string): void => port.postMessage(message);
const watches = new Map<string, StallWatch>();
const host: WatchHost = {
  clock: { ...realClock, monotonic: () => Number(process.hrtime.bigint()) / 1e6 - clockOrigin },
  log: { log: ignore, warn, error: warn },
  openStore: () => openRecipe(recipe),
};

port.on('message', (order: WatchOrder) => {
  if (watches.has(order.key)) return watches.get(order.key)!.wake();
  const watch = new StallWatch(order, host);
  watches.set(order.key, watch);
  // A rejection ends the thread, and the main thread logs it.
  void watch.run();
});
