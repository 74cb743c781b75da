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

  /** Settles as `call` does, or rejects at the limit. `startedAt` is monotonic. */
  limit<Reply>(call: Promise<Reply>, startedAt: number): Promise<Reply> {
    if (!this.latest?.admits(startedAt)) {
      this.release();
      this.latest = new Deadline(this.clock, startedAt);
    }
    return this.latest.limit(call);
  }

  /** Lets go of the timer that is kept for further calls. */
  release(): void {
    this.latest?.close();
  }
}

class Deadline {
  /** How to fail each call. The place of one that has settled is empty. */
  private readonly rejects: (((error: unknown) => void) | undefined)[] = [];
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

  limit<Reply>(call: Promise<Reply>): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const place = this.rejects.push(reject) - 1;
      this.waiting++;
      call.then(
        (reply) => {
          this.forget(place);
          resolve(reply);
        },
        (error: unknown) => {
          this.forget(place);
          reject(error);
        },
      );
    });
  }

  close(): void {
    this.isOpen = false;
    if (this.waiting === 0) this.timer.cancel();
  }

  private forget(place: number): void {
    this.rejects[place] = undefined;
    if (--this.waiting === 0 && !this.isOpen) this.timer.cancel();
  }

  private giveLastChance(): void {
    this.isOpen = false;
    if (this.waiting > 0) this.timer = setDeadline(this.clock, () => this.expire(), LAST_CHANCE_MS);
  }

  private expire(): void {
    const error = new Error(`no answer within ${formatDuration(CALL_LIMIT_MS)}`);
    for (const reject of this.rejects) reject?.(error);
  }
}
