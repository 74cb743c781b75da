import type { Clock, Timer } from '../support/clock.js';

export type Expire = () => void;

/**
 * Times out many short calls with one timer. A call expires on the second sweep after it began,
 * so a stalled event loop gets the chance to read its replies before they count as late.
 */
export class Deadlines {
  private young = new Set<Expire>();
  private old = new Set<Expire>();
  private timer: Timer | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly limitMs: number,
  ) {}

  start(expire: Expire): void {
    this.young.add(expire);
    this.timer ??= this.nextSweep();
  }

  finish(expire: Expire): void {
    if (!this.young.delete(expire)) this.old.delete(expire);
    if (this.young.size + this.old.size > 0) return;
    this.timer?.cancel();
    this.timer = undefined;
  }

  private nextSweep(): Timer {
    return this.clock.setTimer(() => this.sweep(), this.limitMs / 2, true);
  }

  private sweep(): void {
    const expired = this.old;
    this.old = this.young;
    this.young = new Set();
    this.timer = this.old.size > 0 ? this.nextSweep() : undefined;
    for (const expire of expired) expire();
  }
}
