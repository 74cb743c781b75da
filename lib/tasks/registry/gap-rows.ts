import { describeHolder, iso } from '../reports.js';
import { latestOf, type Timeline } from '../state/occurrences.js';
import type { Gap, RunStart } from '../state/task-state.js';
import type { HistoryRow } from './row-types.js';

/** The stretches that one replica notes alone, and whose occurrences another may start all the same. */
const OPEN_REASONS: readonly Gap['reason'][] = ['filter', 'filter-error', 'environment'];

/** Newest first. `deaths` has the start times of the runs whose processes died. */
export function gapRows(gaps: readonly Gap[], deaths: ReadonlySet<number>): HistoryRow[] {
  return gaps.toReversed().map(({ reason, cause, failure, count, from, to, holder, change }) => ({
    ...(reason === 'missed' || reason === 'rescheduled'
      ? { status: reason }
      : { status: 'skipped', reason }),
    cause,
    scheduledAt: iso(to),
    count,
    firstScheduledAt: iso(from),
    error: failure?.message,
    failure,
    holder: holder && describeHolder(holder, to),
    holderDied: (holder && deaths.has(holder.startedAt)) || undefined,
    previousSchedule: change?.from,
    schedule: change?.to,
  }));
}

/**
 * Takes out the occurrences that `runs` ran after all. A slow replica can say yes when another's
 * no has already been stored with a run, where nothing can change it. Only the latest
 * occurrence is open to that: a run inside a stretch had waited, and was never counted in it.
 */
export function withoutOverruled(
  gaps: readonly Gap[] = [],
  runs: readonly RunStart[],
  timeline: Timeline,
): readonly Gap[] {
  for (const { trigger, scheduledAt: at } of gaps.length > 0 ? runs : []) {
    if (trigger === 'manual' || trigger === 'backfill') continue;
    const gap = gaps.find(({ reason, to }) => to === at && OPEN_REASONS.includes(reason));
    if (gap) gaps = gaps.flatMap((each) => (each === gap ? withoutLast(gap, timeline) : each));
  }
  return gaps;
}

function withoutLast(gap: Gap, timeline: Timeline): Gap[] {
  const { count, from, to } = gap;
  if (count === 1) return [];
  return [{ ...gap, count: count - 1, to: latestOf(timeline, from - 1, to - 1) ?? from }];
}
