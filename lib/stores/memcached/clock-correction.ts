import { realClock, systemClock } from '../../support/clock.js';
import { outsideContext } from '../../support/context.js';
import { type Address, hostClockOffset } from './host-clock.js';

/** What the correction needs of the server. */
export interface CorrectedServer {
  readonly address: Address;
  /** Memcached's own clock in epoch milliseconds, rounded down to the second. */
  askTime(): Promise<number>;
  save(correctionMs: number): Promise<unknown>;
}

/** Memcached's whole seconds alone can put its clock this far off. */
const NOISE_MS = 2500;
const MEASURE_EVERY_MS = 60_000;

/**
 * Memcached counts on from the time at which it started, and misses any later correction of its
 * host's clock. The difference is kept in memcached, so that every replica adds the same one.
 */
export class ClockCorrection {
  private measuredAt: number | undefined;
  /** Calls wait for the first measurement, since a short-lived process may make no others. */
  private first: Promise<number> | undefined;
  private stopped = new AbortController();

  constructor(private readonly server: CorrectedServer) {}

  /** What to add to `serverTime`, given the correction that memcached holds. */
  async current(stored: number, serverTime: number): Promise<number> {
    // Our own clock may be the wrong one, so it only prompts the question. The host's decides.
    if (Math.abs(serverTime + stored - systemClock.now()) < NOISE_MS) return stored;
    const { measuredAt } = this;
    if (measuredAt === undefined || realClock.monotonic() - measuredAt > MEASURE_EVERY_MS) {
      this.measuredAt = realClock.monotonic();
      const measured = outsideContext(() => this.measure(stored)).catch(() => stored);
      if (measuredAt === undefined) this.first = measured.finally(() => (this.first = undefined));
    }
    return this.first ?? stored;
  }

  /** Ends a measurement, which would reopen a closed connection. */
  stop(): void {
    this.stopped.abort();
    this.stopped = new AbortController();
  }

  private async measure(stored: number): Promise<number> {
    const { signal } = this.stopped;
    const offset = await hostClockOffset(this.server.address);
    if (offset === undefined || signal.aborted) return stored;
    // Asked anew, because an estimate may date from before a restart, which resets the clock.
    const serverTime = (await this.server.askTime()) + 500;
    const correction = Math.round(offset + realClock.monotonic() - serverTime);
    if (Math.abs(correction - stored) < NOISE_MS) return stored;
    await this.server.save(correction);
    return correction;
  }
}
