import { sleep } from '../support/clock.js';
import { MINUTE, SECOND } from '../support/duration.js';
import { isOutage, SchedulingError, shuttingDown } from '../support/errors.js';
import { completionOf } from '../support/observable.js';
import type { HeldLock, Lock } from './held-lock.js';
import { leaderKey, listLeader } from './leaders.js';
import type { Runtime } from './runtime.js';

/** What one replica offers to do while it leads. */
export interface Candidacy {
  readonly name: string;
  lead(lock: Lock): unknown;
  /** Asked before each election, and again and again during a term. */
  mayLead(): boolean;
}

const POLL_MS = SECOND;
/** After a throw the pause starts at two polls, so that every other replica gets to try first. */
const BACKOFF_MS = { first: 2 * POLL_MS, longest: MINUTE };

/** This replica's part in electing one leader. Whoever holds the lock leads. */
export class Candidate {
  private backoffMs = BACKOFF_MS.first;

  constructor(
    private readonly runtime: Runtime,
    private readonly candidacy: Candidacy,
  ) {}

  /** Stands in each election until shutdown. It never rejects. */
  async run(): Promise<void> {
    const { workload } = this.runtime;
    while (!workload.isStopping) {
      const pauseMs = await workload.track(this.stand()).catch((error) => this.backOff(error));
      await this.pause(pauseMs, workload.stopping);
    }
  }

  /** One election, and the term that it may win. Resolves to the time until the next. */
  private async stand(): Promise<number> {
    if (!this.candidacy.mayLead()) return POLL_MS;
    const { runtime } = this;
    const { name } = this.candidacy;
    const gate = runtime.backend().locks.gate(leaderKey(runtime, name));
    let lock: HeldLock | undefined;
    try {
      lock = await gate.tryToEnter(runtime.leaseTerms(name));
    } catch (error) {
      if (!isOutage(error)) throw error;
    }
    if (lock) await this.serve(lock);
    // If the leader has died, its lease may end before the next poll.
    const leftMs = (gate.record.value?.holder?.until ?? 0) - gate.record.session.now();
    return leftMs > 0 ? Math.min(leftMs, POLL_MS) : POLL_MS;
  }

  /** The lock is kept until the signal has aborted and the method has ended. */
  private async serve(lock: HeldLock): Promise<void> {
    const { runtime } = this;
    const { stopping } = runtime.workload;
    const startedAt = runtime.clock.monotonic();
    const stop = (): void => lock.abort(shuttingDown());
    stopping.addEventListener('abort', stop);
    try {
      if (stopping.aborted || lock.isAborted) return;
      listLeader(runtime, this.candidacy.name);
      await Promise.all([this.lead(lock), this.watch(lock)]);
    } finally {
      stopping.removeEventListener('abort', stop);
      if (runtime.clock.monotonic() - startedAt > MINUTE) this.backoffMs = BACKOFF_MS.first;
      await this.resign(lock, 'its method threw');
    }
  }

  private async lead(lock: HeldLock): Promise<void> {
    const { fencingToken, signal } = lock;
    const release = (): Promise<void> => this.resign(lock, 'it was released');
    try {
      const given = { fencingToken, signal, release, [Symbol.asyncDispose]: release };
      await completionOf(this.candidacy.lead(given), lock);
    } catch (error) {
      const isAbort = error === signal.reason || (error as Error)?.name === 'AbortError';
      if (!(isAbort && signal.aborted)) throw error;
    }
  }

  private async watch(lock: HeldLock): Promise<void> {
    while (!lock.isAborted) {
      if (this.candidacy.mayLead()) await this.pause(POLL_MS, lock.signal);
      else lock.abort(this.endOfTerm('it stands back for production'));
    }
  }

  // The signal aborts first, so that no two leaders ever have a live one.
  private resign(lock: HeldLock, why: string): Promise<void> {
    lock.abort(this.endOfTerm(why));
    return lock.release();
  }

  private endOfTerm(why: string): SchedulingError {
    const message = `This replica no longer leads "${this.candidacy.name}": ${why}.`;
    return new SchedulingError('LOCK_LOST', message);
  }

  private backOff(error: unknown): number {
    this.runtime.report(error, { name: this.candidacy.name, source: 'leader' });
    const pauseMs = this.backoffMs;
    this.backoffMs = Math.min(pauseMs * 2, BACKOFF_MS.longest);
    return pauseMs;
  }

  // A fake clock is not told of this sleep, or it would take it for a run's and not await that run.
  private pause(delayMs: number, signal: AbortSignal): Promise<void> {
    const { clock } = this.runtime;
    return sleep({ setTimer: clock.setTimer.bind(clock) }, delayMs, signal);
  }
}
