import type { DowntimeCommand } from './commands.js';
import type { Draft } from './draft.js';
import { holdsOn, skipHeld } from './holds.js';
import { miss } from './misses.js';
import { spanOf } from './occurrences.js';
import { calendarOf } from './schedule.js';
import type { Hold, TaskState } from './task-state.js';

/**
 * Under `onEveryServer()` a server's record begins with its process. So the first server after a
 * time with none accounts for that time, from where the last of the former ones stopped.
 */
export function countDowntime(draft: Draft, { shared, former, through }: DowntimeCommand): void {
  const { state, conditions } = draft;
  // A record that is older than `through` accounts for that time by itself.
  if (state.hasCountedDowntime || (state.schedule && state.countsAfter < through)) return;
  const [last] = former.filter(({ schedule }) => schedule).sort((a, b) => endOf(b) - endOf(a));
  if (!last) return;
  const timeline = calendarOf(last, conditions);
  const downtime = spanOf(timeline, Math.max(endOf(last), conditions.stoppedUntil ?? 0), through);
  if (!downtime) return;
  const holds = holdsOn(state, conditions, latestPause(shared));
  const { runs, health, noSuccessSince } = state;
  for (const span of skipHeld(draft, downtime, timeline, holds)) miss(draft, span, timeline);
  draft.set({ hasCountedDowntime: true });
  // A run since then has a later word on the task's health.
  if (runs > 0) draft.set({ health, noSuccessSince });
}

function endOf({ accounted, countsAfter }: TaskState): number {
  return Math.max(accounted, countsAfter);
}

function latestPause({ mode, modeSince = 0, lastPausedAt }: TaskState): Hold[] {
  if (mode === 'paused') return [{ reason: 'paused', from: modeSince, to: Infinity }];
  return lastPausedAt === undefined
    ? []
    : [{ reason: 'paused', from: lastPausedAt, to: modeSince }];
}
