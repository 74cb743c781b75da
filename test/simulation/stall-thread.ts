import type { StallThread } from '../../lib/coordination/stall/keeper.js';
import type {
  StallWatch,
  WatchHost,
  WatchOrder,
} from '../../lib/coordination/stall/stall-watch.js';
import type { Library } from './library.js';

/** Runs the library's own `StallWatch`, as its worker thread does. */
export class SimulatedStallThread implements StallThread {
  readonly isUsable = true;
  private readonly watches = new Map<string, StallWatch>();

  constructor(
    private readonly library: Library,
    private readonly host: WatchHost,
  ) {}

  watch(order: WatchOrder): void {
    if (this.watches.has(order.key)) return this.watches.get(order.key)!.wake();
    const watch = new this.library.StallWatch(order, this.host);
    this.watches.set(order.key, watch);
    void watch.run();
  }

  stop(): void {
    for (const watch of this.watches.values()) watch.stop();
  }
}
