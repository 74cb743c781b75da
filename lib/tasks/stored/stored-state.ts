import type { Calendar } from '../../calendar/calendar.js';
import { DAY, SECOND } from '../../support/duration.js';
import type { ClaimCommand, Command, DeclineCommand, Transition } from '../state/commands.js';
import { Draft } from '../state/draft.js';
import { accountedThrough, blockerOf, nextCheckAt, nextOccurrence } from '../state/due.js';
import { timelineOf } from '../state/schedule.js';
import { type Conditions, holdOn, type Occurrence, type TaskState } from '../state/task-state.js';
import { apply } from '../state/transition.js';
import type { Bounds } from './spec.js';

/** A stored schedule: a task's state, with what the task would otherwise have from its code. */
export interface StoredState extends TaskState, Bounds {
  readonly createdAt?: number | undefined;
  /** As JSON text. */
  readonly data?: string | undefined;
  /** For a timer, the trace of the request that set it. */
  readonly trace?: string | undefined;
  /** How many runs count toward `limit`. */
  readonly counted?: number | undefined;
  /** Its score in the index: when some replica must next look at it. Without one it is removed. */
  readonly wakeAt?: number | undefined;
  /** Set on a deleted schedule, which stays only to hold the lock of a run that is under way. */
  readonly isDeleted?: true | undefined;
  /** The runs of a deleted schedule with this id that were under way when this one was created. */
  readonly formerOwners?: readonly string[] | undefined;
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

/** What its filters have to judge besides the instant. */
export function versionOf({ data = '' }: StoredState): string {
  return data;
}

/** Whether the run is of an earlier schedule with this id, and so shares only its lock. */
export function isFormer({ formerOwners }: StoredState, owner: string): boolean {
  return formerOwners?.includes(owner) ?? false;
}

/** The instant after which the schedule has no occurrence, if there is one. */
export function endOf({ endAt, limit = Infinity, counted = 0, claimed }: StoredState): number {
  return counted >= limit ? claimed : (endAt ?? Infinity);
}

/** Whether the spec, as it is now, has that occurrence. */
export function hasOccurrence(state: StoredState, calendar: Calendar, at: number): boolean {
  const { startAt = 0 } = state;
  return at >= startAt && at <= endOf(state) && calendar.nextAfter(at - 1) === at;
}

/** The `transition` of every task, with what is particular to a stored schedule around it. */
export function storedTransition(
  state: StoredState,
  asked: Command,
  conditions: Conditions,
): Transition {
  const command = state.schedule && adapted(asked, state, conditions);
  if (!command) return { state, events: [] };
  const draft = new Draft<StoredState>(state, conditions);
  (isTimer(state) ? applyToTimer : apply)(draft, command);
  countRuns(draft, state, command);
  if (draft.state === state && command.type !== 'check') return draft;
  // Whatever a check leaves due must wait a moment, or it would stay at the front of the index.
  setWakeTime(draft, command.type === 'check' ? draft.now + SECOND : 0);
  return draft;
}

export function withWakeTime(state: StoredState, conditions: Conditions): StoredState {
  const draft = new Draft(state, conditions);
  setWakeTime(draft, 0);
  return draft.state;
}

function setWakeTime(draft: Draft<StoredState>, ifDue: number): void {
  const { state, conditions } = draft;
  let wakeAt = state.isDeleted ? scoreOfDeleted(state) : wakeTimeOf(state, conditions);
  if (wakeAt !== undefined && wakeAt <= conditions.now) wakeAt = Math.max(wakeAt, ifDue);
  if (wakeAt !== state.wakeAt || wakeAt === undefined) draft.set({ wakeAt });
}

export function scoreOfDeleted({ open }: Pick<TaskState, 'open'>): number | undefined {
  return open.length > 0 ? HIDDEN : undefined;
}

/** What is left of a command, given that the schedule may have been edited or deleted since it was sent. */
function adapted(
  command: Command,
  state: StoredState,
  { calendar }: Conditions,
): Command | undefined {
  const isGone = ({ scheduledAt }: Occurrence): boolean =>
    state.isDeleted ?? !hasOccurrence(state, calendar, scheduledAt);
  const isOutdated = ({ version, occurrence }: ClaimCommand | DeclineCommand): boolean =>
    version !== undefined && version !== versionOf(state) && occurrence.source !== 'hand';
  switch (command.type) {
    case 'claim':
      return state.isDeleted || isOutdated(command) ? undefined : command;
    case 'set-mode':
      return state.isDeleted ? undefined : command;
    case 'check':
      return state.isDeleted ? { type: 'expire' } : command;
    case 'decline':
      return isGone(command.occurrence) || isOutdated(command) ? undefined : command;
    case 'finish':
      return isFormer(state, command.run.owner) ? { ...command, hasSucceeded: false } : command;
    case 'withdraw': {
      const { occurrence, owner } = command;
      // As with a run by hand, there is no occurrence to open again.
      const opensNothing =
        occurrence.source !== 'interruption' && (isGone(occurrence) || isFormer(state, owner));
      return opensNothing ? { ...command, occurrence: { ...occurrence, source: 'hand' } } : command;
    }
    default:
      return command;
  }
}

/** A timer has no later occurrence, so it waits where a recurring schedule would skip one. */
function applyToTimer(draft: Draft, command: Command): void {
  const { state, conditions } = draft;
  if (command.type === 'set-mode') {
    if (state.mode === command.mode) return;
    unqueue(draft);
    return draft.set({ mode: command.mode });
  }
  const isClaim = command.type === 'claim' || command.type === 'decline';
  if (isClaim && mustWait(state, conditions, command.occurrence)) return;
  if (holdOn(state, conditions)) unqueue(draft);
  apply(draft, command);
}

function mustWait(state: TaskState, conditions: Conditions, occurrence: Occurrence): boolean {
  if (occurrence.source !== 'schedule' || !isTimer(state)) return false;
  const blocker = blockerOf(state, conditions, occurrence.trigger);
  const isBlocked = blocker ? conditions.rules.whenOverlapping !== 'replace' : conditions.localRun;
  return Boolean(holdOn(state, conditions) ?? isBlocked);
}

/** A pause drops an occurrence that is queued, but not one that has yet to be claimed. */
function unqueue(draft: Draft): void {
  if (!draft.state.queued) return;
  const before = draft.state.queued.scheduledAt - 1;
  draft.set({ queued: undefined, claimed: before, accounted: before });
}

function countRuns(draft: Draft<StoredState>, before: StoredState, command: Command): void {
  const { runs, counted = 0 } = draft.state;
  const isByHand = 'occurrence' in command && command.occurrence.trigger === 'manual';
  if (runs === before.runs || isByHand) return;
  draft.set({ counted: Math.max(counted + runs - before.runs, 0) });
}

function wakeTimeOf(state: StoredState, own: Conditions): number | undefined {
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
  const isOutstanding = next
    ? oldest <= conditions.now && conditions.now < next.scheduledAt
    : isIdle;
  return Math.min(isOutstanding ? oldest : (next?.startAt ?? Infinity), checkAt);
}

/** A fencing token is at least the time of its grant, in microseconds. */
function lastActiveAt({ accounted, fence }: TaskState): number {
  return Math.max(accounted, Math.floor(fence / 1000));
}
