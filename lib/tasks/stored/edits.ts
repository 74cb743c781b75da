import type { Calendar } from '../../calendar/calendar.js';
import { invalidSchedule } from '../../calendar/invalid-schedule.js';
import { formatDuration } from '../../support/duration.js';
import type { SchedulingError } from '../../support/errors.js';
import { iso } from '../reports.js';
import { scheduleOf, withScheduleReplaced } from '../state/schedule.js';
import { copyOf, holdsLock, NEW_STATE } from '../state/task-state.js';
import type { CheckedSpec } from './spec.js';
import {
  endOf,
  exists,
  hasOccurrence,
  scoreOfDeleted,
  type StoredState,
  TIMER_RETENTION_MS,
} from './stored-state.js';

// What `set` and `delete` make of a stored schedule. Each returns its input if nothing changes.

/** How far a schedule had come in the store that it is imported from. */
export interface Progress {
  /** No occurrence up to here is left to run. */
  readonly doneThrough: number | undefined;
  readonly counted: number;
  readonly isPaused: boolean;
}

export function created(
  deleted: StoredState | undefined,
  spec: CheckedSpec,
  now: number,
  progress?: Progress,
): StoredState {
  const { calendar, startAt, endAt, limit, data } = spec;
  const { open, fence, runs } = deleted ?? NEW_STATE;
  const countsAfter = countingStart(spec, progress?.doneThrough ?? now);
  const schedule = scheduleOf(calendar, now);
  const own = { open, fence, runs, schedule, countsAfter, createdAt: now };
  return Object.assign(copyOf(NEW_STATE), own, { startAt, endAt, limit, data });
}

/** A schedule that has come further already stays where it is, and one that is paused stays so. */
export function advanced(state: StoredState, progress: Progress): StoredState {
  const { doneThrough = 0, counted, isPaused } = progress;
  let next = state;
  if (doneThrough > Math.max(state.accounted, state.countsAfter)) {
    next = { ...next, claimed: doneThrough, accounted: doneThrough, declined: undefined };
  }
  if (counted > (state.counted ?? 0)) next = { ...next, counted };
  return isPaused && state.mode !== 'paused' ? { ...next, mode: 'paused' } : next;
}

/** `old` is the calendar that `state` has. The pause, the history and a run under way all stay. */
export function edited(
  state: StoredState,
  old: Calendar,
  spec: CheckedSpec,
  now: number,
): StoredState {
  const { calendar, startAt, endAt, limit, data } = spec;
  const hasSameBounds = startAt === state.startAt && endAt === state.endAt && limit === state.limit;
  const isSameCalendar = calendar.key === old.key && calendar.expression === old.expression;
  if (isSameCalendar && hasSameBounds && data === state.data) return state;

  let next: StoredState = { ...state, startAt, endAt, limit, data };
  const wasDormant = !old.isOnce && isDormant(state, old, now);
  if (wasDormant) next = { ...next, countsAfter: now };
  if (calendar.identity === old.identity) next = { ...next, schedule: scheduleOf(calendar, now) };
  else if (wasDormant || old.isOnce || calendar.isOnce) next = restarted(next, old, spec, now);
  else next = withScheduleReplaced(next, old, calendar, now);
  const queued = mayStayQueued(next, calendar) ? next.queued : undefined;
  return { ...next, queued, countsAfter: Math.max(next.countsAfter, (startAt ?? 0) - 1) };
}

/** A run under way goes on and keeps its lock, but is not resumed. */
export function deleted(state: StoredState): StoredState {
  const { schedule, createdAt, fence, runs } = state;
  const open = state.open
    .filter((run) => holdsLock(run) && run.status !== 'interrupted')
    .map((run) => ({ ...run, maxResumes: undefined, checkpoint: undefined }));
  const wakeAt = scoreOfDeleted({ open });
  return { ...NEW_STATE, schedule, createdAt, fence, runs, open, isDeleted: true, wakeAt };
}

/** The first occurrence of a new schedule. It throws if there is none. */
export function firstRunOf(spec: CheckedSpec, now: number): number {
  const first = spec.calendar.nextAfter(countingStart(spec, now));
  const isKept = first >= now - TIMER_RETENTION_MS;
  if (isKept && first !== Infinity && first <= (spec.endAt ?? Infinity)) return first;
  throw neverDue(spec, first);
}

/**
 * Whether `spec` must have an occurrence to come. One that is stored already need not, and neither
 * need one that gets an end: an edit may well be meant to stop a schedule.
 */
export function needsFirstRun(
  state: StoredState | undefined,
  old: Calendar,
  spec: CheckedSpec,
): boolean {
  return !exists(state) || spec.calendar.identity !== old.identity;
}

/** Whether it has yet to start, or has ended with no occurrence still waiting for its turn. */
function isDormant(state: StoredState, calendar: Calendar, now: number): boolean {
  const { startAt = 0, accounted, countsAfter } = state;
  const end = endOf(state);
  return (
    startAt > now || (end <= now && calendar.nextAfter(Math.max(accounted, countsAfter)) > end)
  );
}

function mayStayQueued(state: StoredState, calendar: Calendar): boolean {
  const { queued, counted = 0, limit = Infinity } = state;
  return (
    queued !== undefined && counted < limit && hasOccurrence(state, calendar, queued.scheduledAt)
  );
}

function restarted(state: StoredState, old: Calendar, spec: CheckedSpec, now: number): StoredState {
  const countsAfter = countingStart(spec, now);
  // A timer may be moved to before the last run, but never runs again for the same instant.
  const claimed = state.claimed > countsAfter + 1 ? countsAfter : state.claimed;
  const replaced = withScheduleReplaced(state, old, spec.calendar, now);
  return { ...replaced, countsAfter, claimed, accounted: claimed };
}

/** The occurrences later than this count. A timer counts even if its instant has passed. */
function countingStart({ calendar, startAt = 0 }: CheckedSpec, now: number): number {
  return calendar.isOnce ? calendar.nextAfter(0) - 1 : Math.max(now, startAt - 1);
}

function neverDue({ calendar, endAt }: CheckedSpec, first: number): SchedulingError {
  if (calendar.isOnce) {
    const longest = formatDuration(TIMER_RETENTION_MS);
    return invalidSchedule(`"at" is ${iso(first)}, more than ${longest} ago. Choose a later time.`);
  }
  const why =
    first === Infinity
      ? 'no such date exists. For the last day of a month, write L.'
      : `it would first run at ${iso(first)}, but ends at ${iso(endAt!)}.`;
  return invalidSchedule(`The schedule "${calendar.describe()}" is never due: ${why}`);
}
