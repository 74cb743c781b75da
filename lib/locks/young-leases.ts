import { Bag, type Bagged } from '../support/bag.js';
import type { Clock, Timer } from '../support/clock.js';

/** A lease that has yet to start its timer. */
export interface YoungLease extends Bagged {
  startTimer(): void;
}

/** Well before the shortest lease is due for renewal. */
const SWEEP_MS = 20;

/** Most leases end within moments, so only those that live to the next sweep pay for a timer. */
export class YoungLeases {
  private readonly leases = new Bag<YoungLease>();
  private timer: Timer | undefined;

  constructor(private readonly clock: Clock) {}

  add(lease: YoungLease): void {
    this.leases.add(lease);
    this.timer ??= this.clock.setTimer(() => this.sweep(), SWEEP_MS);
  }

  delete(lease: YoungLease): void {
    this.leases.delete(lease);
  }

  private sweep(): void {
    this.timer = undefined;
    for (const lease of this.leases.toArray()) {
      this.leases.delete(lease);
      lease.startTimer();
    }
  }
}
