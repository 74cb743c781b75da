import type { Clock, Timer } from '../support/clock.js';
import { SECOND } from '../support/duration.js';
import { hasCode } from '../support/errors.js';
import type { Workload } from '../support/workload.js';

type Write = () => Promise<unknown> | undefined;

const RETRY_MS = SECOND;

/** Writes that tidy up after work, such as a release. An outage delays them but loses none. */
export class PendingWrites {
  private readonly inFlight = new Set<Promise<void>>();
  private failed: Write[] = [];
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

  /** Resolves after the first try, and never rejects. `write` must be safe to repeat. */
  async send(write: Write): Promise<void> {
    const sending = this.tryOnce(write);
    if (this.inFlight.add(sending).size === 1) this.workload.begin(this);
    await sending;
    this.inFlight.delete(sending);
    if (this.inFlight.size === 0) this.workload.end(this);
  }

  /** Tries the failed writes again now. */
  async retry(): Promise<void> {
    const { failed } = this;
    this.failed = [];
    this.timer?.cancel();
    this.timer = undefined;
    await Promise.all(failed.map((write) => this.send(write)));
  }

  /** Resolves once the writes that are on their way have been answered, or have failed. */
  async settled(): Promise<void> {
    await Promise.all(this.inFlight);
  }

  private async tryOnce(write: Write): Promise<void> {
    try {
      await write();
    } catch (error) {
      // Anything else is a closed store or an unreadable record, which a repeat would not cure.
      if (!hasCode(error, 'STORE_UNAVAILABLE')) return;
      this.failed.push(write);
      this.timer ??= this.clock.setTimer(() => void this.retry(), RETRY_MS);
    }
  }
}
