import { SECOND } from '../../support/duration.js';
import type { SkipReason } from '../../support/event-types.js';
import { advanceBackfill, rewindBackfill } from './backfills.js';
import type { ClaimCommand, DeclineCommand } from './commands.js';
import { type Draft, spanAt } from './draft.js';
import {
  accountedThrough,
  blockerOf,
  closedThrough,
  nextInBackfill,
  scheduledOccurrence,
  staysInBacklog,
} from './due.js';
import { holdsOn, settleHolds, skipHeld } from './holds.js';
import { miss } from './misses.js';
import { spanOf } from './occurrences.js';
import { expire, resume, start, undoResumption, undoStart } from './runs.js';
import { timelineOf, withScheduleInForce } from './schedule.js';
import { holdOn, type Occurrence, type OpenRun, type Queued, type Span } from './task-state.js';

const MOST_SKIP_EVENTS = 1000;

// What becomes of each occurrence: it starts, waits, is skipped with a reason, or is missed.

export function check(draft: Draft): void {
  bringUpToDate(draft);
  const next = scheduledOccurrence(draft.state, draft.conditions);
  if ((next?.scheduledAt ?? Infinity) > draft.now) passOver(draft, draft.now);
  draft.flagOverdue();
}

/** It ends with neither a grant nor a skip if the occurrence must wait, or is not due after all. */
export function claim(draft: Draft, command: ClaimCommand): void {
  const { source } = command.occurrence;
  if (source === 'hand' || source === 'interruption') expire(draft);
  else bringUpToDate(draft);
  if (source === 'hand') return claimByHand(draft, command);
  if (source === 'schedule') return claimScheduled(draft, command);
  if (source === 'queue') return claimQueued(draft, command);
  if (source === 'backfill') return claimBackfill(draft, command);
  if (!draft.conditions.localRun) resume(draft, command);
}

export function decline(draft: Draft, command: DeclineCommand): void {
  const { scheduledAt, source } = command.occurrence;
  bringUpToDate(draft);
  if (source === 'schedule') return declineScheduled(draft, command);
  if (source === 'queue') return declineQueued(draft, command);
  if (nextInBackfill(draft.state, draft.conditions) !== scheduledAt) return;
  advanceBackfill(draft, 'skipped');
  skip(draft, scheduledAt, command.reason);
}

export function withdraw(draft: Draft, owner: string, { source }: Occurrence): void {
  // It always writes, so that a claim which is still on its way to the store can no longer land.
  draft.set({ fence: draft.state.fence + 1 });
  const run = draft.heldRun(owner);
  if (!run) return;
  if (source === 'interruption') return undoResumption(draft, run);
  undoStart(draft, run);
  const at = run.scheduledAt;
  if (source === 'backfill') return rewindBackfill(draft, at);
  if (source === 'queue' && !draft.state.queued) {
    return draft.set({ queued: { scheduledAt: at, waitsFor: 'room' } });
  }
  if (source === 'hand') return;
  if (draft.state.accounted > at || draft.state.countsAfter >= at) return miss(draft, spanAt(at));
  draft.set({ claimed: at - 1, accounted: at - 1, withdrawn: at });
}

function bringUpToDate(draft: Draft): void {
  const inForce = withScheduleInForce(draft.state, draft.conditions);
  if (inForce !== draft.state) draft.set(inForce);
  expire(draft);
  settleHolds(draft);
  // After a loss of data, nobody can tell whether the occurrences in between had started.
  if (draft.state.accounted < draft.state.claimed) passOver(draft, draft.state.claimed);
  const { queued } = draft.state;
  const resumedAt = Math.max(draft.conditions.resumedAt, draft.state.modeSince ?? 0);
  const wasHeld = queued && queued.scheduledAt <= resumedAt;
  const hold = holdOn(draft.state, draft.conditions);
  if (queued && (hold || wasHeld)) dropQueued(draft, hold ?? 'paused');
}

function claimByHand(draft: Draft, command: ClaimCommand): void {
  const { state, conditions } = draft;
  const blocker = blockerOf(state, conditions, 'manual') ?? conditions.localRun;
  if (blocker) return skip(draft, command.occurrence.scheduledAt, 'overlap', blocker);
  draft.settleDeclined();
  start(draft, command);
}

