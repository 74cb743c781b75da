import type { Clock } from '../support/clock.js';

/**
 * This process's waiters for one lock, in order of arrival. Only the first talks to the store, so
 * a thousand waiters cost it no more than one.
 */
export class LocalLine {
  private readonly waiters = new Set<Waiter>();

  get first(): Waiter | undefined {
    return this.waiters.values().next().value;
  }

  join(waiter: Waiter): void {
    this.waiters.add(waiter);
  }

  leave(waiter: Waiter): void {
    const wasFirst = this.first === waiter;
    this.waiters.delete(waiter);
    if (wasFirst) this.first?.wake();
  }
}

/** Rests between attempts, and can be woken early. */
export class Waiter {
  private endRest: (() => void) | undefined;
  private wasWoken = false;

  constructor(private readonly clock: Clock) {}

  /** Returns at once if a wake-up came since the last rest. */
  async rest(limitMs: number): Promise<void> {
    if (!this.wasWoken) {
      const timer = this.clock.setTimer(this.wake, limitMs, true);
      const asleep = new Promise<void>((resolve) => (this.endRest = resolve));
      this.clock.noteSleep?.(asleep);
      await asleep;
      timer.cancel();
    }
    this.wasWoken = false;
  }

  readonly wake = (): void => {
    this.wasWoken = true;
    this.endRest?.();
  };
}
