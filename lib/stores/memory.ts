import { type Clock, systemClock } from '../support/clock.js';
import { MemoryIndex } from './memory-index.js';
import type { ReadResult, SchedulingStore, SwapResult } from './store.js';

interface Entry {
  readonly value: string;
  readonly expiresAt: number;
}

const FIRST_SWEEP_AT_SIZE = 1024;

class MemoryStore implements SchedulingStore {
  readonly name = 'memory';
  readonly scope = 'process';
  readonly index: MemoryIndex;
  private readonly entries = new Map<string, Entry>();
  private sweepAtSize = FIRST_SWEEP_AT_SIZE;

  constructor(private readonly clock: Pick<Clock, 'now'>) {
    this.index = new MemoryIndex(clock);
  }

  async read(keys: readonly string[]): Promise<ReadResult> {
    const now = this.clock.now();
    return { values: keys.map((key) => this.liveValue(key, now)), now };
  }

  async swap(
    key: string,
    expected: string | undefined,
    next: string,
    ttlMs: number,
  ): Promise<SwapResult> {
    const now = this.clock.now();
    const current = this.liveValue(key, now);
    if (current !== expected) return { swapped: false, current, now };
    this.set(key, next, ttlMs, now);
    return { swapped: true, now };
  }

  async write(key: string, value: string, ttlMs: number): Promise<void> {
    this.set(key, value, ttlMs, this.clock.now());
  }

  private liveValue(key: string, now: number): string | undefined {
    const entry = this.entries.get(key);
    return entry !== undefined && entry.expiresAt > now ? entry.value : undefined;
  }

  private set(key: string, value: string, ttlMs: number, now: number): void {
    this.entries.set(key, { value, expiresAt: now + ttlMs });
    if (this.entries.size >= this.sweepAtSize) this.sweep(now);
  }

  // Sweeping each time the map doubles costs a constant per write and needs no timer.
  private sweep(now: number): void {
    for (const [key, entry] of this.entries) {
      if (entry.expiresAt <= now) this.entries.delete(key);
    }
    this.sweepAtSize = Math.max(FIRST_SWEEP_AT_SIZE, this.entries.size * 2);
  }
}

/** Keeps everything in this process: one process, on purpose. Pass a `clock` to move its time. */
export function memoryStore(options: { clock?: Pick<Clock, 'now'> } = {}): SchedulingStore {
  return new MemoryStore(options.clock ?? systemClock);
}
