import type { CalendarPool } from '../../calendar/calendar-pool.js';
import type { CalendarSpec } from '../../calendar/calendar-spec.js';
import type { Calendar } from '../../calendar/calendar.js';
import type { Versioned } from '../../coordination/record-format.js';
import type {
  InterruptionCause,
  MissCause,
  SkipReason,
  Trigger,
} from '../../support/event-types.js';
import type { Failure } from '../../support/failure.js';
import type { Ranges } from './ranges.js';

// Every time in this file is in epoch milliseconds on the store's clock.

/** All that the cluster must agree on about one task. See docs/internals/architecture.md. */
export interface TaskState extends Versioned<2> {
  /** The schedule in force. A task that has only been paused or run by hand has none. */
  readonly schedule?: StoredSchedule | undefined;
  /** Schedules that it had before, for as long as any of their occurrences is outstanding. */
  readonly earlier?: readonly EarlierSchedule[] | undefined;
  /** Occurrences up to here do not count, because the task was new or paused. */
  readonly countsAfter: number;
  /** No occurrence up to here may start any more. */
  readonly claimed: number;
  /** Every occurrence up to here has been run, skipped or reported as missed. */
  readonly accounted: number;
  /** Why a replica said no to the occurrence at `accounted`. Another may still say yes. */
  readonly declined?: SkipReason | undefined;
  /** What the filter threw, if that is why. */
  readonly declinedWith?: Failure | undefined;
  /** The occurrence whose claim was last taken back. */
  readonly withdrawn?: number | undefined;
  /** An occurrence that has been claimed, and is to start as soon as it can. */
  readonly queued?: Queued | undefined;
  /** In order of request. The last few that have ended stay. */
  readonly backfills?: readonly Backfill[] | undefined;
  /** What `accounted` was set to, after a loss of data, by a replica that had not followed the task. */
  readonly assumed?: number | undefined;

  readonly mode: 'active' | 'paused';
  /** When `mode` was last set. A record that format version 1 wrote does not say. */
  readonly modeSince?: number | undefined;
  /** Under `onEveryServer()`, the start of the pause that ended at `modeSince`. */
  readonly lastPausedAt?: number | undefined;
  /** `owed` from an occurrence until a run succeeds, and `overdue` once that has been reported. */
  readonly health: 'ok' | 'owed' | 'overdue';
  /** The first occurrence since the last success that should have succeeded. */
  readonly noSuccessSince?: number | undefined;

  /** The highest fencing token known to have been handed out. */
  readonly fence: number;
  /** The number of the latest run that started, and of the latest that ended. */
  readonly runs: number;
  readonly ended: number;
  readonly open: readonly OpenRun[];
  /** What did not run since the latest run started. */
  readonly gaps?: readonly Gap[] | undefined;

  /** The numbers of runs under `allowOverlapping()`, each of which has a record of its own. */
  readonly parallel?: Ranges | undefined;
  /** The replicas that run it under `onEveryServer()`, each of which has a record of its own. */
  readonly servers?: readonly string[] | undefined;
  /** Set in such a record once it has the occurrences that fell due while there was no server. */
  readonly hasCountedDowntime?: true | undefined;
}

export interface StoredSchedule {
  /** A digest of the calendar, which spares most readers from parsing `spec`. */
  readonly key: string;
  /** Format version 1 stored none. */
  readonly spec?: CalendarSpec | undefined;
  /** The time of the view that put it in force. Only a later view can replace it. */
  readonly since: number;
}

export interface EarlierSchedule {
  readonly spec: CalendarSpec;
  readonly until: number;
  /** Set by an edit. Only its occurrences up to here count, and only if the later schedule has them too. */
  readonly sharedThrough?: number | undefined;
}

export interface Queued {
  readonly scheduledAt: number;
  /** The task's `lock`, or `room` under some replica's cap on runs. */
  readonly waitsFor: 'lock' | 'room';
  /** Set once an edit has replaced the data that the filters approved. */
  readonly needsApproval?: true | undefined;
}

