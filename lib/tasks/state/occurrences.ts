import type { Calendar } from '../../calendar/calendar.js';
import { MINUTE } from '../../support/duration.js';
import type { Span } from './task-state.js';

/** The instants at which a task falls due. */
export type Timeline = Pick<Calendar, 'nextAfter' | 'allows'>;

const MOST_COUNTED = 20_000;

// After downtime, every task on one schedule asks the same questions, and a catch-up asks again
// before each of its runs.
const lastCounted = new WeakMap<Timeline, { after: number; through: number; span: Span }>();
const lastReached = new WeakMap<Timeline, { latest: number; limit: number; oldest: number }>();

/** The last occurrence later than `after` and up to `through`, if there is one. */
export function latestOf(timeline: Timeline, after: number, through: number): number | undefined {
  let latest = timeline.nextAfter(after);
  if (latest > through) return undefined;
  // It lies between `latest` and `bound`, and each turn halves that stretch.
  for (let bound = Math.floor(through); timeline.nextAfter(latest) <= through;) {
    const middle = Math.floor((latest + bound) / 2);
    const next = timeline.nextAfter(middle);
    if (next <= through) latest = next;
    else bound = middle;
  }
  return latest;
}

/** The occurrences later than `after` and up to `through`, if there are any. */
export function spanOf(timeline: Timeline, after: number, through: number): Span | undefined {
  if (after >= through || timeline.nextAfter(after) > through) return undefined;
  const known = lastCounted.get(timeline);
  if (known?.after === after && known.through === through) return known.span;
  const span = count(timeline, timeline.nextAfter(after), through);
  lastCounted.set(timeline, { after, through, span });
  return span;
}

/** The oldest of the last `limit` occurrences that are later than `after` and end with `latest`. */
export function oldestOf(timeline: Timeline, after: number, latest: number, limit: number): number {
  const first = timeline.nextAfter(after);
  if (first === latest || limit === 1) return latest;
  const known = lastReached.get(timeline);
  if (known?.latest === latest && known.limit === limit && known.oldest <= first) return first;
  // Looking back in doubling steps keeps the work in step with `limit`, not with the downtime.
  for (let reach = MINUTE; ; reach *= 2) {
    const start = Math.max(after, latest - reach);
    const found: number[] = [];
    for (let at = timeline.nextAfter(start); at <= latest; at = timeline.nextAfter(at)) {
      found.push(at);
    }
    if (found.length < limit && start > after) continue;
    const oldest = found.at(-limit) ?? first;
    lastReached.set(timeline, { latest, limit, oldest });
    return oldest;
  }
}

function count(timeline: Timeline, from: number, through: number): Span {
  let reached = from;
  for (let counted = 1; counted < MOST_COUNTED; counted++) {
    const next = timeline.nextAfter(reached);
    if (next > through) return { count: counted, from, to: reached };
    reached = next;
  }
  const to = latestOf(timeline, from, through)!;
  return { count: Math.round(((MOST_COUNTED - 1) * (to - from)) / (reached - from)) + 1, from, to };
}
