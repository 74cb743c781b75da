import type { Clock, Timer } from './clock.js';

const SHARING_MS = 20;

/**
 * Timers that are set by the thousand and seldom fire. Those that are due together share one real
 * timer, so each may fire up to 20 ms early.
 */
export class SharedTimers {
  private latest: Group | undefined;

  constructor(private readonly setTimer: Clock['setTimer']) {}

  /** `now` is the monotonic time, which callers have at hand. */
  set(callback: () => void, delayMs: number, now: number): Timer {
    if (!this.latest?.admits(now + delayMs)) {
      this.release();
      this.latest = new Group(now + delayMs, (fire) => this.setTimer(fire, delayMs));
    }
    return new Member(this.latest, this.latest.add(callback));
  }

  /** Lets go of the timer that is kept for further callers. */
  release(): void {
    this.latest?.close();
  }
}

class Group {
  /** The place of one that was cancelled is empty. */
  private readonly callbacks: ((() => void) | undefined)[] = [];
  private readonly timer: Timer;
  private waiting = 0;
  private isOpen = true;

  constructor(
    private readonly dueAt: number,
    start: (fire: () => void) => Timer,
  ) {
    this.timer = start(() => {
      this.isOpen = false;
      for (const callback of this.callbacks) callback?.();
    });
  }

  admits(dueAt: number): boolean {
    return this.isOpen && dueAt >= this.dueAt && dueAt < this.dueAt + SHARING_MS;
  }

  add(callback: () => void): number {
    this.waiting++;
    return this.callbacks.push(callback) - 1;
  }

  remove(place: number): void {
    if (!this.callbacks[place]) return;
    this.callbacks[place] = undefined;
    if (--this.waiting === 0 && !this.isOpen) this.timer.cancel();
  }

  close(): void {
    this.isOpen = false;
    if (this.waiting === 0) this.timer.cancel();
  }
}

class Member implements Timer {
  constructor(
    private readonly group: Group,
    private readonly place: number,
  ) {}

  cancel(): void {
    this.group.remove(this.place);
  }
}
