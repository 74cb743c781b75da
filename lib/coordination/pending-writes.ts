import type { Clock, Timer } from '../support/clock.js';
import { SECOND } from '../support/duration.js';
import { hasCode } from '../support/errors.js';
import type { Workload } from '../support/workload.js';

type Write = () => Promise<unknown> | undefined;

interface Failure {
  readonly write: Write;
  readonly giveUpAt: number;
}

const RETRY_MS = SECOND;

/** Writes that tidy up after work, such as a release. An outage delays them but loses none. */
export class PendingWrites {
  private inFlight = 0;
  /** The writes since the last call of `settled`, and the end of all before them. */
  private latest = new WaitGroup();
  private earlier = Promise.resolve();
  private failed: Failure[] = [];
  private timer: Timer | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly workload: Workload,
  ) {
    workload.stopping.addEventListener('abort', () => void this.retry());
  }

  get hasFailures(): boolean {
    return this.failed.length > 0;
  }

  /**
   * Resolves after the first try, and never rejects. `write` must be safe to repeat. It is not
   * repeated after the monotonic time `giveUpAt`.
   */
  async send(write: Write, giveUpAt = Infinity): Promise<void> {
    const { latest } = this;
    latest.begin();
    if (this.inFlight++ === 0) this.workload.begin(this);
    try {
      await write();
    } catch (error) {
      // Anything else is a closed store or an unreadable record, which a repeat would not cure.
      if (hasCode(error, 'STORE_UNAVAILABLE')) this.retryLater({ write, giveUpAt });
    }
    latest.end();
    if (--this.inFlight === 0) this.workload.end(this);
  }

  /** Tries the failed writes again now. */
  async retry(): Promise<void> {
    const failed = this.failed.filter(({ giveUpAt }) => this.clock.monotonic() < giveUpAt);
    this.failed = [];
    this.timer?.cancel();
    this.timer = undefined;
    await Promise.all(failed.map(({ write, giveUpAt }) => this.send(write, giveUpAt)));
  }

  /** Resolves once the writes that are on their way have been answered, or have failed. */
  settled(): Promise<void> {
    const ended = this.latest.ended();
    this.latest = new WaitGroup();
    return (this.earlier = this.earlier.then(() => ended));
  }

  private retryLater(failure: Failure): void {
    this.failed.push(failure);
    this.timer ??= this.clock.setTimer(() => void this.retry(), RETRY_MS);
  }
}

/** Counts work under way, for one caller that waits until none is left. */
class WaitGroup {
  private count = 0;
  private wake: (() => void) | undefined;

  begin(): void {
    this.count++;
  }

  end(): void {
    if (--this.count === 0) this.wake?.();
  }

  async ended(): Promise<void> {
    if (this.count > 0) await new Promise<void>((wake) => (this.wake = wake));
  }
}
