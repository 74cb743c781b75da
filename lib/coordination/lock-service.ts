import { type Duration, parseDuration, parseLease } from '../support/duration.js';
import { SchedulingError } from '../support/errors.js';
import { completionOf, type ObservableLike } from '../support/observable.js';
import { checkOptions, checkValue, readFunction } from '../support/options.js';
import { show } from '../support/text.js';
import type { WaitOptions } from './gate.js';
import type { HeldLock, Lock } from './held-lock.js';
import type { LeaseTerms } from './lease.js';
import { readSlotCount } from './limits/slots.js';
import type { Locks } from './locks.js';
import type { Runtime } from './runtime.js';

/** How to ask for a lock. */
export interface LockOptions {
  /** How many may hold the key at once, from 1 to 1,000. The default is 1. */
  readonly limit?: number | undefined;
  /** How long to wait in line for the lock. Without it there is one attempt. */
  readonly wait?: Duration | undefined;
  /** How long the lock outlives a holder that died. The default is the module's `lease`. */
  readonly lease?: Duration | undefined;
  /** Gives up the request, which rejects with the signal's reason. A lock once granted stays. */
  readonly signal?: AbortSignal | undefined;
}

interface Request extends WaitOptions {
  readonly size: number;
  readonly leaseMs?: number | undefined;
}

const ONE_ATTEMPT: Request = { size: 1 };

/** Cluster-wide locks on keys of your own, with the same leases that guard tasks. Inject it. */
export class LockService {
  private readonly runtime: Runtime;
  private readonly locks: Locks;

  /** @internal */
  constructor(runtime: Runtime) {
    this.runtime = runtime;
    this.locks = runtime.backend().locks;
  }

  /**
   * Resolves to the lock, or to `undefined` if someone else has it. Rejects with
   * `STORE_UNAVAILABLE` if the store cannot say: an outage is not contention.
   */
  acquire(key: string, options?: LockOptions): Promise<Lock | undefined> {
    try {
      return this.take(key, options, true);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /**
   * Runs `work` under the lock and resolves to its result, or to the last value of an Observable.
   * Rejects without calling `work` if someone else has the lock (`LOCK_TIMEOUT`), or if this process
   * stalled for so long that it has lost it again (`LOCK_LOST`). Shutdown waits for `work`.
   */
  async run<T>(
    key: string,
    work: (lock: Lock) => T | ObservableLike<T> | Promise<T | ObservableLike<T>>,
    options?: LockOptions,
  ): Promise<T> {
    readFunction('The work to run under a lock', work);
    const lock = await this.take(key, options, false);
    if (!lock) {
      throw new SchedulingError(
        'LOCK_TIMEOUT',
        `The lock ${show(key)} is held by someone else. Pass a longer { wait } to queue for it.`,
      );
    }
    this.runtime.workload.begin(lock);
    try {
      // Work that was granted in the same batch may have blocked for longer than the lease.
      lock.throwIfAborted();
      return (await completionOf(work(lock), lock)) as T;
    } finally {
      await lock.release();
      this.runtime.workload.end(lock);
    }
  }

  /** A mistake in the arguments throws at once. */
  private take(
    key: string,
    options: LockOptions | undefined,
    isUnattended: boolean,
  ): Promise<HeldLock | undefined> {
    checkValue(typeof key === 'string' && key !== '', 'A lock key', 'some text', key);
    const request = options === undefined ? ONE_ATTEMPT : readOptions(options);
    const { size, leaseMs, signal } = request;
    signal?.throwIfAborted();
    const terms = this.runtime.leaseTerms(key, { leaseMs, isUnattended });
    const taking = this.enter(this.runtime.key('lock', key), size, terms, request);
    return signal ? unlessAborted(taking, signal) : taking;
  }

  private enter(
    key: string,
    size: number,
    terms: LeaseTerms,
    options: WaitOptions,
  ): Promise<HeldLock | undefined> {
    if (size === 1) return this.locks.acquire(key, terms, options);
    const limit = this.locks.slots(key);
    return limit.enter({ limit, size, terms }, options).then((permit) => permit?.lock);
  }
}

async function unlessAborted(
  taking: Promise<HeldLock | undefined>,
  signal: AbortSignal,
): Promise<HeldLock | undefined> {
  const lock = await taking;
  if (!signal.aborted) return lock;
  await lock?.release();
  throw signal.reason;
}

function readOptions(options: LockOptions): Request {
  checkOptions('A lock', options, ['wait', 'limit', 'lease', 'signal']);
  const { wait, limit, lease, signal } = options;
  const isSignal = signal === undefined || typeof signal?.throwIfAborted === 'function';
  checkValue(isSignal, 'signal', 'an AbortSignal', signal);
  return {
    size: limit === undefined ? 1 : readSlotCount('limit', limit),
    waitMs: wait === undefined ? 0 : parseDuration('wait', wait, { allowZero: true }),
    leaseMs: lease === undefined ? undefined : parseLease('lease', lease),
    signal,
  };
}
