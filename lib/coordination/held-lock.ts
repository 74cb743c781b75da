import { SECOND } from '../support/duration.js';
import type { Gate, LockTerms } from './gate.js';
import { floorFence, type Grant, Lease } from './lease.js';
import { freed } from './lock-record.js';

/** A lock that this process holds. It renews itself until it is released. */
export interface Lock {
  /** Greater than every token handed out for this key before. Store it with what you write. */
  readonly fencingToken: number;
  /** Aborts once another holder could exist. */
  readonly signal: AbortSignal;
  /** Frees the key only if this holder still has it. Safe to call twice, and never rejects. */
  release(): Promise<void>;
  /** Releases the lock at the end of an `await using` block. */
  [Symbol.asyncDispose](): Promise<void>;
}

/** A gate's grant to one caller. */
export interface LockGrant extends Grant {
  readonly owner: string;
  readonly fencingToken: number;
  readonly highestRank: number;
}

/** A grant counts as new for this share of its lease, and this long at most. */
const NEW_SHARE = 0.05;
const NEW_MS = SECOND;

export class HeldLock extends Lease implements Lock {
  declare readonly terms: LockTerms;
  /** The highest rank among this holder and those before it. */
  readonly highestRank: number;
  /** Whether its work has ended, so that other work of this process may take it over. */
  isOffered = false;
  private readonly owner: string;
  private released: Promise<void> | undefined;

  constructor(
    private readonly gate: Gate,
    terms: LockTerms,
    private readonly grant: LockGrant,
  ) {
    super(gate.record.session.clock, terms, grant.fencingToken, grant, gate.namespace.keeper);
    this.owner = grant.owner;
    this.highestRank = grant.highestRank;
  }

  // An arrow, so that it survives destructuring.
  readonly release = (): Promise<void> => {
    this.checkDeadlines();
    return this.giveBack();
  };

  [Symbol.asyncDispose](): Promise<void> {
    return this.release();
  }

  /** Frees the lock without a word of its loss, for a grant that no work was started on. */
  giveBack(): Promise<void> {
    this.end();
    return (this.released ??= this.gate.leave(this, (record) =>
      record?.holder?.owner === this.owner ? freed(record, this.fencingToken) : undefined,
    ));
  }

  /**
   * Ends this hold, and returns the same grant for other work, which so needs no round trip. If that
   * would not be as good as a new grant, it releases the lock instead.
   */
  passOn(terms: LockTerms): HeldLock | undefined {
    const { grant, gate } = this;
    const passedAt = gate.record.session.clock.monotonic();
    const isNew = passedAt - grant.askedAt < Math.min(terms.leaseMs * NEW_SHARE, NEW_MS);
    const fencingToken = this.fencingToken + 1;
    // The store does not know this token. But if we die, the next one is at least the lease's end.
    const isBelowNext = fencingToken < floorFence(0, grant.until);
    if (!isNew || !isBelowNext || !this.suits(terms)) return void this.release();
    this.end();
    this.released = Promise.resolve();
    const { owner, until, askedAt, answeredAt, highestRank } = grant;
    const next = { owner, until, askedAt, answeredAt, fencingToken, highestRank, passedAt };
    return new HeldLock(gate, terms, next);
  }

  /** Whether it is still good, and a grant on these terms would store nothing else. */
  private suits({ leaseMs, rank, tag, isNeverAwaited }: LockTerms): boolean {
    const isAlike = leaseMs === this.terms.leaseMs && rank === undefined && tag === undefined;
    return isAlike && isNeverAwaited === true && !this.released && !this.isAborted;
  }

  protected free(): void {
    void this.giveBack();
  }

  protected async renew(): Promise<Grant | undefined> {
    const { record } = this.gate;
    const grant = await record.update((lock, now, askedAt) => {
      if (lock?.holder?.owner !== this.owner) return { result: undefined };
      const until = Math.floor(now) + this.terms.leaseMs;
      const fence = Math.max(lock.fence, this.fencingToken);
      const next = { ...lock, fence, holder: { owner: this.owner, until } };
      return { next, result: { until, askedAt } };
    });
    return grant && { ...grant, answeredAt: record.answeredAt };
  }
}
