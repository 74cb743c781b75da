import { Alarm } from '../../support/alarm.js';
import { ignore } from '../../support/contain.js';
import { SECOND } from '../../support/duration.js';
import type { Gate, WaitOptions } from '../gate.js';
import type { HeldLock } from '../held-lock.js';
import { keyBeside } from '../keys.js';
import type { LeaseTerms } from '../lease.js';
import type { PendingWrites } from '../pending-writes.js';
import type { StoreSession } from '../store-session.js';

/** What a limit needs of the locks of its store. */
export interface LimitHost {
  readonly session: StoreSession;
  readonly pendingWrites: PendingWrites;
  acquire(key: string, terms: LeaseTerms, options?: WaitOptions): Promise<HeldLock | undefined>;
  gate(key: string): Gate;
  slots(key: string): Limit;
}

/** What one job or call asks of one limit. */
export interface Demand {
  readonly limit: Limit;
  /** How many slots there are, starts in a span, or failures before a pause. */
  readonly size: number;
  readonly terms: LeaseTerms;
  /** How much of a rate it takes. */
  readonly cost?: number;
  /** Whether a failure counts towards a pause. */
  readonly counts?: ((error: unknown) => boolean) | undefined;
  /** Called when this work begins a pause, with its end, and when it ends the pauses. */
  readonly onChange?: ((pausedUntil: number | undefined) => void) | undefined;
}

/** How work ended. `put-off` is work that will be tried again and has not failed. */
export type Outcome =
  | { readonly status: 'succeeded' | 'put-off' }
  | { readonly status: 'failed'; readonly error: unknown };

/** One limit's leave to start. None of its methods rejects. */
export interface Permit {
  /** It is released when the work has ended. */
  readonly lock?: HeldLock;
  /** Whether it has been held so long that its place could be given to another. */
  isStale?(): boolean;
  /** Called as the work starts. */
  start?(): void;
  /** Hands back a permit on which nothing was started. */
  cancel(): Promise<void>;
  /** Called with how the work ended, before any lock is released. */
  note?(outcome: Outcome): Promise<void>;
}

/** Something in this process that waits for a limit to have room. */
export interface Waiter {
  wake(): void;
}

const POLL_MS = { least: 2, most: 100 };
/** Polling this many times per wait so far keeps short waits prompt and long ones cheap. */
const POLLS_PER_WAIT = 20;
/** A caller that dies at the front of the line holds it up for this long at most. */
const TURNSTILE_LEASE_MS = 5 * SECOND;

/**
 * A bound on what may start under one key, across the cluster. Callers that must wait for it queue
 * at its turnstile, which is a plain lock, and only the one that holds it asks the limit for room.
 */
export abstract class Limit {
  abstract readonly kind: 'slots' | 'breaker' | 'rate';
  /** In order of arrival. */
  readonly waiters = new Set<Waiter>();
  private turnstileKey: string | undefined;

  constructor(
    protected readonly locks: LimitHost,
    readonly key: string,
  ) {}

  get isInUse(): boolean {
    return this.waiters.size > 0;
  }

  get session(): StoreSession {
    return this.locks.session;
  }

  /** One attempt, which takes no notice of who is waiting. */
  abstract take(demand: Demand): Promise<Permit | undefined>;

  /** How much could start by what was last seen: now, or else at `opensAt`. */
  abstract room(demand: Demand): number;

  /** The store's time at which a limit with no room will have some, if time alone decides that. */
  opensAt(_demand: Demand): number | undefined {
    return undefined;
  }

  /** Whether any caller in the cluster is waiting for it. */
  async hasCallers(_demand: Demand): Promise<boolean> {
    return this.turnstile.isWanted();
  }

  /** One attempt, which never passes a caller that is waiting. */
  async tryToEnter(demand: Demand): Promise<Permit | undefined> {
    return (await this.hasCallers(demand)) ? undefined : this.take(demand);
  }

  /** Waits in line until there is room, the time is up, or the signal aborts. */
  async enter(demand: Demand, options: WaitOptions): Promise<Permit | undefined> {
    const timeLeft = this.countdown(options);
    const permit = await this.tryToEnter(demand);
    if (permit || timeLeft() <= 0) return permit;
    const turnOptions = { ...options, waitMs: timeLeft() };
    const turn = await this.turnstile.enter(turnstileTerms(demand), turnOptions);
    try {
      return turn && (await this.awaitRoom(demand, timeLeft, options.signal));
    } finally {
      void turn?.giveBack();
    }
  }

  /** Waits for a turn among the callers that need the same limits, of which this is the first. */
  enterGroup(keys: string[], demand: Demand, options: WaitOptions): Promise<HeldLock | undefined> {
    const key = keyBeside([this.key, ...keys].join(' '), 'turnstile');
    return this.locks.acquire(key, turnstileTerms(demand), options);
  }

  /** Wakes the longest waiters, because there may be room now. */
  readonly wake = (count = 1): void => {
    let woken = 0;
    for (const waiter of this.waiters) {
      if (woken++ >= count) return;
      waiter.wake();
    }
  };

  /** How long a waiter that began at the monotonic time `since` should sleep before it looks again. */
  private pauseMs(demand: Demand, since: number): number {
    const opensAt = this.opensAt(demand);
    // A place that is handed back opens it sooner, and nobody announces that.
    if (opensAt !== undefined) return Math.min(Math.max(opensAt - this.session.now(), 1), SECOND);
    const pauseMs = (this.session.clock.monotonic() - since) / POLLS_PER_WAIT;
    return Math.min(Math.max(pauseMs, POLL_MS.least), POLL_MS.most);
  }

  private get turnstile(): Gate {
    return this.locks.gate((this.turnstileKey ??= keyBeside(this.key, 'turnstile')));
  }

  private countdown({ waitMs = 0, signal }: WaitOptions): () => number {
    const { clock } = this.session;
    const deadline = clock.monotonic() + waitMs;
    return () => (signal?.aborted ? 0 : deadline - clock.monotonic());
  }

  private async awaitRoom(
    demand: Demand,
    timeLeft: () => number,
    signal: AbortSignal | undefined,
  ): Promise<Permit | undefined> {
    const { clock } = this.session;
    const since = clock.monotonic();
    const alarm = new Alarm(clock);
    const waiter = { wake: alarm.ring };
    this.waiters.add(waiter);
    signal?.addEventListener('abort', alarm.ring);
    try {
      for (;;) {
        const permit = await this.take(demand);
        if (permit || timeLeft() <= 0) return permit;
        await alarm.sleep(Math.min(this.pauseMs(demand, since), timeLeft()));
      }
    } finally {
      signal?.removeEventListener('abort', alarm.ring);
      this.waiters.delete(waiter);
    }
  }
}

// Losing a turnstile costs only order, so it is not reported.
function turnstileTerms({ terms }: Demand): LeaseTerms {
  const leaseMs = Math.min(terms.leaseMs, TURNSTILE_LEASE_MS);
  return { name: terms.name, leaseMs, capMs: Infinity, onLost: ignore };
}
