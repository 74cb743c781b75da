import type { Clock } from '../support/clock.js';
import { MINUTE } from '../support/duration.js';
import type { Log } from '../support/log.js';

/** What a call asks of a store. One that can do the earlier of these may still refuse the later. */
const ACCESSES = ['read', 'create', 'replace'] as const;

export type Access = (typeof ACCESSES)[number];

/** The index can fail alone, as when its table is missing. */
export type StorePart = 'keys' | 'index';

/** Says that a store is down, at most once a minute, and says when it is back. */
export class OutageLog {
  private loggedAt = -Infinity;
  /** What must succeed to end the outage that was logged. */
  private awaited: { readonly part: StorePart; readonly access: Access } | undefined;

  constructor(
    private readonly storeName: string,
    private readonly clock: Clock,
    private readonly log: Log,
  ) {}

  failed(part: StorePart, access: Access, message: string): void {
    const isDue = this.clock.monotonic() - this.loggedAt >= MINUTE;
    const isNew = isDue && this.awaited?.part !== part;
    if (isNew || this.coversAwaited(part, access)) this.awaited = { part, access };
    if (!isDue) return;
    this.loggedAt = this.clock.monotonic();
    const until = access === 'read' ? 'answers' : 'takes writes';
    this.log.error(`${message} Nothing guarded starts until it ${until}.`);
  }

  answered(part: StorePart, access: Access): void {
    if (!this.coversAwaited(part, access)) return;
    this.awaited = undefined;
    this.log.log(`The ${this.storeName} store answers again.`);
  }

  private coversAwaited(part: StorePart, access: Access): boolean {
    const { awaited } = this;
    return awaited?.part === part && ACCESSES.indexOf(access) >= ACCESSES.indexOf(awaited.access);
  }
}
