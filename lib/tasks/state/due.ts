import { hashOf } from '../../coordination/keys.js';
import { DAY, HOUR, MINUTE, SECOND } from '../../support/duration.js';
import { latestOf, oldestOf, type Timeline } from './occurrences.js';
import { timelineOf } from './schedule.js';
import {
  type Conditions,
  hasMore,
  holdOn,
  holdsLock,
  isLive,
  type Occurrence,
  type OpenRun,
  type TaskState,
  type Trigger,
  waitsToResume,
} from './task-state.js';

/**
 * Unless the task says otherwise, an occurrence may be late by half its period: by a minute at
 * least, and at most by an hour for each day of the period.
 */
const LEAST_LATENESS_MS = MINUTE;
const MOST_LATENESS_MS = HOUR;
const POLL_MS = SECOND;

/**
 * What is due: the occurrence that should start now or, if there is none, the next to come.
 * Occurrences of the schedule up to `tried` are left out, since this replica has dealt with them.
 */
export function nextOccurrence(
  state: TaskState,
  conditions: Conditions,
  tried: number,
): Occurrence | undefined {
  const scheduled = scheduledOccurrence(state, conditions, tried);
  const isDue = scheduled !== undefined && scheduled.startAt <= conditions.now;
  const mustWait = isDue && staysInBacklog(state, conditions, scheduled.trigger);
  const live = isDue && !mustWait ? scheduled : undefined;
  const queued = queuedOccurrence(state, conditions);
  return (
    interruptedOccurrence(state, conditions) ??
    (state.queued?.waitsFor === 'room' ? (queued ?? live) : (live ?? queued)) ??
    (mustWait ? undefined : earlierOf(backfillOccurrence(state, conditions), scheduled))
  );
}

export function interruptedOccurrence(
  state: TaskState,
  conditions: Conditions,
): Occurrence | undefined {
  const run = state.open.find((open) => waitsToResume(open, state, conditions));
  if (!run || conditions.localRun) return undefined;
  return { ...dueNow('interruption', run.trigger, run.scheduledAt), runNumber: run.number };
}

/** An occurrence that is to start at once, however late that is. */
export function dueNow(
  source: Occurrence['source'],
  trigger: Trigger,
  scheduledAt: number,
): Occurrence {
  return {
    source,
    scheduledAt,
    trigger,
    startAt: scheduledAt,
    startBy: Infinity,
    followedAt: Infinity,
  };
}

/** Whether it is the schedule's latest occurrence, which has yet to be claimed, and no part of a backlog. */
export function isLatest({ source, trigger }: Occurrence): boolean {
  return source === 'schedule' && trigger === 'schedule';
}

/** `nextOccurrence`, by the schedule alone. */
export function scheduledOccurrence(
  state: TaskState,
  conditions: Conditions,
  tried = 0,
): Occurrence | undefined {
  const { now } = conditions;
  const timeline = timelineOf(state, conditions);
  const after = Math.max(closedThrough(state, conditions), tried);
  const latest = latestOf(timeline, after, now);
  if (latest !== undefined) {
    const occurrence = occurrenceAt(latest, timeline, conditions);
    const seenAt = Math.min(now, Math.max(conditions.behindSince ?? now, occurrence.startAt));
    const isOnTime = seenAt < occurrence.startAt + LEAST_LATENESS_MS;
    const owed = oldestOwed(state, conditions, timeline, after, latest);
    if (owed !== undefined && (owed < latest || !isOnTime)) {
      return dueNow('schedule', 'catch-up', owed);
    }
    // Other replicas get a minute to overrule a filter. A restart does not bring the question back.
    const isDeclined = state.accounted >= latest && state.declined !== 'environment';
    const mayBeLate = !isDeclined && timeline.allows(seenAt);
    if (seenAt <= occurrence.startBy && (isOnTime || mayBeLate)) {
      return seenAt < now ? { ...occurrence, startBy: Infinity } : occurrence;
    }
  }
  const next = timeline.nextAfter(Math.max(after, now));
  return next === Infinity ? undefined : occurrenceAt(next, timeline, conditions);
}

