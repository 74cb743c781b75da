import { describeHolder, iso } from '../reports.js';
import { latestOf, type Timeline } from '../state/occurrences.js';
import type { Gap, RunStart } from '../state/task-state.js';
import type { HistoryRow } from './row-types.js';

/** The stretches that one replica notes alone, and whose occurrences another may start all the same. */
const OPEN_REASONS: readonly Gap['reason'][] = ['filter', 'filter-error', 'environment'];

/** Newest first. */
export function gapRows(gaps: readonly Gap[]): HistoryRow[] {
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
    previousSchedule: change?.from,
    schedule: change?.to,
  }));
}

/**
 * Takes out the occurrences that `runs` ran after all. A slow replica can say yes when another's
 * no has already been stored with a run, where nothing can change it.
 */
export function withoutOverruled(
  gaps: readonly Gap[] = [],
  runs: readonly RunStart[],
  timeline: Timeline,
): readonly Gap[] {
  for (const { trigger, scheduledAt: at } of gaps.length > 0 ? runs : []) {
    if (trigger === 'manual' || trigger === 'backfill') continue;
    const covering = gaps.filter(({ from, to }) => from <= at && at <= to);
    const gap =
      covering.find(({ reason }) => OPEN_REASONS.includes(reason)) ??
      covering.find(({ reason }) => reason === 'missed');
    if (gap) gaps = gaps.flatMap((each) => (each === gap ? without(gap, at, timeline) : each));
  }
  return gaps;
}

function without(gap: Gap, at: number, timeline: Timeline): Gap[] {
  if (gap.count === 1) return [];
  const from = gap.from === at ? Math.min(timeline.nextAfter(at), gap.to) : gap.from;
  const to = gap.to === at ? (latestOf(timeline, from - 1, at - 1) ?? from) : gap.to;
  return [{ ...gap, count: gap.count - 1, from, to }];
}
