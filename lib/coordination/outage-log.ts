import type { Clock } from '../support/clock.js';
import { MINUTE } from '../support/duration.js';
import type { Log } from '../support/log.js';

/** What a call asks of a store. One that can do the earlier of these may still refuse the later. */
const ACCESSES = ['read', 'create', 'replace'] as const;

export type Access = (typeof ACCESSES)[number];

/** Says that a store is down, at most once a minute, and says when it is back. */
export class OutageLog {
  private loggedAt = -Infinity;
  /** What must succeed to end the outage that was logged. */
  private awaited: Access | undefined;

  constructor(
    private readonly storeName: string,
    private readonly clock: Clock,
    private readonly log: Log,
  ) {}

  failed(access: Access, message: string): void {
    if (this.awaited && covers(access, this.awaited)) this.awaited = access;
    if (this.clock.monotonic() - this.loggedAt < MINUTE) return;
    this.loggedAt = this.clock.monotonic();
    this.awaited ??= access;
    const until = access === 'read' ? 'answers' : 'takes writes';
    this.log.error(`${message} Nothing guarded starts until it ${until}.`);
  }

  answered(access: Access): void {
    if (!this.awaited || !covers(access, this.awaited)) return;
    this.awaited = undefined;
    this.log.log(`The ${this.storeName} store answers again.`);
  }
}

function covers(access: Access, other: Access): boolean {
  return ACCESSES.indexOf(access) >= ACCESSES.indexOf(other);
}
