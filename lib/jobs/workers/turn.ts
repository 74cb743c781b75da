import type { Job } from 'bullmq';
import type { LeaseTerms } from '../../locks/lease.js';
import type { HeldLock } from '../../locks/held-lock.js';
import type { Backend, Runtime } from '../../locks/runtime.js';
import type { Parking } from './parking.js';

/** One lock that a job needs. */
export interface Gate {
  readonly backend: Backend;
  readonly parking: Parking;
  readonly key: string;
  readonly terms: LeaseTerms;
}

/** A short wait is cheaper than parking. Once a lock has kept a job longer, none waits for it. */
const BRIEF_WAIT_MS = 100;

/** Tells BullMQ, which goes by the name, that the job was put back and has used no attempt. */
export class PutBack extends Error {
  override readonly name = 'DelayedError';
}

/** The locks of one attempt at one job. */
export class Turn {
  private readonly held: { readonly gate: Gate; readonly lock: HeldLock }[] = [];

  constructor(
    private readonly runtime: Runtime,
    private readonly job: Job,
    private readonly token: string | undefined,
  ) {
    runtime.workload.begin(this);
  }

  /** Takes the lock, or parks the job behind its holder and throws `PutBack`. */
  async pass(gate: Gate): Promise<HeldLock> {
    const { backend, parking, key, terms } = gate;
    const waitMs = parking.hasLine(key) ? 0 : BRIEF_WAIT_MS;
    const lock = await backend.locks.acquire(key, terms, { waitMs });
    if (!lock) {
      await parking.park(key, this.job, this.token);
      throw new PutBack();
    }
    this.held.push({ gate, lock });
    return lock;
  }

  /** Aborts when BullMQ's own signal does, or as soon as any of the locks is in doubt. */
  signal(bullSignal: AbortSignal | undefined): AbortSignal | undefined {
    const [first, ...others] = this.held.map(({ lock }) => lock);
    if (!first) return bullSignal;
    for (const signal of [bullSignal, ...others.map((lock) => lock.signal)]) {
      if (signal?.aborted) first.abort(signal.reason as Error);
      else signal?.addEventListener('abort', () => first.abort(signal.reason as Error));
    }
    return first.signal;
  }

  abort(reason: Error): void {
    for (const { lock } of this.held) lock.abort(reason);
  }

  /** Frees the locks while BullMQ records the result, instead of before. */
  async end(): Promise<void> {
    for (const { gate, lock } of this.held) {
      await lock.release();
      gate.parking.noteRelease(gate.key);
    }
    this.runtime.workload.end(this);
  }
}
