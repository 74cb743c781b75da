import type { Calendar } from '../../calendar/calendar.js';
import type { SkipReason } from '../../support/event-types.js';
import { type Holder, isLive, type Leased } from '../holders.js';
import { FORMAT_VERSION } from '../record-format.js';
import type { Span } from './backlog.js';

/** Where a run came from. A catch-up run makes later occurrences wait instead of skipping them. */
export type Trigger = 'schedule' | 'catch-up' | 'manual';

/** What is known of a run from its start. Times are epoch milliseconds on the store's clock. */
export interface RunStart {
  readonly owner: string;
  /** Counts the task's runs, and picks the run's slot in the history. */
  readonly number: number;
  readonly scheduledAt: number;
  readonly startedAt: number;
  readonly host: string;
  readonly pid: number;
  /** Left out for the usual, `schedule`. */
  readonly trigger?: Exclude<Trigger, 'schedule'> | undefined;
  /** What did not run between the previous run and this one. */
  readonly gaps?: readonly Gap[] | undefined;
}

export type RunHolder = Holder & RunStart;

/** Occurrences that did not run, folded into one entry per reason. */
export interface Gap extends Span {
  readonly reason: SkipReason | 'missed';
  /** For an overlap, the run in the way of the latest of them. */
  readonly holder?: RunHolder | undefined;
}

/** How far a task's occurrences have been dealt with. */
export interface Cursor {
  /** No occurrence up to here may start any more. */
  readonly claimed: number;
  /** Every occurrence up to here has been run or reported. */
  readonly accounted: number;
}

/** All that the cluster must agree on about one task, under one key. */
export interface TaskRecord extends Leased<RunHolder>, Cursor {
  /** A digest of the schedule. Another schedule's past is no backlog of this one. */
  readonly schedule: string;
  readonly runs: number;
  /** The number of the latest run that has ended. */
  readonly ended: number;
  /** The first occurrence since the last success that should have succeeded. */
  readonly owedSince?: number | undefined;
  /** Set once `TaskOverdue` has fired for `owedSince`. */
  readonly overdue?: true | undefined;
  readonly paused?: true | undefined;
  readonly gaps?: readonly Gap[] | undefined;
  /** Runs that lost the lock. They stay until the history has them, so no crash can hide one. */
  readonly evicted?: readonly RunHolder[] | undefined;
}

/** The settings of a task that decide what may start. */
export interface TaskTerms {
  readonly name: string;
  readonly calendar: Calendar;
  readonly allowsOverlap: boolean;
  readonly onEveryServer: boolean;
  readonly capMs: number;
  readonly overdueAfterMs: number;
  /** How far back the task catches up, or zero. */
  readonly catchUpMs: number;
}

export const NEW_TASK_RECORD: TaskRecord = {
  v: FORMAT_VERSION,
  fence: 0,
  holders: [],
  schedule: '',
  claimed: 0,
  accounted: 0,
  runs: 0,
  ended: 0,
  owedSince: undefined,
  overdue: undefined,
  paused: undefined,
  gaps: undefined,
  evicted: undefined,
};

// A literal, because spreading a record costs ten times as much.
export function copyOf(record: TaskRecord): TaskRecord {
  return {
    v: record.v,
    fence: record.fence,
    holders: record.holders,
    schedule: record.schedule,
    claimed: record.claimed,
    accounted: record.accounted,
    runs: record.runs,
    ended: record.ended,
    owedSince: record.owedSince,
    overdue: record.overdue,
    paused: record.paused,
    gaps: record.gaps,
    evicted: record.evicted,
  };
}

export function withGap(gaps: readonly Gap[] = [], gap: Gap): Gap[] {
  const earlier = gaps.find((other) => other.reason === gap.reason);
  if (!earlier) return [...gaps, gap];
  const folded = { ...gap, from: earlier.from, count: earlier.count + gap.count };
  return [...gaps.filter((other) => other !== earlier), folded];
}

/**
 * Puts back what this process remembers when the store has lost a record, or gone back to an older
 * one. Otherwise a restarted store would repeat an occurrence, or start a run beside another.
 */
export function reconcile(
  stored: TaskRecord | undefined,
  known: TaskRecord,
  now: number,
  leaseMs: number,
): TaskRecord {
  if (stored && stored.fence >= known.fence) {
    return stored.claimed >= known.claimed ? stored : { ...stored, claimed: known.claimed };
  }
  const holders = known.holders
    .filter((holder) => isLive(holder, now - leaseMs))
    .map((holder) => ({ ...holder, until: Math.floor(now) + leaseMs, restored: true as const }));
  // With no record, any occurrence so far may have been started by someone else.
  const claimed = Math.max(known.claimed, stored?.claimed ?? Math.floor(now));
  return { ...known, holders, claimed, paused: stored?.paused };
}

/** The occurrence that the task has owed a success for too long, if there is one. */
export function overdueSince(
  record: TaskRecord,
  now: number,
  { calendar, overdueAfterMs }: TaskTerms,
): number | undefined {
  const dueAt = record.owedSince ?? calendar.nextAfter(record.accounted);
  if (record.paused || now < dueAt + overdueAfterMs) return undefined;
  // A long run is on time until it holds up the next occurrence.
  const isOnTime = (run: RunHolder): boolean =>
    isLive(run, now) && run.scheduledAt <= dueAt && now < calendar.nextAfter(run.scheduledAt);
  return record.holders.some(isOnTime) ? undefined : dueAt;
}
