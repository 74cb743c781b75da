import type { MissCause } from '../../support/event-types.js';
import type { Draft } from './draft.js';
import { spanOf, type Timeline } from './occurrences.js';
import { timelineOf } from './schedule.js';
import type { Absence, Span } from './task-state.js';

/** Reports occurrences that passed unstarted, in one stretch for each cause. */
export function miss(
  draft: Draft,
  span: Span,
  timeline: Timeline = timelineOf(draft.state, draft.conditions),
): void {
  const absences = absencesIn(draft);
  draft.owe(span.from);
  for (let rest: Span | undefined = span; rest;) {
    const { cause, to } = absenceAt(rest.from, absences);
    const part: Span = (to < rest.to && spanOf(timeline, rest.from - 1, to)) || rest;
    draft.addGap({ reason: 'missed', cause, ...part });
    draft.events.push({ type: 'missed', span: part, cause });
    rest = spanOf(timeline, part.to, span.to);
  }
}

/** The surest explanation comes first. */
function absencesIn({ state: { accounted, claimed }, conditions }: Draft): Absence[] {
  const known = conditions.absences?.() ?? [];
  if (accounted >= claimed) return known;
  return [{ cause: 'data-loss', from: accounted, to: claimed }, ...known];
}

/** What explains a miss at that instant, and up to when it goes on doing so. */
function absenceAt(at: number, absences: readonly Absence[]): { cause: MissCause; to: number } {
  let end = Infinity;
  for (const { cause, from, to } of absences) {
    if (from <= at && at <= to) return { cause, to: Math.min(to, end) };
    if (from > at) end = Math.min(end, from - 1);
  }
  return { cause: 'late', to: end };
}
