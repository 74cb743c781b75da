import type { Lock } from '../coordination/held-lock.js';
import type { Lease } from '../coordination/lease.js';
import { withCurrentLock } from './current-lock.js';

type HeldLock = Lease & Lock;

/** The locks under which one job or call runs. The handler sees the first, which speaks for all. */
export class HandlerLocks {
  /** Whether the handler has been called. */
  hasStarted = false;
  private readonly locks: HeldLock[] = [];
  private abortReason: Error | undefined;

  get signal(): AbortSignal | undefined {
    return this.locks[0]?.signal;
  }

  addFirst(locks: readonly HeldLock[]): void {
    this.locks.unshift(...locks);
  }

  add(lock: HeldLock): void {
    this.locks.push(lock);
  }

  /** Forgets the locks of a start that was refused. */
  clear(): void {
    this.locks.length = 0;
  }

  /** Aborts the handler's signal, or keeps the handler from starting. */
  abort(reason: Error): void {
    this.abortReason ??= reason;
    for (const lock of this.locks) lock.abort(reason);
  }

  /**
   * Starts `handler`, unless a lock was lost since its grant. Nothing may be awaited between that
   * check and the start, because other work could block the process for a whole lease meanwhile.
   */
  run(handler: () => unknown, cancellation?: AbortSignal): Promise<unknown> {
    const [first, ...others] = this.locks;
    if (this.abortReason) throw this.abortReason;
    for (const lock of this.locks) lock.throwIfAborted();
    if (first) {
      for (const other of others) other.onAbort = (reason) => first.abort(reason);
      if (cancellation) abortWith(first, cancellation);
    }
    this.hasStarted = true;
    return withCurrentLock(first, handler);
  }
}

function abortWith(lock: HeldLock, signal: AbortSignal): void {
  const abort = (): void => lock.abort(signal.reason as Error);
  if (signal.aborted) abort();
  else signal.addEventListener('abort', abort);
}
