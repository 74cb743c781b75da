import { type Clock, realClock, sleep } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import { outsideContext } from '../../support/context.js';

const POLL_MS = 40;
/** Answers further apart than this, as after a stall, do not show when the second changed. */
const LONGEST_GAP_MS = 150;
const LONGEST_SEARCH_MS = 2200;
/** A difference beyond this is a step of the server's clock, and not noise in the estimate. */
const STEP_MS = 2000;

/**
 * The clock of a server that only tells whole seconds. It asks until the second changes, which
 * places that second to within a poll, and counts on from there with our monotonic clock.
 */
export class EstimatedClock {
  /** The server's clock minus our monotonic one. */
  private offset = -Infinity;
  private checkedAt = -Infinity;
  private latest = -Infinity;
  private checking: Promise<void> | undefined;
  private stopped = new AbortController();

  /** `ask` resolves to the server's time in epoch milliseconds, rounded down to the second. */
  constructor(
    private readonly ask: () => Promise<number>,
    private readonly checkEveryMs: number,
    private readonly clock: Clock = realClock,
  ) {}

  /** Takes a second or so at first, and after a step. */
  async now(): Promise<number> {
    if (this.clock.monotonic() - this.checkedAt > this.checkEveryMs) {
      this.checking ??= outsideContext(() => this.check()).finally(
        () => (this.checking = undefined),
      );
      await this.checking;
    }
    const estimate = this.offset + this.clock.monotonic();
    if (estimate > this.latest || estimate < this.latest - STEP_MS) this.latest = estimate;
    return this.latest;
  }

  /** Ends any polling, which would reopen a closed connection. */
  stop(): void {
    this.stopped.abort();
    this.stopped = new AbortController();
  }

  private async check(): Promise<void> {
    const { signal } = this.stopped;
    const second = await this.ask();
    const error = second + 500 - (this.offset + this.clock.monotonic());
    const alignment = this.align(second, signal);
    // An estimate that is about right serves until the better one arrives, or if none does.
    if (Math.abs(error) < STEP_MS) alignment.catch(ignore);
    else await alignment;
    this.checkedAt = this.clock.monotonic();
  }

  private async align(firstSecond: number, signal: AbortSignal): Promise<void> {
    const startedAt = this.clock.monotonic();
    let [second, heardAt, offset] = [firstSecond, startedAt, firstSecond - startedAt];
    for (let isSharp = false; !isSharp && heardAt - startedAt < LONGEST_SEARCH_MS;) {
      await sleep(this.clock, POLL_MS, signal);
      if (signal.aborted) throw new Error('The store was closed.');
      const previous = { second, heardAt };
      second = await this.ask();
      heardAt = this.clock.monotonic();
      // No answer is ahead of the server's clock, so the highest is the best.
      offset = Math.max(offset, second - heardAt);
      isSharp = second !== previous.second && heardAt - previous.heardAt < LONGEST_GAP_MS;
    }
    this.offset = offset;
  }
}