/** A request to run the occurrences of a past range. */
export interface Backfill {
  readonly id: string;
  /** The schedule at the time of the request, and its first and last occurrence in the range. */
  readonly spec: CalendarSpec;
  readonly from: number;
  readonly to: number;
  readonly total: number;
  /** The occurrences up to here have been taken up, and `taken` counts them. */
  readonly through: number;
  readonly taken: number;
  readonly skipped: number;
  readonly failed: number;
  readonly isCancelled?: boolean;
  /** Set once a later one has been added, whose runs may be for the same occurrences. */
  readonly isOver?: boolean;
}

export type { Trigger };

/** One instant of a task that is to be run. */
export interface Occurrence {
  /** What has it due. Only an occurrence of the `schedule` has yet to be claimed. */
  readonly source: 'schedule' | 'queue' | 'backfill' | 'interruption' | 'hand';
  readonly scheduledAt: number;
  readonly trigger: Trigger;
  /** For an interruption, the run that is to go on. */
  readonly runNumber?: number;
  /** When to start it, which jitter makes later than `scheduledAt`. */
  readonly startAt: number;
  /** After this it is too late to start it. */
  readonly startBy: number;
  /** When the occurrence after it falls due. */
  readonly followedAt: number;
}

/** A start of a resumable run that did not get to the end. */
export interface Interruption {
  readonly startedAt: number;
  readonly host: string;
  readonly pid: number;
  readonly cause: InterruptionCause;
  /** The beginning of the checkpoint that it left, for the history. */
  readonly checkpoint?: string | undefined;
}

/** What is known of a run from its start. For one that was resumed, that is its latest start. */
export interface RunStart {
  /** Names this start of the run. */
  readonly owner: string;
  /** The owner of its first start, if that was another. See `runIdOf`. */
  readonly id?: string | undefined;
  /** Counts the task's runs, and picks the run's slot in the history. */
  readonly number: number;
  readonly scheduledAt: number;
  readonly startedAt: number;
  readonly host: string;
  readonly pid: number;
  readonly trigger: Trigger;
  /** What did not run between the previous run and this one. */
  readonly gaps?: readonly Gap[] | undefined;
  readonly interruptions?: readonly Interruption[] | undefined;
}

/** A run that is not in the history yet. */
export interface OpenRun extends RunStart {
  /**
   * - `running`: it holds the lock.
   * - `restored`: the same, but the store had lost it and a process put it back from memory.
   * - `interrupted`: it keeps the lock without a lease, until some replica resumes it.
   * - `abandoned`: it lost the lock. It stays until the history has it, so no crash can hide it.
   */
  readonly status: 'running' | 'restored' | 'interrupted' | 'abandoned';
  /** The end of its lease. */
  readonly until: number;
  /** How often it may be resumed, if it is resumable. */
  readonly maxResumes?: number | undefined;
  /** As JSON text. */
  readonly checkpoint?: string | undefined;
  /** While it is interrupted by a shutdown, when that was. */
  readonly handedOverAt?: number | undefined;
  /** The newer occurrence that it has been asked to stop for. */
  readonly replacedBy?: number | undefined;
  /** Set when it is abandoned because it has been resumed as often as it may. */
  readonly isGivenUp?: true;
  readonly abandonCause?: AbandonCause | undefined;
}

/** Why a run lost its lock: its process `died`, it was `released` by hand, or it reached its time `limit`. */
export type AbandonCause = 'died' | 'released' | 'limit';

/** How a run ended. */
export interface RunEnd {
  readonly status: 'succeeded' | 'failed' | 'skipped' | 'abandoned';
  readonly reason?: SkipReason | undefined;
  /** For an abandoned run, whether it had been resumed as often as it may. */
  readonly isGivenUp?: boolean | undefined;
  readonly abandonCause?: AbandonCause | undefined;
  /** Set if the run ended after it had lost its lock, and so may have been called abandoned. */
  readonly hadLostLock?: true | undefined;
  readonly durationMs?: number | undefined;
  /** The message of `failure`. An entry of format version 1 has only this. */
  readonly error?: string | undefined;
  readonly failure?: Failure | undefined;
  readonly output?: string | undefined;
}

