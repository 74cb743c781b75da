/** A pending callback of a `Clock`. */
export interface Timer {
  cancel(): void;
}

/** This process's source of time. Tests swap it for a fake. */
export interface Clock {
  /** Milliseconds since the epoch. It can be wrong and it can step. */
  now(): number;
  /** Milliseconds since some fixed moment. It never steps. */
  monotonic(): number;
  /** Calls back once. Only a timer with `keepAlive` stops the process from exiting. */
  setTimer(callback: () => void, delayMs: number, keepAlive?: boolean): Timer;
  /** Tells a fake clock that some work is waiting for it, so that it does not wait in turn. */
  noteSleep?(asleep: Promise<void>): void;
}

/** Node fires a longer timer at once. */
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

class SystemTimer implements Timer {
  private timeout!: NodeJS.Timeout;

  constructor(callback: () => void, delayMs: number, keepAlive: boolean) {
    this.arm(callback, delayMs, keepAlive);
  }

  cancel(): void {
    clearTimeout(this.timeout);
  }

  private arm(callback: () => void, delayMs: number, keepAlive: boolean): void {
    const rest = delayMs - LONGEST_TIMEOUT_MS;
    this.timeout =
      rest > 0
        ? setTimeout(() => this.arm(callback, rest, keepAlive), LONGEST_TIMEOUT_MS)
        : setTimeout(callback, Math.max(Math.ceil(delayMs), 0));
    if (!keepAlive) this.timeout.unref();
  }
}

export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  setTimer: (callback, delayMs, keepAlive = false) => new SystemTimer(callback, delayMs, keepAlive),
};

/** Resolves after `delayMs`, or as soon as one of `signals` aborts. It never rejects. */
export function sleep(clock: Clock, delayMs: number, ...signals: AbortSignal[]): Promise<void> {
  if (signals.some((signal) => signal.aborted)) return Promise.resolve();
  const asleep = new Promise<void>((resolve) => {
    const wake = (): void => {
      timer.cancel();
      for (const signal of signals) signal.removeEventListener('abort', wake);
      resolve();
    };
    const timer = clock.setTimer(wake, delayMs, true);
    for (const signal of signals) signal.addEventListener('abort', wake);
  });
  clock.noteSleep?.(asleep);
  return asleep;
}

/** Whether `work` settles, either way, within `limitMs`. */
export function settlesWithin(
  clock: Clock,
  limitMs: number,
  work: Promise<unknown>,
): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = clock.setTimer(() => resolve(false), limitMs, true);
    const settled = (): void => {
      timer.cancel();
      resolve(true);
    };
    work.then(settled, settled);
  });
}
