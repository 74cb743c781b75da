import type { Calendar } from '../../calendar/calendar.js';
import { MINUTE } from '../../support/duration.js';

/** An occurrence that is this late is missed, unless its task catches up. */
export const LATEST_START_MS = MINUTE;

/** A stretch of occurrences. */
export interface Span {
  readonly count: number;
  readonly from: number;
  readonly to: number;
}

const MOST_COUNTED = 20_000;

// After downtime, every task on one schedule asks the same question.
const lastCounted = new WeakMap<Calendar, { after: number; through: number; span: Span }>();

/** The occurrences later than `after` and up to `through`, if there are any. */
export function spanOf(calendar: Calendar, after: number, through: number): Span | undefined {
  if (after >= through || calendar.nextAfter(after) > through) return undefined;
  const known = lastCounted.get(calendar);
  if (known?.after === after && known.through === through) return known.span;
  const span = count(calendar, calendar.nextAfter(after), through);
  lastCounted.set(calendar, { after, through, span });
  return span;
}

/** The last `limit` occurrences later than `after` and up to `through`, oldest first. */
export function lastOccurrences(
  calendar: Calendar,
  after: number,
  through: number,
  limit: number,
): number[] {
  // Looking back in doubling steps keeps the work in step with `limit`, not with the downtime.
  for (let reach = MINUTE; ; reach *= 2) {
    const start = Math.max(after, through - reach);
    const found: number[] = [];
    for (let at = calendar.nextAfter(start); at <= through; at = calendar.nextAfter(at)) {
      found.push(at);
    }
    if (found.length >= limit || start === after) return found.slice(-limit);
  }
}

function count(calendar: Calendar, from: number, through: number): Span {
  let reached = from;
  for (let counted = 1; counted < MOST_COUNTED; counted++) {
    const next = calendar.nextAfter(reached);
    if (next > through) return { count: counted, from, to: reached };
    reached = next;
  }
  const to = lastOccurrences(calendar, from, through, 1)[0]!;
  return { count: Math.round(((MOST_COUNTED - 1) * (to - from)) / (reached - from)) + 1, from, to };
}
