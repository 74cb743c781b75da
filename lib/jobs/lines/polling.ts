import { keepsRealTime } from '../../support/clock.js';
import { SECOND } from '../../support/duration.js';
import type { Need } from '../needs.js';

/** What a line's watch knows as it goes to sleep. */
export interface Wait {
  /** The monotonic time at which it was last woken, and how long ago that is. */
  readonly since: number;
  readonly lengthMs: number;
  /** How many lines this process watches. */
  readonly lines: number;
  readonly blockedBy: Need | undefined;
  /** Its place among the lines that wait for a limit which they share. */
  readonly place: 'alone' | 'first' | 'behind';
}

/** Each move of a line wakes it, so polls are only for a crash, a removal or an older worker. */
const POLL_MS = { least: 250, most: SECOND, perLine: 5 };
const POLLS_PER_WAIT = 10;
/** A watch that knows when it will be woken looks this many times less often. */
const RARE = 5;
/** Another process frees a shared slot without a word. */
const LEAST_SHARED_POLL_MS = 10;
const TICKS_PER_WAIT = 50;
const LONGEST_TICK_MS = 16;

/** How long a line's watch sleeps before it looks again unasked. */
export function pauseOf({ since, lengthMs, lines, blockedBy, place }: Wait): number {
  const usualMs = Math.min(lengthMs / POLLS_PER_WAIT, POLL_MS.most);
  const pollMs = Math.max(usualMs, POLL_MS.least, lines * POLL_MS.perLine);
  if (!blockedBy) return pollMs;
  // Of the lines that wait for one limit only the first looks, and it wakes the next in turn.
  if (place === 'behind') return RARE * pollMs;
  const { limit } = blockedBy;
  const opensAt = limit.opensAt(blockedBy);
  if (opensAt === undefined) {
    const sharedMs = Math.max(limit.pauseMs(blockedBy, since), LEAST_SHARED_POLL_MS);
    return place === 'first' ? sharedMs : pollMs;
  }
  const now = limit.session.now();
  const wakeAt = keepsRealTime(limit.session.clock) ? nextTick(opensAt, now) : opensAt;
  return Math.min(wakeAt - now, RARE * pollMs);
}

/** Lines that open at about the same time wake together, and so share their round trips. */
function nextTick(opensAt: number, now: number): number {
  const shareMs = Math.max(opensAt - now, TICKS_PER_WAIT) / TICKS_PER_WAIT;
  const tickMs = Math.min(2 ** Math.floor(Math.log2(shareMs)), LONGEST_TICK_MS);
  return Math.ceil(opensAt / tickMs) * tickMs;
}
