import { DAY, SECOND } from '../../support/duration.js';
import type { Command, Transition } from '../state/commands.js';
import {
  accountedThrough,
  blockerOf,
  nextCheckAt,
  nextOccurrence,
  type Occurrence,
} from '../state/due.js';
import { timelineOf } from '../state/schedule.js';
import { type Conditions, holdOn, type TaskState } from '../state/task-state.js';
import { transition } from '../state/transition.js';
import type { Bounds } from './spec.js';

/** A stored schedule: a task's state, with what the task would otherwise have from its code. */
export interface StoredState extends TaskState, Bounds {
  readonly createdAt?: number | undefined;
  /** As JSON text. */
  readonly data?: string | undefined;
  /** How many runs count toward `limit`. */
  readonly counted?: number | undefined;
  /** Its score in the index: when some replica must next look at it. Without one it is removed. */
  readonly wakeAt?: number | undefined;
  /** Set on a deleted schedule, which stays only to hold the lock of a run that is under way. */
  readonly isDeleted?: true | undefined;
}

/** The score of a schedule that needs no attention, and that of a deleted one, which counts leave out. */
export const NEVER = Number.MAX_SAFE_INTEGER - 1;
const HIDDEN = NEVER + 1;

/** How long a timer stays after its run, so that setting it again does not run it again. */
export const TIMER_RETENTION_MS = 7 * DAY;

export function exists(state: StoredState | undefined): state is StoredState {
  return state?.schedule !== undefined && !state.isDeleted;
}

export function isTimer({ schedule }: TaskState): boolean {
  return schedule?.spec !== undefined && 'at' in schedule.spec;
}

/** The instant after which the schedule has no occurrence, if there is one. */
export function endOf({ endAt, limit = Infinity, counted = 0, claimed }: StoredState): number {
  return counted >= limit ? claimed : (endAt ?? Infinity);
}

/** The `transition` of every task, with what is particular to a stored schedule around it. */
export function storedTransition(
  state: StoredState,
  command: Command,
  conditions: Conditions,
): Transition {
  const isClaim = command.type === 'claim' || command.type === 'decline';
  if (!state.schedule || (state.isDeleted && isClaim)) return { state, events: [] };
  if (isClaim && mustWait(state, conditions, command.occurrence)) return { state, events: [] };

  const outcome = transition(state, command, conditions);
  const next = amended(outcome.state, state, command);
  if (next === state && command.type !== 'check') return outcome;
  // Whatever a check leaves due must wait a moment, or it would stay at the front of the index.
  const notBefore = command.type === 'check' ? Math.floor(conditions.now) + SECOND : 0;
  return { state: withWakeTime(next, conditions, notBefore), events: outcome.events };
}

export function withWakeTime(state: StoredState, conditions: Conditions, ifDue = 0): StoredState {
  let wakeAt = wakeTimeOf(state, conditions);
  if (wakeAt !== undefined && wakeAt <= conditions.now) wakeAt = Math.max(wakeAt, ifDue);
  return wakeAt === state.wakeAt && wakeAt !== undefined ? state : { ...state, wakeAt };
}

/** A timer has no later occurrence, so it waits where a recurring schedule would skip one. */
function mustWait(state: TaskState, conditions: Conditions, occurrence: Occurrence): boolean {
  if (occurrence.source !== 'schedule' || !isTimer(state)) return false;
  const blocker = blockerOf(state, conditions, occurrence.trigger);
  const isBlocked = blocker ? conditions.rules.whenOverlapping !== 'replace' : conditions.localRun;
  return Boolean(holdOn(state, conditions) ?? isBlocked);
}

function amended(next: StoredState, before: StoredState, command: Command): StoredState {
  if (next === before) return next;
  if (command.type === 'set-mode' && isTimer(next)) {
    return { ...next, countsAfter: before.countsAfter };
  }
  const isByHand = 'occurrence' in command && command.occurrence.trigger === 'manual';
  if (next.runs === before.runs || isByHand) return next;
  return { ...next, counted: (next.counted ?? 0) + next.runs - before.runs };
}

function wakeTimeOf(state: StoredState, own: Conditions): number | undefined {
  if (state.isDeleted) return state.open.length > 0 ? HIDDEN : undefined;
  // The score is for whichever replica is alive by then, which knows nothing of this one's runs.
  const conditions: Conditions = {
    ...own,
    endsAt: endOf(state),
    heldBy: undefined,
    locate: () => 'elsewhere',
    localRun: undefined,
  };
  const oldest = timelineOf(state, conditions).nextAfter(accountedThrough(state, conditions));
  const isIdle = state.open.length === 0 && !state.queued;
  const checkAt = Math.min(nextCheckAt(state, conditions), NEVER);
  if (isTimer(state) && isIdle && oldest === Infinity) {
    const removeAt = lastActiveAt(state) + TIMER_RETENTION_MS;
    return removeAt <= conditions.now ? undefined : Math.min(checkAt, removeAt);
  }
  const next = nextOccurrence(state, conditions, state.accounted);
  if (next && mustWait(state, conditions, next)) return checkAt;
  // Only the handler knows how late an occurrence may start, so one that is outstanding stays due.
  const isOutstanding = next ? oldest < next.scheduledAt : isIdle;
  return Math.min(isOutstanding ? oldest : (next?.startAt ?? Infinity), checkAt);
}

/** A fencing token is at least the time of its grant, in microseconds. */
function lastActiveAt({ accounted, fence }: TaskState): number {
  return Math.max(accounted, Math.floor(fence / 1000));
}
