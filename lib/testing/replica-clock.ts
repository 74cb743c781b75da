import { AsyncLocalStorage } from 'node:async_hooks';
import { type Clock, sleep, type Timer } from '../support/clock.js';
import { type Duration, parseDuration } from '../support/duration.js';
import { FakeClock } from './fake-clock.js';

/** One replica's share of a cluster's clock, whose timers a crash can stop. */
export class ReplicaClock implements Clock {
  isStopped = false;
  /** How many of its callers are waiting for the clock to move. */
  sleepers = 0;

  constructor(private readonly shared: FakeClock) {}

  now(): number {
    return this.shared.now();
  }

  monotonic(): number {
    return this.shared.monotonic();
  }

  setTimer(callback: () => void, delayMs: number): Timer {
    return this.shared.setTimer(() => this.isStopped || callback(), delayMs);
  }

  noteSleep(asleep: Promise<void>): void {
    this.sleepers++;
    void asleep.then(() => this.sleepers--);
  }
}

/** The clock of a cluster. A run that sleeps on it uses the timers of its own replica. */
export class ClusterClock extends FakeClock {
  readonly ofCaller = new AsyncLocalStorage<ReplicaClock>();

  override sleep(duration: Duration, signal?: AbortSignal): Promise<void> {
    const clock = this.ofCaller.getStore() ?? this;
    return sleep(clock, parseDuration('sleep()', duration), ...(signal ? [signal] : []));
  }
}
