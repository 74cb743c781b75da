import { ignore } from '../support/contain.js';
import type { OwnerIds } from './holders.js';
import { Lease, type LeaseTerms } from './lease.js';
import { LocalLine, Waiter } from './local-line.js';
import { type LockRecord, releaseLock, requestLock, withdraw } from './lock-record.js';
import type { StoredRecord } from './stored-record.js';

const LONGEST_POLL_MS = 100;
/** Polling this many times per wait so far keeps short holds prompt and long ones cheap. */
const POLLS_PER_WAIT = 20;

/** One process's dealings with one named lock. */
export class NamedLock {
  /** Grants held and requests under way. At zero this object may be dropped. */
  users = 0;
  private line: LocalLine | undefined;

  constructor(
    private readonly record: StoredRecord<LockRecord>,
    private readonly owners: OwnerIds,
  ) {}

  /** One attempt, which never jumps the line. */
  async take(terms: LeaseTerms): Promise<Lease<LockRecord> | undefined> {
    const outcome = await this.attempt(this.owners.next(), terms, false);
    return typeof outcome === 'number' ? undefined : outcome;
  }

  /** Waits in line until the lock is ours, `waitMs` has passed, or `signal` aborts. */
  async wait(
    terms: LeaseTerms,
    waitMs: number,
    signal?: AbortSignal,
  ): Promise<Lease<LockRecord> | undefined> {
    const { clock } = this.record.session;
    const line = (this.line ??= new LocalLine());
    const waiter = new Waiter(clock);
    const deadline = clock.monotonic() + waitMs;
    const timeLeft = (): number => (signal?.aborted ? 0 : deadline - clock.monotonic());
    line.join(waiter);
    signal?.addEventListener('abort', waiter.wake);
    try {
      while (line.first !== waiter && timeLeft() > 0) await waiter.rest(timeLeft());
      return line.first === waiter ? await this.poll(terms, waiter, timeLeft) : undefined;
    } finally {
      signal?.removeEventListener('abort', waiter.wake);
      line.leave(waiter);
    }
  }

  /** Frees the lock if `lease` still has it. Never rejects: a lease lapses by itself. */
  async release(lease: Lease<LockRecord>): Promise<void> {
    lease.end();
    try {
      await this.record.update((record) =>
        releaseLock(record, lease.holder.owner, lease.fencingToken),
      );
    } catch {
      // The session has logged the outage.
    }
    this.line?.first?.wake();
  }

  private async poll(
    terms: LeaseTerms,
    waiter: Waiter,
    timeLeft: () => number,
  ): Promise<Lease<LockRecord> | undefined> {
    const { clock } = this.record.session;
    const owner = this.owners.next();
    const startedAt = clock.monotonic();
    for (;;) {
      const outcome = await this.attempt(owner, terms, true);
      if (typeof outcome !== 'number') return outcome;
      if (timeLeft() <= 0) break;
      const pause = (clock.monotonic() - startedAt) / POLLS_PER_WAIT;
      await waiter.rest(Math.min(Math.max(pause, 1), LONGEST_POLL_MS, timeLeft()));
    }
    await this.withdraw(owner);
    return undefined;
  }

  /** The lease, or how many others are to be served first. */
  private async attempt(
    owner: string,
    terms: LeaseTerms,
    joinsLine: boolean,
  ): Promise<Lease<LockRecord> | number> {
    const request = { owner, leaseMs: terms.leaseMs, rank: terms.rank, joinsLine };
    try {
      for (let tries = 1; ; tries++) {
        const attempt = await this.record.update((record, now) =>
          requestLock(record, now, request),
        );
        if (!attempt.holder) return attempt.ahead;
        const lease = new Lease(this.record, attempt.holder, attempt.fence, terms);
        if (lease.begin(tries)) return lease;
      }
    } catch (error) {
      void this.withdraw(owner);
      throw error;
    }
  }

  private withdraw(owner: string): Promise<void> {
    return this.record.update((record) => withdraw(record, owner)).catch(ignore);
  }
}
