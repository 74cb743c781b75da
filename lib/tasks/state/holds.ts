import type { Draft } from './draft.js';
import { spanOf } from './occurrences.js';
import { timelineOf } from './schedule.js';
import type { Conditions, Hold, TaskState } from './task-state.js';

// A pause or maintenance excuses the occurrences that fall in it, but not those that were
// outstanding when it began.

/** When the task was stopped by what stops it now, or 0 if that is not known. */
export function heldSince(state: TaskState, { heldBy, holds = [] }: Conditions): number {
  const starts = holds.filter(({ to }) => to === Infinity).map(({ from }) => from);
  if (heldBy && starts.length === 0) return 0;
  return Math.min(...starts, state.mode === 'paused' ? (state.modeSince ?? 0) : Infinity);
}

/** Reports what was outstanding before each hold that has ended, unless a replica did so during it. */
export function settleHolds(draft: Draft, holds = draft.conditions.holds ?? []): void {
  for (const hold of holds.toSorted((a, b) => a.from - b.from)) {
    if (hold.to < Infinity) settle(draft, hold);
  }
}

function settle(draft: Draft, { from, to }: Hold): void {
  const { state, conditions } = draft;
  const after = Math.max(state.accounted, state.countsAfter, conditions.stoppedUntil ?? 0);
  if (after >= to) return;
  const timeline = timelineOf(state, conditions);
  if (timeline.nextAfter(after) > to) return;
  const outstanding = spanOf(timeline, after, Math.min(from, heldSince(state, conditions)));
  if (outstanding) {
    draft.settleDeclined();
    draft.miss(outstanding);
  }
  draft.set({ countsAfter: to });
}
