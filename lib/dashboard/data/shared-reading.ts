import type { Clock } from '../../support/clock.js';

/** A reading that takes less than this is not worth keeping. */
const QUICK_MS = 100;
const REUSE_PER_MS = 5;

/**
 * A reading that takes longer the more there is to read. Polls share it while it is under way, and
 * afterwards for five times as long as it took, so that open pages cannot keep the app busy.
 */
export class SharedReading<T> {
  private value: Promise<T> | undefined;
  private reusableUntil = 0;

  constructor(
    private readonly clock: Clock,
    private readonly longestReuseMs: number,
  ) {}

  get(read: () => Promise<T>): Promise<T> {
    if (!this.value || this.clock.monotonic() >= this.reusableUntil) this.value = this.take(read);
    return this.value;
  }

  private async take(read: () => Promise<T>): Promise<T> {
    const startedAt = this.clock.monotonic();
    let reuseMs = 0;
    this.reusableUntil = Infinity;
    try {
      const value = await read();
      const tookMs = this.clock.monotonic() - startedAt;
      if (tookMs >= QUICK_MS) reuseMs = Math.min(tookMs * REUSE_PER_MS, this.longestReuseMs);
      return value;
    } finally {
      this.reusableUntil = this.clock.monotonic() + reuseMs;
    }
  }
}