export interface RunEntry extends Versioned<2> {
  readonly start: RunStart;
  readonly end: RunEnd;
}

/** A stretch of occurrences. */
export interface Span {
  readonly count: number;
  readonly from: number;
  readonly to: number;
}

/** What happened between two runs, folded into one entry for each reason and cause. */
export interface Gap extends Span {
  readonly reason: SkipReason | 'missed' | 'rescheduled';
  readonly cause?: MissCause | undefined;
  /** For a filter that threw, the latest error. */
  readonly failure?: Failure | undefined;
  /** For an overlap, the run in the way of the latest of them. */
  readonly holder?: OpenRun | undefined;
  /** For a change of schedule, the old one and the new one. */
  readonly change?: { readonly from?: string | undefined; readonly to: string } | undefined;
}

/** The settings of a task that decide what may start. Replicas publish them as JSON. */
export interface TaskRules {
  readonly allowsOverlap: boolean;
  readonly whenOverlapping: 'skip' | 'queue' | 'replace';
  readonly maxResumes?: number | undefined;
  readonly leaseMs?: number | undefined;
  readonly onEveryServer: boolean;
  readonly evenWhenPaused: boolean;
  readonly evenInMaintenanceMode: boolean;
  readonly overdueAfterMs: number;
  readonly jitterMs: number;
  readonly startWithinMs?: number | undefined;
  /** How far back the task catches up, or zero. */
  readonly catchUpMs: number;
  readonly catchUpLimit: number;
}

/** A time in which a switch stops a task. It has no end while the switch is on. */
export interface Hold {
  readonly reason: 'paused' | 'maintenance';
  readonly from: number;
  readonly to: number;
}

/** A time in which no occurrence could start. */
export interface Absence {
  readonly cause: MissCause;
  readonly from: number;
  readonly to: number;
}

/** All that a replica brings to a decision besides the state. */
export interface Conditions {
  readonly now: number;
  /** The task's key, from which every replica works out the same jitter. */
  readonly key: string;
  readonly rules: TaskRules;
  /** The schedule that this replica takes to be in force, and the time of the view that says so. */
  readonly calendar: Calendar;
  readonly viewAt: number;
  readonly calendars: CalendarPool;
  /** Where the occurrences of a task that has no state yet begin. */
  readonly startsAfter: number;
  /** When a change of schedule takes effect, if not now. The crontab command stands for a whole minute. */
  readonly changesAfter?: number | undefined;
  /** No occurrence is later than this. */
  readonly endsAt: number;
  /** Since when the task has waited for room. That time makes no occurrence too late. */
  readonly behindSince: number | undefined;
  /** The cluster-wide switch that stops the task, if any. */
  readonly heldBy: 'paused' | 'maintenance' | undefined;
  /** When such a switch last let the task go. Nothing before then runs or counts as missed. */
  readonly resumedAt: number;
  /** The latest hold of each such switch. */
  readonly holds?: readonly Hold[] | undefined;
  /** Nothing up to here counts as missed, because the task's `@Cron` was stopped. */
  readonly stoppedUntil?: number;
  /** What explains a miss. It is asked only then. */
  absences?(): Absence[];
  /** Says whether a run is `active` in this process, was ours but is `over`, or is another's. */
  locate(owner: string): 'active' | 'over' | 'elsewhere';
  /** For a lapsed lease, until when its process is alive but blocked: 0 if it is not, or unknown. */
  extensionOf(run: OpenRun, now: number): number | undefined;
  /** A run that still executes in this process, whatever the state says of it. */
  readonly localRun: OpenRun | undefined;
}

