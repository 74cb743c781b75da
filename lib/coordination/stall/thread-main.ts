// The entry point of the stall thread. The build turns it into the text of `threadProgram`.
import { performance } from 'node:perf_hooks';
import { parentPort, workerData } from 'node:worker_threads';
import { openRecipe } from '../../stores/open-recipe.js';
import { realClock } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import { openJobLocks } from './job-locks.js';
import { StallWatch, type WatchHost, type WatchOrder } from './stall-watch.js';
import type { ThreadData, ThreadMessage } from './thread-messages.js';

const data = workerData as ThreadData;
let { recipe } = data;
// In Node all threads count from one origin. In Bun each has its own, also for `hrtime`.
const startedLaterMs = performance.timeOrigin - data.timeOrigin;
const port = parentPort!;
const warn = (message: string): void => port.postMessage(message);
const watches = new Map<string, StallWatch>();
const host: WatchHost = {
  clock: { ...realClock, monotonic: () => realClock.monotonic() + startedLaterMs },
  log: { log: ignore, warn, error: warn },
  openStore: () => openRecipe(recipe),
};

port.on('message', (message: ThreadMessage) => {
  if ('order' in message) return startOrWake(message.order);
  ({ recipe } = message);
  for (const watch of watches.values()) watch.reopen();
});

function startOrWake(order: WatchOrder): void {
  if (watches.has(order.key)) return watches.get(order.key)!.wake();
  const { extension } = order;
  const openStore: WatchHost['openStore'] = () => openJobLocks(recipe, extension!);
  const watch = new StallWatch(order, extension ? { ...host, openStore } : host);
  watches.set(order.key, watch);
  // A rejection ends the thread, and the main thread logs it.
  void watch.run();
}
