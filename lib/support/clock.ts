import { performance as realPerformance } from 'node:perf_hooks';
import * as timers from 'node:timers';
import { emptyContext } from './context.js';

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

type Timeouts = Pick<typeof timers, 'setTimeout' | 'clearTimeout'>;

// Copied while the library loads, because fake timers replace the members of this module too.
const realTimeouts: Timeouts = { setTimeout: timers.setTimeout, clearTimeout: timers.clearTimeout };
const realMonotonic = realPerformance.now;

/** Node's own `setImmediate`, which a test's fake timers do not hold back. */
export const realSetImmediate: (callback: () => void) => unknown = timers.setImmediate;

// A timer serves everybody, so it must not inherit the context of whoever happened to set it.
const timerContext = emptyContext();

class SystemTimer implements Timer {
  private timeout!: NodeJS.Timeout;

  constructor(
    private readonly timeouts: Timeouts,
    callback: () => void,
    delayMs: number,
    keepAlive = false,
  ) {
    timerContext.runInAsyncScope(() => this.arm(callback, delayMs, keepAlive));
  }

  cancel(): void {
    this.timeouts.clearTimeout(this.timeout);
  }

  private arm(callback: () => void, delayMs: number, keepAlive: boolean): void {
    const { setTimeout } = this.timeouts;
    const rest = delayMs - LONGEST_TIMEOUT_MS;
    this.timeout =
      rest > 0
        ? setTimeout(() => this.arm(callback, rest, keepAlive), LONGEST_TIMEOUT_MS)
        : setTimeout(callback, Math.max(Math.ceil(delayMs), 0));
    if (!keepAlive) this.timeout.unref();
  }
}

/** The process's time, which follows Jest's or vitest's fake timers while they are on. */
export const systemClock: Clock = {
  now: () => Date.now(),
  monotonic: () => performance.now(),
  setTimer: (callback, delayMs, keepAlive) =>
    new SystemTimer(globalThis, callback, delayMs, keepAlive),
};

/** Time that passes even under fake timers. It is for waiting on a server, which they cannot hurry. */
export const realClock: Clock = {
  now: Date.now,
  monotonic: realMonotonic.bind(realPerformance),
  setTimer: (callback, delayMs, keepAlive) =>
    new SystemTimer(realTimeouts, callback, delayMs, keepAlive),
};

/** False for a test's clock, and under fake timers. */
export function keepsRealTime(clock: Clock): boolean {
  if (clock === systemClock && performance.now === realMonotonic) return true;
  const before = realClock.monotonic();
  const time = clock.monotonic();
  return before <= time && time <= realClock.monotonic();
}

/**
 * A timer that limits a wait. Under fake timers it also fires once the time has really passed, so
 * that a test which never advances them does not wait for ever.
 */
export function setDeadline(
  clock: Clock,
  callback: () => void,
  delayMs: number,
  keepAlive?: boolean,
): Timer {
  const isFaked = clock === systemClock && setTimeout !== realTimeouts.setTimeout;
  if (!isFaked) return clock.setTimer(callback, delayMs, keepAlive);
  const cancel = (): void => both.forEach((timer) => timer.cancel());
  const expire = (): void => {
    cancel();
    callback();
  };
  const both = [clock, realClock].map((each) => each.setTimer(expire, delayMs, keepAlive));
  return { cancel };
}

/** Resolves after `delayMs`, or as soon as one of `signals` aborts. It never rejects. */
export function sleep(
  clock: Pick<Clock, 'setTimer' | 'noteSleep'>,
  delayMs: number,
  ...signals: AbortSignal[]
): Promise<void> {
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
    const timer = setDeadline(clock, () => resolve(false), limitMs, true);
    const settled = (): void => {
      timer.cancel();
      resolve(true);
    };
    work.then(settled, settled);
  });
}