export type Writable<T> = { -readonly [Field in keyof T]: T[Field] };

/** Each start adds to the run's record, so even shutdowns must not go on for ever. */
const MOST_STARTS = 300;
const NO_RUNS: readonly OpenRun[] = [];

/** A state to fill in. It names every field that a usual run sets, so that all states have one shape. */
export function blankState(): Writable<TaskState> {
  return {
    v: 2,
    schedule: undefined,
    countsAfter: 0,
    claimed: 0,
    accounted: 0,
    declined: undefined,
    declinedWith: undefined,
    mode: 'active',
    modeSince: undefined,
    health: 'ok',
    noSuccessSince: undefined,
    fence: 0,
    runs: 0,
    ended: 0,
    open: NO_RUNS,
    gaps: undefined,
  };
}

/** A spread would do the same, in several times the time and memory. */
export function copyOf<State extends TaskState>(state: State): Writable<State> {
  return Object.assign(blankState(), state);
}

export const NEW_STATE: TaskState = Object.assign(blankState(), { modeSince: 0 });

export function holdsLock(run: OpenRun): boolean {
  return run.status !== 'abandoned';
}

export function isLive(run: OpenRun, now: number): boolean {
  return holdsLock(run) && run.until > now;
}

/** A run keeps its id when it is resumed. */
export function runIdOf({ id, owner }: RunStart): string {
  return id ?? owner;
}

/** Whether the run would be started again if it were cut short now, for that cause. */
export function mayResume(run: OpenRun, cause: InterruptionCause = 'died'): boolean {
  const { maxResumes, interruptions = [], replacedBy } = run;
  if (!maxResumes || replacedBy !== undefined || interruptions.length >= MOST_STARTS) return false;
  return cause === 'shutdown' || resumptionsUsedBy(run) < maxResumes;
}

/** A shutdown is no fault of the run's, and so does not count against its `max`. */
export function resumptionsUsedBy({ interruptions = [] }: RunStart): number {
  return interruptions.filter(({ cause }) => cause !== 'shutdown').length;
}

/** Whether the run has been cut short, or seems to have died, and nothing holds it back. */
export function waitsToResume(run: OpenRun, state: TaskState, conditions: Conditions): boolean {
  if (run.maxResumes === undefined) return false;
  const isOthers = conditions.locate(run.owner) !== 'active';
  const hasDied = run.status === 'running' && isOthers && !isLive(run, conditions.now);
  const isHeld = run.trigger !== 'manual' && holdOn(state, conditions) !== undefined;
  return (run.status === 'interrupted' || hasDied) && !isHeld;
}

/** Why no occurrence may start at the moment, if there is such a reason. */
export function holdOn(state: TaskState, { heldBy }: Conditions): Conditions['heldBy'] {
  return state.mode === 'paused' ? 'paused' : heldBy;
}

/** Whether some of its occurrences have yet to be taken up. */
export function hasMore({ taken, total, isCancelled }: Backfill): boolean {
  return taken < total && !isCancelled;
}

export function withGap(gaps: readonly Gap[] = [], gap: Gap): Gap[] {
  const earlier = gaps.find(({ reason, cause }) => reason === gap.reason && cause === gap.cause);
  if (!earlier) return [...gaps, gap];
  // A queued occurrence can be dropped after later ones have been skipped.
  const [from, to] = [Math.min(earlier.from, gap.from), Math.max(earlier.to, gap.to)];
  const folded = { ...gap, from, to, count: earlier.count + gap.count };
  return [...gaps.filter((other) => other !== earlier), folded];
}

/** The gaps since the latest run, with the occurrence that is declined so far. */
export function gapsOf(state: TaskState): readonly Gap[] | undefined {
  const { gaps, declined, declinedWith: failure, accounted } = state;
  if (!declined) return gaps;
  return withGap(gaps, { reason: declined, failure, count: 1, from: accounted, to: accounted });
}
