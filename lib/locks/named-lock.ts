import { ignore } from '../support/contain.js';
import { HeldLock } from './held-lock.js';
import type { OwnerIds } from './holders.js';
import type { Lease, LeaseTerms } from './lease.js';
import { LocalLine, Waiter } from './local-line.js';
import { LockBid } from './lock-bid.js';
import { type LockRecord, withdrawn } from './lock-record.js';
import type { StoredRecord } from './stored-record.js';

const LONGEST_POLL_MS = 100;
/** Polling this many times per hold so far keeps short holds prompt and long ones cheap. */
const POLLS_PER_HOLD = 20;

/** One process's dealings with one named lock. */
export class NamedLock {
  /** The latest grant to this process, until it is released. An earlier one has been lost. */
  held: HeldLock | undefined;
  private line: LocalLine | undefined;

  constructor(
    readonly record: StoredRecord<LockRecord>,
    private readonly owners: OwnerIds,
  ) {}

  get isInUse(): boolean {
    return this.held !== undefined || this.record.isBusy || this.line?.first !== undefined;
  }

  /** One attempt, which never jumps the line. */
  take(terms: LeaseTerms): Promise<HeldLock | undefined> {
    return this.bid(this.owners.next(), terms, false);
  }

  /** Waits in line until the lock is ours, `waitMs` has passed, or `signal` aborts. */
  async wait(
    terms: LeaseTerms,
    waitMs: number,
    signal?: AbortSignal,
  ): Promise<HeldLock | undefined> {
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

  hold(lease: Lease<LockRecord>): HeldLock {
    return (this.held = new HeldLock(this, lease));
  }

  letGo(held: HeldLock): void {
    if (this.held === held) this.held = undefined;
    this.line?.first?.wake();
  }

  withdraw(owner: string): Promise<void> {
    return this.record
      .update((record) => ({ next: withdrawn(record, owner), result: undefined }))
      .catch(ignore);
  }

  private async poll(
    terms: LeaseTerms,
    waiter: Waiter,
    timeLeft: () => number,
  ): Promise<HeldLock | undefined> {
    const { clock } = this.record.session;
    const owner = this.owners.next();
    let holder: string | undefined;
    let heldSince = clock.monotonic();
    for (;;) {
      const held = await this.bid(owner, terms, true);
      if (held) return held;
      if (timeLeft() <= 0) break;
      const current = this.record.value?.holders[0]?.owner;
      if (current !== holder) [holder, heldSince] = [current, clock.monotonic()];
      const pause = Math.floor((clock.monotonic() - heldSince) / POLLS_PER_HOLD);
      await waiter.rest(Math.min(Math.max(pause, 1), LONGEST_POLL_MS, timeLeft()));
    }
    await this.withdraw(owner);
    return undefined;
  }

  private bid(owner: string, terms: LeaseTerms, joinsLine: boolean): Promise<HeldLock | undefined> {
    return new Promise((resolve, reject) =>
      this.record.submit(new LockBid(this, owner, terms, joinsLine, resolve, reject)),
    );
  }
}
