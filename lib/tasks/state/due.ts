import { hashOf } from '../../coordination/keys.js';
import { HOUR, MINUTE, SECOND } from '../../support/duration.js';
import { latestOf, oldestOf, type Timeline } from './occurrences.js';
import { timelineOf } from './schedule.js';
import {
  type Conditions,
  holdOn,
  holdsLock,
  isLive,
  type OpenRun,
  type TaskState,
  type Trigger,
} from './task-state.js';

/** One instant of a task that is to be run. */
export interface Occurrence {
  readonly scheduledAt: number;
  readonly trigger: Trigger;
  /** When to start it, which jitter makes later than `scheduledAt`. */
  readonly startAt: number;
  /** After this it is too late to start it. */
  readonly startBy: number;
  /** When the occurrence after it falls due. */
  readonly followedAt: number;
}

/** Unless the task says otherwise, an occurrence may be late by half its period, within these limits. */
const LEAST_LATENESS_MS = MINUTE;
const MOST_LATENESS_MS = HOUR;

/**
 * What is due: the occurrence that should start now or, if there is none, the next to come.
 * Occurrences up to `tried` are left out, since this replica has dealt with them.
 */
export function nextOccurrence(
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
    const isOnTime = now < occurrence.startAt + LEAST_LATENESS_MS;
    const owed = oldestOwed(state, conditions, timeline, after, latest);
    if (owed !== undefined && (owed < latest || !isOnTime)) return catchUpAt(owed, timeline);
    // Other replicas get a minute to overrule a filter. A restart does not bring the question back.
    const isDeclined = state.accounted >= latest && state.declined !== 'environment';
    const mayBeLate = !isDeclined && timeline.allows(now);
    if (now <= occurrence.startBy && (isOnTime || mayBeLate)) return occurrence;
  }
  const next = timeline.nextAfter(Math.max(after, now));
  return next === Infinity ? undefined : occurrenceAt(next, timeline, conditions);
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
      holdsLock(run) &&
      (!rules.allowsOverlap || trigger === 'catch-up' || run.trigger === 'catch-up'),
  );
}

/** During a catch-up an occurrence keeps its place in the backlog instead of being skipped. */
export function waitsFor(blocker: OpenRun | undefined, trigger: Trigger): boolean {
  return blocker !== undefined && (trigger === 'catch-up' || blocker.trigger === 'catch-up');
}

/** The occurrence that the task has owed a success for too long, if there is one. */
export function overdueSince(state: TaskState, conditions: Conditions): number | undefined {
  const { now, rules } = conditions;
  const timeline = timelineOf(state, conditions);
  const dueAt = state.noSuccessSince ?? timeline.nextAfter(accountedThrough(state, conditions));
  if (holdOn(state, conditions) || now < dueAt + rules.jitterMs + rules.overdueAfterMs) return;
  // A long run is on time until it holds up the next occurrence.
  const isOnTime = (run: OpenRun): boolean =>
    isLive(run, now) && run.scheduledAt <= dueAt && now < timeline.nextAfter(run.scheduledAt);
  const isRunningAside = state.parallel !== undefined && now < timeline.nextAfter(dueAt);
  return isRunningAside || state.open.some(isOnTime) ? undefined : dueAt;
}

/** When the state must be looked at again to see whether a run has died or the task is overdue. */
export function nextCheckAt(state: TaskState, conditions: Conditions): number {
  const { now, rules } = conditions;
  const overdueAt = (state.noSuccessSince ?? 0) + rules.jitterMs + rules.overdueAfterMs;
  let at = state.health === 'owed' && overdueAt > now ? overdueAt : Infinity;
  for (const run of state.open) {
    if (conditions.locate(run.owner) !== 'active') at = Math.min(at, run.until);
  }
  return at;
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

function catchUpAt(scheduledAt: number, timeline: Timeline): Occurrence {
  const followedAt = timeline.nextAfter(scheduledAt);
  return { scheduledAt, trigger: 'catch-up', startAt: scheduledAt, startBy: Infinity, followedAt };
}

function occurrenceAt(scheduledAt: number, timeline: Timeline, conditions: Conditions): Occurrence {
  const followedAt = timeline.nextAfter(scheduledAt);
  const periodMs = followedAt - scheduledAt;
  const usualMs = Math.min(Math.max(periodMs / 2, LEAST_LATENESS_MS), MOST_LATENESS_MS);
  const startAt = scheduledAt + jitterOf(scheduledAt, periodMs, conditions);
  const startBy = startAt + (conditions.rules.startWithinMs ?? usualMs);
  return { scheduledAt, trigger: 'schedule', startAt, startBy, followedAt };
}

// It comes from a hash, so that every replica knows when the run should start. It ends before the
// next occurrence, which would otherwise take this one's place.
function jitterOf(scheduledAt: number, periodMs: number, { key, rules }: Conditions): number {
  if (rules.jitterMs === 0) return 0;
  const longestMs = Math.min(rules.jitterMs, Math.max(periodMs - SECOND, periodMs / 2));
  return hashOf(`${key} ${scheduledAt}`) % (Math.floor(longestMs) + 1);
}
