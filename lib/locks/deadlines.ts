import type { Clock, Timer } from '../support/clock.js';

export type Expire = () => void;

/**
 * Times out many short calls with one timer. A call expires on the second sweep after it began,
 * so a stalled event loop gets the chance to read its replies before they count as late.
 */
export class Deadlines {
  private readonly young = new Set<Expire>();
  private readonly old = new Set<Expire>();
  private timer: Timer | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly limitMs: number,
  ) {}

  start(expire: Expire): void {
    this.young.add(expire);
    this.timer ??= this.nextSweep();
  }

  /** Whether the call was still open. An expiring call must finish itself. */
  finish(expire: Expire): boolean {
    const wasOpen = this.young.delete(expire) || this.old.delete(expire);
    if (this.young.size + this.old.size === 0) {
      this.timer?.cancel();
      this.timer = undefined;
    }
    return wasOpen;
  }

  private nextSweep(): Timer {
    return this.clock.setTimer(() => this.sweep(), this.limitMs / 2, true);
  }

  private sweep(): void {
    const expired = [...this.old];
    for (const expire of this.young) this.old.add(expire);
    this.young.clear();
    this.timer = this.nextSweep();
    for (const expire of expired) expire();
  }
}
