import type { Draft } from './draft.js';
import { miss } from './misses.js';
import { spanOf, type Timeline } from './occurrences.js';
import { timelineOf } from './schedule.js';
import type { Conditions, Hold, Span, TaskState } from './task-state.js';

// A pause or maintenance excuses the occurrences that fall in it, but not those that were
// outstanding when it began.

/** The holds of the switches and of the task itself, with `more`, in the order in which they began. */
export function holdsOn(
  { mode, modeSince = 0 }: TaskState,
  { heldBy, holds: switches = [] }: Conditions,
  more: readonly Hold[] = [],
): Hold[] {
  const holds = [...switches, ...more];
  // Where it is not known since when the task has been held, that is taken to be all along.
  if (heldBy && holds.every(({ to }) => to < Infinity)) {
    holds.push({ reason: heldBy, from: 0, to: Infinity });
  }
  if (mode === 'paused') holds.push({ reason: 'paused', from: modeSince, to: Infinity });
  return holds.sort((a, b) => a.from - b.from);
}

/** Counts as skipped the occurrences of `span` that fell in a hold, and returns the stretches that are left. */
export function skipHeld(
  draft: Draft,
  span: Span,
  timeline: Timeline,
  holds: readonly Hold[],
): Span[] {
  if (holds.length === 0) return [span];
  const left: (Span | undefined)[] = [];
  let after = span.from - 1;
  for (const { reason, from, to } of holds) {
    left.push(spanOf(timeline, after, Math.min(from, span.to)));
    const held = spanOf(timeline, Math.max(after, from), Math.min(to, span.to));
    if (held) draft.addGap({ reason, ...held });
    after = Math.max(after, to);
  }
  return [...left, spanOf(timeline, after, span.to)].filter((part) => part !== undefined);
}

/** Accounts for what no replica dealt with up to the end of the last hold. `ending` is one that ends now. */
export function settleHolds(draft: Draft, ending?: Hold): void {
  const { state, conditions } = draft;
  if (!ending && !conditions.holds) return;
  const holds = holdsOn(state, conditions, ending && [ending]);
  const through = Math.max(0, ...holds.map(({ to }) => to).filter(Number.isFinite));
  const after = Math.max(state.accounted, state.countsAfter, conditions.stoppedUntil ?? 0);
  const timeline = timelineOf(state, conditions);
  const outstanding = spanOf(timeline, after, through);
  if (!outstanding) return;
  draft.settleDeclined();
  for (const span of skipHeld(draft, outstanding, timeline, holds)) miss(draft, span);
  draft.set({ countsAfter: through });
}