/** The occurrence that the task's oldest unfinished backfill runs next. */
export function nextInBackfill(
  { backfills }: TaskState,
  conditions: Conditions,
): number | undefined {
  const backfill = backfills?.find(hasMore);
  if (!backfill) return undefined;
  return conditions.calendars.fromSpec(backfill.spec).nextAfter(backfill.through);
}

/** No occurrence up to this instant may start. */
export function closedThrough(state: TaskState, { resumedAt }: Conditions): number {
  return Math.max(state.claimed, state.countsAfter, resumedAt);
}

/** No occurrence up to this instant is left to account for. */
export function accountedThrough(state: TaskState, { resumedAt }: Conditions): number {
  return Math.max(state.accounted, state.countsAfter, resumedAt);
}

/** The run whose lock keeps a run with this trigger from starting. */
export function blockerOf(
  { open }: TaskState,
  { rules }: Conditions,
  trigger: Trigger,
): OpenRun | undefined {
  return open.find(
    (run) =>
      holdsLock(run) && (!rules.allowsOverlap || isExclusive(trigger) || isExclusive(run.trigger)),
  );
}

/** Runs that make up for the past go one at a time, even where the task allows overlap. */
export function isExclusive(trigger: Trigger): boolean {
  return trigger === 'catch-up' || trigger === 'backfill';
}

/** Whether an occurrence of a task that catches up must keep its place in the backlog for now. */
export function staysInBacklog(
  state: TaskState,
  conditions: Conditions,
  trigger: Trigger,
): boolean {
  if (conditions.rules.catchUpMs === 0 || holdOn(state, conditions)) return false;
  if (state.queued?.waitsFor === 'room') return true;
  const blocker = blockerOf(state, conditions, trigger);
  if (!blocker) return false;
  return (
    trigger === 'catch-up' || isExclusive(blocker.trigger) || blocker.interruptions !== undefined
  );
}

/** Whether the task has nothing under way, waiting or to report, and so needs only its next occurrence. */
export function isAtRest(state: TaskState): boolean {
  const { open, parallel, queued, backfills, health, mode, gaps, declined, earlier } = state;
  const hasWork = open.length > 0 || (parallel ?? queued) !== undefined || backfills?.some(hasMore);
  return !hasWork && health === 'ok' && mode === 'active' && !(gaps ?? declined ?? earlier);
}

/** The occurrence that the task has owed a success for too long, if there is one. */
export function overdueSince(state: TaskState, conditions: Conditions): number | undefined {
  const { now, rules } = conditions;
  const timeline = timelineOf(state, conditions);
  const dueAt = state.noSuccessSince ?? timeline.nextAfter(accountedThrough(state, conditions));
  if (holdOn(state, conditions) || now < dueAt + rules.jitterMs + rules.overdueAfterMs) return;
  // A long run is on time until it holds up the next occurrence.
  const isOnTime = (run: OpenRun): boolean =>
    isLive(run, now) &&
    run.trigger !== 'backfill' &&
    run.scheduledAt <= dueAt &&
    now < timeline.nextAfter(run.scheduledAt);
  const isRunningAside = state.parallel !== undefined && now < timeline.nextAfter(dueAt);
  return isRunningAside || state.open.some(isOnTime) ? undefined : dueAt;
}

/**
 * When the state must be looked at again, to see whether a run has died, whether the task is
 * overdue, or whether work that waits for a lock can start.
 */
