import { memoryStore } from '../../lib/stores/memory.js';
import { FakeClock } from '../../lib/testing/fake-clock.js';
import type { Entry, Fact } from '../faults/history.js';
import { Random } from './random.js';

export const START = Date.UTC(2030, 0, 15);
/** Real stores tell the time with a fraction, which no expiry may inherit. */
const STORE_CLOCK_FRACTION_MS = 0.375;

/** Node runs this callback once no promise has a reaction left, which is sooner than an immediate. */
const promisesSettled = () => new Promise((resolve) => process.nextTick(resolve));

/** What all simulated processes share: the true time, the store's data, chance and the history. */
export class World {
  readonly clock = new FakeClock(START);
  readonly random: Random;
  readonly history: Entry[] = [];
  data = this.emptyStore();
  /** No call reaches the store before this time. */
  outageUntil = 0;
  /** Lets whoever copies the tasks' histories have a last look. */
  beforeLoss: (() => Promise<unknown>) | undefined;

  /** `trace` is told of every entry, store call and line of a log. */
  constructor(
    seed: number,
    readonly trace?: (at: number, pid: number, text: string) => void,
  ) {
    this.random = new Random(seed);
  }

  get now(): number {
    return this.clock.now();
  }

  record(fact: Fact, pid = 0): void {
    this.trace?.(this.now, pid, JSON.stringify(fact));
    this.history.push(Object.assign(fact, { at: this.now, pid }));
  }

  sleep(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.clock.setTimer(resolve, delayMs));
  }

  advance(durationMs: number): Promise<void> {
    return this.clock.advance(`${durationMs}ms`, promisesSettled);
  }

  async loseData(): Promise<void> {
    if (this.beforeLoss) await this.beforeLoss();
    this.record({ type: 'data-lost' });
    this.data = this.emptyStore();
  }

  private emptyStore() {
    return memoryStore({ clock: { now: () => this.now + STORE_CLOCK_FRACTION_MS } });
  }
}
