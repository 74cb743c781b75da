import type { Calendar } from '../../calendar/calendar.js';
import { DAY } from '../../support/duration.js';
import { latestOf, type Timeline } from './occurrences.js';
import {
  type Conditions,
  gapsOf,
  type StoredSchedule,
  type TaskState,
  withGap,
} from './task-state.js';

/** A change may lengthen the wait between two runs by this factor before it counts as losing one. */
const LONGEST_STRETCH = 1.5;
/** The 29th of February can be this far back. */
const LONGEST_LOOK_BACK_MS = 8 * 366 * DAY;

const NO_OCCURRENCES: Timeline = { nextAfter: () => Infinity, allows: () => true };

const parsed = new WeakMap<StoredSchedule, Calendar>();
const joined = new WeakMap<object, { schedule: StoredSchedule; timeline: Timeline }>();

/** The schedule that a state follows. One of format version 1 can be unknown, and then ours is taken. */
export function calendarOf(
  { schedule }: TaskState,
  { calendar, calendars }: Pick<Conditions, 'calendar' | 'calendars'>,
): Calendar {
  if (!schedule?.spec || schedule.key === calendar.keyHash) return calendar;
  if (!parsed.has(schedule)) parsed.set(schedule, calendars.fromSpec(schedule.spec));
  return parsed.get(schedule)!;
}

/** The task's occurrences: those of each earlier schedule up to its end, and then the present one's. */
export function timelineOf(state: TaskState, conditions: Conditions): Timeline {
  const { endsAt } = conditions;
  const timeline = endlessTimelineOf(state, conditions);
  return endsAt === Infinity ? timeline : join(timeline, endsAt, NO_OCCURRENCES);
}

export function endlessTimelineOf(
  state: TaskState,
  conditions: Pick<Conditions, 'calendar' | 'calendars'>,
): Timeline {
  const { earlier, schedule } = state;
  if (!earlier || !schedule) return calendarOf(state, conditions);
  const known = joined.get(earlier);
  if (known?.schedule === schedule) return known.timeline;
  const timeline = earlier.reduceRight<Timeline>(
    (later, { spec, until, sharedThrough }) => {
      const own = conditions.calendars.fromSpec(spec);
      const counted = sharedThrough === undefined ? own : shared(own, later, sharedThrough);
      return join(counted, until, later);
    },
    calendarOf(state, conditions),
  );
  joined.set(earlier, { schedule, timeline });
  return timeline;
}

/** The state under the schedule that is in force. It is `state` itself if nothing changes. */
export function withScheduleInForce(state: TaskState, conditions: Conditions): TaskState {
  const { schedule, earlier } = state;
  const { calendar } = conditions;
  if (!schedule) {
    const countsAfter = Math.max(state.countsAfter, conditions.startsAfter);
    return { ...state, schedule: stored(conditions), countsAfter };
  }
  if (!schedule.spec) {
    const isSame = schedule.key === calendar.keyHash;
    return isSame ? { ...state, schedule: stored(conditions) } : changed(state, conditions);
  }
  const current = calendarOf(state, conditions);
  const differs = current !== calendar && current.identity !== calendar.identity;
  if (differs && conditions.viewAt >= schedule.since) return changed(state, conditions, current);
  const isPast = earlier?.every(({ until }) => until <= Math.max(state.claimed, state.countsAfter));
  return isPast ? { ...state, earlier: undefined } : state;
}

/** What the old schedule still owes stays owed, and the new one takes over from `takeoverOf`. */
function changed(state: TaskState, conditions: Conditions, old?: Calendar): TaskState {
  const { calendar } = conditions;
  const now = Math.floor(conditions.now);
  const changesAfter = conditions.changesAfter ?? now;
  // A schedule that was only briefly in force may never have had an occurrence.
  const lastDue =
    latestOf(timelineOf(state, conditions), now - LONGEST_LOOK_BACK_MS, changesAfter) ?? 0;
  const until = takeoverOf(state, old, calendar, changesAfter, lastDue);
  const earlier = old && [
    ...(state.earlier ?? []).map((one) => ({ ...one, until: Math.min(one.until, until) })),
    { spec: old.spec, until },
  ];
  const countsAfter = old ? Math.min(state.countsAfter, until) : until;
  const noted = withChangeNoted(state, old, calendar, now);
  return { ...noted, schedule: stored(conditions), earlier, countsAfter };
}

export function withChangeNoted<State extends TaskState>(
  state: State,
  old: Calendar | undefined,
  calendar: Calendar,
  now: number,
): State {
  const change = { from: old?.label, to: calendar.label };
  const gap = { reason: 'rescheduled', count: 1, from: now, to: now, change } as const;
  return {
    ...state,
    declined: undefined,
    declinedWith: undefined,
    gaps: withGap(gapsOf(state), gap),
  };
}

/**
 * The instant after which the new schedule counts. That is now, unless the wait between two runs
 * would grow too long. Then the new schedule's latest past occurrence counts as well. The old
 * schedule's occurrences after `keptThrough` are dropped, and so do not shorten that wait.
 */
function takeoverOf(
  state: TaskState,
  old: Calendar | undefined,
  calendar: Calendar,
  now: number,
  keptThrough: number,
): number {
  const since = now - LONGEST_LOOK_BACK_MS;
  const [previous, next] = [latestOf(calendar, since, now), calendar.nextAfter(now)];
  if (previous === undefined || state.mode === 'paused') return now;
  const oldPrevious = old && latestOf(old, since, now);
  const oldWait = old ? old.nextAfter(now) - (oldPrevious ?? -Infinity) : 0;
  const wait =
    next - Math.max(Math.min(oldPrevious ?? 0, keptThrough), state.claimed, state.accounted);
  return wait > LONGEST_STRETCH * Math.max(oldWait, next - previous) ? previous - 1 : now;
}

function join(first: Timeline, until: number, second: Timeline): Timeline {
  return {
    nextAfter(instant) {
      const next = instant < until ? first.nextAfter(instant) : Infinity;
      return next <= until ? next : second.nextAfter(Math.max(instant, until));
    },
    allows: (instant) => second.allows(instant),
  };
}

/** The occurrences up to `through` that both have. */
function shared(one: Timeline, other: Timeline, through: number): Timeline {
  return {
    nextAfter(instant) {
      for (let at = one.nextAfter(instant); at <= through;) {
        const next = other.nextAfter(at - 1);
        if (next === at) return at;
        at = next > through ? next : one.nextAfter(next - 1);
      }
      return Infinity;
    },
    allows: (instant) => other.allows(instant),
  };
}

function stored({ calendar, viewAt }: Conditions): StoredSchedule {
  return scheduleOf(calendar, viewAt);
}

export function scheduleOf(calendar: Calendar, since: number): StoredSchedule {
  return { key: calendar.keyHash, spec: calendar.spec, since: Math.floor(since) };
}
