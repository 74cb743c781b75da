import type { DebouncePolicy } from './policy.js';

export interface BurstTiming {
  readonly dueAt: number;
  /** The latest that the burst can fall due. There is none without `maxWait`. */
  readonly deadline?: number;
}

/**
 * When a dispatch made `now` falls due. It begins a burst unless it continues one, and a burst that
 * is due already stays due. A caller's `delayMs` stands in for a shorter wait.
 */
export function timeBurst(
  { waitMs, maxWaitMs }: DebouncePolicy,
  now: number,
  continued: BurstTiming | undefined,
  delayMs = 0,
): BurstTiming {
  if (continued && continued.dueAt <= now) return { dueAt: now, deadline: now };
  const deadline = continued?.deadline ?? now + Math.max(maxWaitMs, delayMs);
  const dueAt = Math.min(now + Math.max(waitMs, delayMs), deadline);
  return deadline === Infinity ? { dueAt } : { dueAt, deadline };
}
