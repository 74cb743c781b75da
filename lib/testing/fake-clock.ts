import { setImmediate as nextTurn } from 'node:timers/promises';
import { SortedList } from '../stores/shared/sorted-list.js';
import { type Clock, sleep, type Timer } from '../support/clock.js';
import { type Duration, parseDuration } from '../support/duration.js';
import { checkValue } from '../support/options.js';

class FakeTimer implements Timer {
  constructor(
    public callback: (() => void) | undefined,
    readonly at: number,
    readonly order: number,
    private readonly pending: SortedList<FakeTimer>,
  ) {}

  cancel(): void {
    if (this.callback) this.pending.delete(this);
    this.callback = undefined;
  }

  fire(): void {
    const { callback } = this;
    this.cancel();
    callback?.();
  }
}

/** Time that moves only when told to. It leaves `Date` and the real timers alone. */
export class FakeClock implements Clock {
  private readonly timers = new SortedList<FakeTimer>((a, b) => a.at - b.at || a.order - b.order);
  private readonly start: number;
  private elapsed = 0;
  private timersSet = 0;

  /** @internal How many callers are waiting for this clock to move. */
  sleepers = 0;

  constructor(start: Date | string | number = Date.now()) {
    this.start = new Date(start).getTime();
    checkValue(!Number.isNaN(this.start), 'The time of a FakeClock', 'a valid date', start);
  }

  /** The fake time, in epoch milliseconds. */
  now(): number {
    return this.start + this.elapsed;
  }

  /** The fake time that has passed, in milliseconds. */
  monotonic(): number {
    return this.elapsed;
  }

  /** Calls back once the fake time has moved on by `delayMs`. */
  setTimer(callback: () => void, delayMs: number): Timer {
    const at = this.elapsed + Math.max(Math.ceil(delayMs), 0);
    const timer = new FakeTimer(callback, at, this.timersSet++, this.timers);
    this.timers.add(timer);
    return timer;
  }

  /** Lets a task take fake time. It resolves early if `signal` aborts. */
  sleep(duration: Duration, signal?: AbortSignal): Promise<void> {
    return sleep(this, parseDuration('sleep()', duration), ...(signal ? [signal] : []));
  }

  /** Counts a caller as waiting for this clock until `asleep` resolves. */
  noteSleep(asleep: Promise<void>): void {
    this.sleepers++;
    void asleep.then(() => this.sleepers--);
  }

  /** Moves the time on, firing each timer at its moment and awaiting `settle` after each moment. */
  async advance(duration: Duration, settle: () => Promise<unknown> = nextTurn): Promise<void> {
    const end = this.elapsed + parseDuration('advance()', duration, { allowZero: true });
    await settle();
    for (let at = this.nextTimerAt(); at <= end; at = this.nextTimerAt()) {
      this.elapsed = Math.max(this.elapsed, at);
      while (this.nextTimerAt() <= this.elapsed) this.timers.first!.fire();
      await settle();
    }
    this.elapsed = Math.max(this.elapsed, end);
  }

  /** Moves the time on without firing timers, as if the process were frozen. */
  stall(duration: Duration): void {
    this.elapsed += parseDuration('stall()', duration);
  }

  private nextTimerAt(): number {
    return this.timers.first?.at ?? Infinity;
  }
}