export function nextCheckAt(state: TaskState, conditions: Conditions): number {
  const { now, rules } = conditions;
  const overdueAt = (state.noSuccessSince ?? 0) + rules.jitterMs + rules.overdueAfterMs;
  let at = state.health === 'owed' && overdueAt > now ? overdueAt : Infinity;
  for (const run of state.open) {
    const isOthers = run.status !== 'interrupted' && conditions.locate(run.owner) !== 'active';
    if (isOthers) at = Math.min(at, run.until);
  }
  const isLocked = state.open.length > 0 || conditions.localRun !== undefined;
  return isLocked && hasWaitingWork(state, conditions) ? Math.min(at, now + POLL_MS) : at;
}

function hasWaitingWork(state: TaskState, conditions: Conditions): boolean {
  if (holdOn(state, conditions)) return false;
  if (state.queued || state.backfills?.some(hasMore)) return true;
  if (state.open.some((run) => run.status === 'interrupted')) return true;
  if (conditions.rules.catchUpMs === 0) return false;
  return (
    timelineOf(state, conditions).nextAfter(accountedThrough(state, conditions)) <= conditions.now
  );
}

function oldestOwed(
  state: TaskState,
  conditions: Conditions,
  timeline: Timeline,
  after: number,
  latest: number,
): number | undefined {
  const { now, rules } = conditions;
  if (rules.catchUpMs === 0 || holdOn(state, conditions)) return undefined;
  const reach = Math.max(after, state.accounted, now - rules.catchUpMs);
  return reach < latest ? oldestOf(timeline, reach, latest, rules.catchUpLimit) : undefined;
}

function queuedOccurrence(state: TaskState, conditions: Conditions): Occurrence | undefined {
  if (!state.queued || !isFree(state, conditions, 'schedule')) return undefined;
  return dueNow('queue', 'schedule', state.queued.scheduledAt);
}

function backfillOccurrence(state: TaskState, conditions: Conditions): Occurrence | undefined {
  const backfill = state.backfills?.find(hasMore);
  if (!backfill || state.queued || !isFree(state, conditions, 'backfill')) return undefined;
  return dueNow('backfill', 'backfill', nextInBackfill(state, conditions)!);
}

function isFree(state: TaskState, conditions: Conditions, trigger: Trigger): boolean {
  const isBusy = blockerOf(state, conditions, trigger) ?? conditions.localRun;
  return !isBusy && !holdOn(state, conditions);
}

function earlierOf(one?: Occurrence, other?: Occurrence): Occurrence | undefined {
  return one && other && other.startAt < one.startAt ? other : (one ?? other);
}

function occurrenceAt(scheduledAt: number, timeline: Timeline, conditions: Conditions): Occurrence {
  const followedAt = timeline.nextAfter(scheduledAt);
  const periodMs = followedAt - scheduledAt;
  const startAt = scheduledAt + jitterOf(scheduledAt, periodMs, conditions);
  const startBy =
    startAt +
    (conditions.rules.startWithinMs ?? usualLatenessOf(scheduledAt, periodMs, conditions));
  return { source: 'schedule', scheduledAt, trigger: 'schedule', startAt, startBy, followedAt };
}

function usualLatenessOf(scheduledAt: number, periodMs: number, { calendar }: Conditions): number {
  // The last occurrence of a schedule that ends has the period of those before it.
  const knownMs = periodMs < Infinity ? periodMs : calendar.nextAfter(scheduledAt) - scheduledAt;
  const days = knownMs < Infinity ? Math.max(knownMs / DAY, 1) : 1;
  return Math.min(Math.max(knownMs / 2, LEAST_LATENESS_MS), Math.floor(days * MOST_LATENESS_MS));
}

// It comes from a hash, so that every replica knows when the run should start. It ends before the
// next occurrence, which would otherwise take this one's place.
function jitterOf(scheduledAt: number, periodMs: number, { key, rules }: Conditions): number {
  if (rules.jitterMs === 0) return 0;
  const longestMs = Math.min(rules.jitterMs, Math.max(periodMs - SECOND, periodMs / 2));
  return hashOf(`${key} ${scheduledAt}`) % (Math.floor(longestMs) + 1);
}
