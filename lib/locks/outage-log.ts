import type { Clock } from '../support/clock.js';
import { MINUTE } from '../support/duration.js';
import type { Log } from '../support/log.js';

/** Says that a store is down, at most once a minute, and says when it is back. */
export class OutageLog {
  private loggedAt = -Infinity;
  private owesRecovery = false;

  constructor(
    private readonly storeName: string,
    private readonly clock: Clock,
    private readonly log: Log,
  ) {}

  failed(message: string): void {
    if (this.clock.monotonic() - this.loggedAt < MINUTE) return;
    this.loggedAt = this.clock.monotonic();
    this.owesRecovery = true;
    this.log.error(`${message} Nothing guarded starts until it answers.`);
  }

  answered(): void {
    if (!this.owesRecovery) return;
    this.owesRecovery = false;
    this.log.log(`The ${this.storeName} store answers again.`);
  }
}