function claimScheduled(draft: Draft, command: ClaimCommand): void {
  const { state, conditions } = draft;
  const { scheduledAt: at, trigger, startBy } = command.occurrence;
  // Once a later occurrence has been declined, the history says that this one did not run.
  const isClosed = at <= closedThrough(state, conditions) || at < state.accounted;
  if (isClosed) return skip(draft, at, 'already-claimed');
  const isScheduled = timelineOf(state, conditions).nextAfter(at - 1) === at;
  if (!isScheduled || draft.now > startBy) return check(draft);

  const hold = holdOn(state, conditions);
  if (hold) return skipForGood(draft, at, hold);
  if (!command.isApproved || staysInBacklog(state, conditions, trigger)) return;
  draft.flagOverdue();
  const blocker = blockerOf(state, conditions, trigger);
  // An occurrence that waits for room keeps its place, as one that is running would.
  if (state.queued?.waitsFor === 'room') {
    return skipForGood(draft, at, blocker ? 'overlap' : 'no-room', blocker);
  }
  if (blocker) return overlap(draft, at, blocker);
  if (conditions.localRun) return skipForGood(draft, at, 'overlap', conditions.localRun);
  if (!command.hasRoom) return enqueue(draft, { scheduledAt: at, waitsFor: 'room' });
  dropQueued(draft, 'overlap');
  take(draft, at);
  draft.owe(at);
  start(draft, command);
}

function claimQueued(draft: Draft, command: ClaimCommand): void {
  const { state, conditions } = draft;
  if (state.queued?.scheduledAt !== command.occurrence.scheduledAt || !command.isApproved) return;
  if (blockerOf(state, conditions, 'schedule') || conditions.localRun) return;
  draft.owe(state.queued.scheduledAt);
  draft.set({ queued: undefined });
  start(draft, command);
}

function claimBackfill(draft: Draft, command: ClaimCommand): void {
  const { state, conditions } = draft;
  const isNext = nextInBackfill(state, conditions) === command.occurrence.scheduledAt;
  const isBusy = state.queued ?? blockerOf(state, conditions, 'backfill') ?? conditions.localRun;
  if (!isNext || isBusy || holdOn(state, conditions) || !command.isApproved) return;
  advanceBackfill(draft, 'started');
  start(draft, command);
}

function overlap(draft: Draft, at: number, blocker: OpenRun): void {
  const { whenOverlapping } = draft.conditions.rules;
  // A backfill must not cost a live run, and neither must a run that was itself late.
  const wasDueFirst = blocker.status === 'interrupted' || at <= blocker.startedAt;
  const givesWay = blocker.trigger === 'backfill' || (wasDueFirst && blocker.trigger !== 'manual');
  // A write for each occurrence of a very frequent task would keep a distant holder from renewing.
  const isOthers = draft.conditions.locate(blocker.owner) === 'elsewhere';
  const isFrequent = at - draft.state.claimed < SECOND;
  if (isOthers && isFrequent) return void draft.events.push({ type: 'left' });
  if (whenOverlapping === 'skip' && !givesWay) return skipForGood(draft, at, 'overlap', blocker);

  enqueue(draft, { scheduledAt: at, waitsFor: 'lock' }, blocker);
  if (whenOverlapping !== 'replace' || blocker.trigger === 'backfill') return;
  draft.setRun(blocker.owner, { ...blocker, replacedBy: at });
  draft.events.push({ type: 'replacing', run: blocker, scheduledAt: at });
}

function enqueue(draft: Draft, queued: Queued, blocker?: OpenRun): void {
  dropQueued(draft, 'overlap', blocker);
  take(draft, queued.scheduledAt, blocker);
  draft.owe(queued.scheduledAt);
  draft.set({ queued });
  if (queued.waitsFor === 'room') draft.events.push({ type: 'no-room' });
}

function dropQueued(draft: Draft, reason: SkipReason, blocker?: OpenRun): void {
  const { queued } = draft.state;
  if (!queued) return;
  draft.set({ queued: undefined });
  noteSkip(draft, queued.scheduledAt, reason, blocker);
}

