import type { CalendarPool } from '../../calendar/calendar-pool.js';
import type { Calendar } from '../../calendar/calendar.js';
import { invalidSchedule } from '../../calendar/invalid-schedule.js';
import { DAY, formatDuration } from '../../support/duration.js';
import type { SchedulingError } from '../../support/errors.js';
import { iso } from '../reports.js';
import { endlessTimelineOf, scheduleOf, withChangeNoted } from '../state/schedule.js';
import {
  copyOf,
  type EarlierSchedule,
  holdsLock,
  NEW_STATE,
  type Queued,
} from '../state/task-state.js';
import type { Bounds, CheckedSpec } from './spec.js';
import {
  endOf,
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
  // It names the history, which must not be that of the deleted schedule.
  const createdAt = Math.max(now, (deleted?.createdAt ?? 0) + 1);
  const formerOwners = open.length > 0 ? open.map(({ owner }) => owner) : undefined;
  const own = { open, fence, runs, schedule, countsAfter, createdAt, formerOwners };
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
  { now, calendars }: { now: number; calendars: CalendarPool },
): StoredState {
  const { calendar, startAt, endAt, limit } = spec;
  const data = hasSameData(state, spec) ? state.data : spec.data;
  const hasSameBounds = areSameBounds(state, spec);
  const isSameCalendar = calendar.key === old.key && calendar.expression === old.expression;
  if (isSameCalendar && hasSameBounds && data === state.data) return state;

  const hasSameInstants = calendar.identity === old.identity;
  const noted = hasSameInstants ? state : withChangeNoted(state, old, calendar, now);
  const next = { ...noted, schedule: scheduleOf(calendar, now), startAt, endAt, limit, data };
  const queued = queuedAfterEdit(state, next, calendar);
  if (hasSameInstants && hasSameBounds) return { ...next, queued };
  if (calendar.isOnce) return restarted({ ...next, queued }, countingStart(spec, now));

  // An edit counts from now. Of what was due by then, only that is left which the new spec has too.
  const settled = Math.max(settledThrough(state), (startAt ?? 0) - 1);
  const earlier = earlierAfterEdit(state, old, now).filter(({ until }) => until > settled);
  const first = endlessTimelineOf({ ...next, earlier }, { calendar, calendars }).nextAfter(settled);
  return first <= now
    ? { ...next, queued, earlier, countsAfter: first - 1 }
    : { ...next, queued, earlier: undefined, countsAfter: countingStart(spec, now) };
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
export function needsFirstRun(old: Calendar | undefined, spec: CheckedSpec): boolean {
  return !old || spec.calendar.identity !== old.identity;
}

/** Version 0.2 stored days as a fixed period. The spec that it did so for is still the same spec. */
export function asStored(spec: CheckedSpec, state: StoredState, old: Calendar): CheckedSpec {
  const [was, is] = [old.spec, spec.calendar.spec];
  if (!('every' in was && 'unit' in is) || was.inHours || was.except || is.except) return spec;
  const days = { day: 1, week: 7, month: NaN, year: 365.25 }[is.unit] * is.interval;
  const isSame = was.every === days * DAY && was.timezone === is.timezone;
  return isSame && areSameBounds(state, spec) && hasSameData(state, spec)
    ? { ...spec, calendar: old }
    : spec;
}

function areSameBounds(one: Bounds, other: Bounds): boolean {
  return one.startAt === other.startAt && one.endAt === other.endAt && one.limit === other.limit;
}

/** A row has `null` for no data. */
function hasSameData(state: StoredState, spec: CheckedSpec): boolean {
  return (state.data ?? 'null') === (spec.data ?? 'null');
}

/** The occurrence of an open run is not settled, since its claim may yet be withdrawn. */
function settledThrough({ open, claimed, accounted, countsAfter }: StoredState): number {
  return Math.max(open.length > 0 ? claimed - 1 : accounted, countsAfter);
}

/** A spec that had no occurrence is left out, so that no number of edits makes the list long. */
function earlierAfterEdit(state: StoredState, old: Calendar, now: number): EarlierSchedule[] {
  const { earlier = [] } = state;
  const last = earlier.at(-1);
  if (last && old.nextAfter(last.until) > now) return earlier.with(-1, { ...last, until: now });
  return [...earlier, { spec: old.spec, until: now, sharedThrough: Math.min(endOf(state), now) }];
}

function queuedAfterEdit(
  { queued, data }: StoredState,
  next: StoredState,
  calendar: Calendar,
): Queued | undefined {
  const { counted = 0, limit = Infinity } = next;
  if (!queued || counted >= limit || !hasOccurrence(next, calendar, queued.scheduledAt)) return;
  return data === next.data ? queued : { ...queued, needsApproval: true };
}

function restarted(state: StoredState, countsAfter: number): StoredState {
  // A timer may be moved to before the last run, but never runs again for the same instant.
  const claimed = state.claimed > countsAfter + 1 ? countsAfter : state.claimed;
  return { ...state, earlier: undefined, countsAfter, claimed, accounted: claimed };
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
  const never = `The schedule "${calendar.describe()}" is never due`;
  if (first !== Infinity) {
    return invalidSchedule(
      `${never}: it would first run at ${iso(first)}, but ends at ${iso(endAt!)}.`,
    );
  }
  return 'cron' in calendar.spec
    ? invalidSchedule(`${never}: no such date exists. For the last day of a month, write L.`)
    : invalidSchedule(`${never}: no date from now on fits it.`);
}
