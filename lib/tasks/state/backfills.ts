import type { Draft } from './draft.js';
import { nextInBackfill } from './due.js';
import { type Backfill, hasMore, type OpenRun } from './task-state.js';

/** How many backfills of one task may be unfinished at once. */
export const MOST_BACKFILLS = 10;
const MOST_ENDED = 5;

/** An unfinished backfill of the same range stands for the new one. One that overlaps it refuses it. */
export function addBackfill(draft: Draft, backfill: Backfill): void {
  const { backfills = [], open, fence } = draft.state;
  const isUnfinished = (one: Backfill): boolean =>
    one.id === backfill.id || hasMore(one) || open.some((run) => isPartOf(run, one));
  const unfinished = backfills.filter(isUnfinished);
  const rival = unfinished.find(({ from, to }) => from <= backfill.to && to >= backfill.from);
  if (rival || unfinished.length >= MOST_BACKFILLS) {
    const isSame = rival?.from === backfill.from && rival.to === backfill.to && !rival.isCancelled;
    draft.events.push(
      isSame ? { type: 'backfilling', backfill: rival } : { type: 'refused', rival },
    );
    return;
  }
  const ended = backfills.filter((one) => !isUnfinished(one)).slice(1 - MOST_ENDED);
  const kept = [...ended.map((one) => ({ ...one, isOver: true })), ...unfinished];
  // The raised fence lets replicas tell if the store loses this write.
  draft.set({ backfills: [...kept, backfill], fence: fence + 1 });
  draft.events.push({ type: 'backfilling', backfill });
}

export function cancelBackfills(draft: Draft): void {
  const { backfills = [], fence } = draft.state;
  if (!backfills.some(hasMore)) return;
  draft.set({ backfills: backfills.map(cancelled), fence: fence + 1 });
  draft.events.push({ type: 'cancelled' });
}

export function cancelled(backfill: Backfill): Backfill {
  return hasMore(backfill) ? { ...backfill, isCancelled: true } : backfill;
}

export function advanceBackfill(draft: Draft, outcome: 'started' | 'skipped'): void {
  const through = nextInBackfill(draft.state, draft.conditions)!;
  edit(draft, hasMore, ({ taken, skipped }) => ({
    through,
    taken: taken + 1,
    skipped: outcome === 'skipped' ? skipped + 1 : skipped,
  }));
}

export function rewindBackfill(draft: Draft, scheduledAt: number): void {
  const isLatest = ({ through, isOver }: Backfill): boolean => through === scheduledAt && !isOver;
  edit(draft, isLatest, ({ taken }) => ({ through: scheduledAt - 1, taken: taken - 1 }));
}

export function countBackfillFailure(draft: Draft, run: OpenRun): void {
  edit(
    draft,
    (backfill) => isPartOf(run, backfill),
    ({ failed }) => ({ failed: failed + 1 }),
  );
}

export function isPartOf(
  { trigger, scheduledAt }: OpenRun,
  { from, through, isOver }: Backfill,
): boolean {
  return !isOver && trigger === 'backfill' && scheduledAt >= from && scheduledAt <= through;
}

function edit(
  draft: Draft,
  isChosen: (backfill: Backfill) => boolean,
  changes: (backfill: Backfill) => Partial<Backfill>,
): void {
  const { backfills = [] } = draft.state;
  const index = backfills.findIndex(isChosen);
  if (index === -1) return;
  draft.set({
    backfills: backfills.with(index, { ...backfills[index]!, ...changes(backfills[index]!) }),
  });
}