function declineScheduled(draft: Draft, { occurrence, reason, failure }: DeclineCommand): void {
  const { state, conditions } = draft;
  const at = occurrence.scheduledAt;
  // The filter was asked only because this replica had yet to hear of the pause.
  const hold = reason !== 'environment' && holdOn(state, conditions);
  const isOutstanding = at > accountedThrough(state, conditions);
  if (hold && isOutstanding) return skipForGood(draft, at, hold);
  skip(draft, at, reason);
  // A filter that throws may have been the one to say yes, so another's no must not hide it.
  const outranks =
    reason === 'filter-error' && state.declined === 'filter' && state.accounted === at;
  if (!isOutstanding && !outranks) return;
  // Where the task has run before, its replicas may be back in time to catch up.
  if (reason === 'environment' && draft.state.claimed > 0) return;
  if (isOutstanding) draft.settleDeclined();
  accountUpTo(draft, at - 1);
  draft.set({ accounted: at, declined: reason, declinedWith: failure });
  if (reason === 'filter-error') draft.owe(at);
}

function declineQueued(draft: Draft, { occurrence, reason }: DeclineCommand): void {
  if (draft.state.queued?.scheduledAt !== occurrence.scheduledAt) return;
  dropQueued(draft, reason);
  if (reason === 'filter' && draft.state.noSuccessSince === occurrence.scheduledAt) {
    draft.settleDebt();
  }
}

function skipForGood(draft: Draft, at: number, reason: SkipReason, blocker?: OpenRun): void {
  take(draft, at, blocker);
  if (reason === 'overlap' || reason === 'no-room') draft.owe(at);
  else draft.settleDebt();
  noteSkip(draft, at, reason, blocker);
}

/** For overlaps that nobody noted at the time. Beyond a limit, only the history has them. */
function skipAll(draft: Draft, span: Span, blocker: OpenRun): void {
  const timeline = timelineOf(draft.state, draft.conditions);
  draft.addGap({ reason: 'overlap', ...span });
  let at = span.from;
  for (let left = Math.min(span.count, MOST_SKIP_EVENTS); left > 0; left--) {
    skip(draft, at, 'overlap', blocker);
    at = timeline.nextAfter(at);
  }
}

/** Puts a skip in the history as well. */
function noteSkip(draft: Draft, at: number, reason: SkipReason, blocker?: OpenRun): void {
  const holder = blocker && { ...blocker, gaps: undefined, checkpoint: undefined };
  draft.addGap({ reason, ...spanAt(at), holder });
  skip(draft, at, reason, blocker);
}

function skip(draft: Draft, scheduledAt: number, reason: SkipReason, blocker?: OpenRun): void {
  draft.events.push({ type: 'skipped', scheduledAt, reason, blocker });
}

/** Makes the occurrence this command's own, whatever then becomes of it. */
function take(draft: Draft, scheduledAt: number, blocker?: OpenRun): void {
  if (draft.state.accounted !== scheduledAt) draft.settleDeclined();
  accountUpTo(draft, scheduledAt - 1, blocker);
  const accounted = Math.max(draft.state.accounted, scheduledAt);
  draft.set({ claimed: scheduledAt, accounted, declined: undefined, declinedWith: undefined });
}

/** Gives up on every occurrence up to `through` that nobody has dealt with. */
function passOver(draft: Draft, through: number): void {
  const last = accountUpTo(draft, through)?.to;
  if (last === undefined) return;
  draft.set({ claimed: Math.max(draft.state.claimed, last), accounted: last });
}

/** Notes what became of the outstanding occurrences up to `through`, and returns them. */
function accountUpTo(draft: Draft, through: number, blocker?: OpenRun): Span | undefined {
  const { state, conditions } = draft;
  const [timeline, after] = [timelineOf(state, conditions), accountedThrough(state, conditions)];
  const span = spanOf(timeline, after, through);
  if (!span) return undefined;
  draft.settleDeclined();
  for (const owed of skipHeld(draft, span, timeline, holdsOn(state, conditions))) {
    const wasRunning =
      blocker && blocker.status !== 'interrupted' && blocker.startedAt <= owed.from;
    if (wasRunning) skipAll(draft, owed, blocker);
    else miss(draft, owed);
  }
  return span;
}
