import { type Clock, setDeadline, type Timer } from '../support/clock.js';
import { formatDuration, SECOND } from '../support/duration.js';

export const CALL_LIMIT_MS = 5 * SECOND;
/** After a stall, timers fire before replies are read. So the end of the limit is timed apart. */
const LAST_CHANCE_MS = SECOND;
/** Calls that start within this time share a timer, so their limit can be shorter by as much. */
const SHARING_MS = 20;

/** Limits the wait for each call to a store, with one timer for all that start together. */
export class CallDeadlines {
  private latest: Deadline | undefined;

  constructor(private readonly clock: Clock) {}

  /** The deadline for a call that starts at this monotonic time. */
  at(startedAt: number): Deadline {
    if (!this.latest?.admits(startedAt)) {
      this.release();
      this.latest = new Deadline(this.clock, startedAt);
    }
    return this.latest;
  }

  /** Lets go of the timer that is kept for further calls. */
  release(): void {
    this.latest?.close();
  }
}

type Fail = (error: unknown) => void;

class Deadline {
  /** How to fail each call. The place of one that has settled is empty. */
  private readonly calls: (Fail | undefined)[] = [];
  private waiting = 0;
  private isOpen = true;
  private timer: Timer;

  constructor(
    private readonly clock: Clock,
    private readonly startedAt: number,
  ) {
    this.timer = setDeadline(clock, () => this.giveLastChance(), CALL_LIMIT_MS - LAST_CHANCE_MS);
  }

  // Time can seem to step back, when a test switches its fake timers on or off.
  admits(startedAt: number): boolean {
    return this.isOpen && Math.abs(startedAt - this.startedAt) < SHARING_MS;
  }

  /** Calls `fail` at the limit, unless the place that this returns has been removed by then. */
  add(fail: Fail): number {
    this.waiting++;
    return this.calls.push(fail) - 1;
  }

  /** Whether the call was still waiting. */
  remove(place: number): boolean {
    if (!this.calls[place]) return false;
    this.calls[place] = undefined;
    if (--this.waiting === 0 && !this.isOpen) this.timer.cancel();
    return true;
  }

  close(): void {
    this.isOpen = false;
    if (this.waiting === 0) this.timer.cancel();
  }

  private giveLastChance(): void {
    this.isOpen = false;
    if (this.waiting > 0) this.timer = setDeadline(this.clock, () => this.expire(), LAST_CHANCE_MS);
  }

  private expire(): void {
    const error = new Error(`no answer within ${formatDuration(CALL_LIMIT_MS)}`);
    for (const fail of this.calls) fail?.(error);
  }
}
