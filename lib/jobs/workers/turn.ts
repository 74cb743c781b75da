import type { Job } from 'bullmq';
import type { LockTerms } from '../../coordination/gate.js';
import type { HeldLock } from '../../coordination/held-lock.js';
import type { Backend, Runtime } from '../../coordination/runtime.js';
import { HandlerLocks } from '../handler-locks.js';
import type { Parking } from './parking.js';

/** One lock that a job needs. */
export interface NeededLock {
  readonly backend: Backend;
  readonly parking: Parking;
  readonly key: string;
  readonly terms: LockTerms;
}

/** A short wait is cheaper than parking. Once a lock has kept a job longer, none waits for it. */
const BRIEF_WAIT_MS = 100;

/** Tells BullMQ, which goes by the name, that the job was put back and has used no attempt. */
export class PutBack extends Error {
  override readonly name = 'DelayedError';
}

/** The locks of one attempt at one job. */
export class Turn {
  readonly locks = new HandlerLocks();
  private readonly held: { readonly needed: NeededLock; readonly lock: HeldLock }[] = [];
  private expiresAt = Infinity;

  constructor(
    private readonly runtime: Runtime,
    private readonly job: Job,
    private readonly token: string | undefined,
  ) {
    runtime.workload.begin(this);
  }

  /** Whether the job has had all the time that the `expiresAt` option gives it. */
  get isExpired(): boolean {
    return this.runtime.clock.monotonic() >= this.expiresAt;
  }

  /** Takes the lock, or parks the job behind its holder and throws `PutBack`. */
  async take(needed: NeededLock): Promise<HeldLock> {
    const { backend, parking, key, terms } = needed;
    const waitMs = parking.hasLine(key) ? 0 : BRIEF_WAIT_MS;
    this.expiresAt = Math.min(this.expiresAt, this.runtime.clock.monotonic() + terms.capMs);
    const lock = await backend.locks.acquire(key, terms, { waitMs });
    if (!lock) {
      await parking.park(key, this.job, this.token);
      throw new PutBack();
    }
    this.held.push({ needed, lock });
    this.locks.add(lock);
    return lock;
  }

  abort(reason: Error): void {
    this.locks.abort(reason);
  }

  /** Frees the locks while BullMQ records the result, instead of before. */
  async end(): Promise<void> {
    await Promise.all(this.held.map(({ lock }) => lock.release()));
    for (const { needed } of this.held) needed.parking.noteRelease(needed.key);
    this.runtime.workload.end(this);
  }
}
