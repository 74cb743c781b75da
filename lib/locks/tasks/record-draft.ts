import type { SkipReason } from '../../support/event-types.js';
import {
  findHolder,
  floorFence,
  isLive,
  nextFence,
  type OwnerIds,
  withoutOwner,
} from '../holders.js';
import { type Span, spanOf } from './backlog.js';
import { HOST } from './task-format.js';
import {
  copyOf,
  type Cursor,
  overdueSince,
  type RunHolder,
  type TaskRecord,
  type TaskTerms,
  type Trigger,
  withGap,
} from './task-record.js';

/** One instant of a task that this process wants to run. */
export interface Occurrence {
  readonly scheduledAt: number;
  readonly trigger: Trigger;
  /** There is no occurrence between this instant and `scheduledAt`, which saves a search. */
  readonly previous?: number | undefined;
  /** The cluster-wide switch that forbids the run, if any. */
  readonly heldBy?: 'paused' | 'maintenance' | undefined;
  /** When that switch was last lifted. Nothing before then counts as missed. */
  readonly resumedAt?: number | undefined;
}

export type Verdict =
  | { readonly kind: 'start'; readonly holder: RunHolder; readonly fence: number }
  | { readonly kind: 'skip'; readonly reason: SkipReason; readonly holder?: RunHolder }
  /** The task is catching up; this occurrence keeps its place in the backlog. */
  | { readonly kind: 'wait' };

type Mutable<T> = { -readonly [Key in keyof T]: T[Key] };

const { pid: PID } = process;
const ALREADY_CLAIMED: Verdict = { kind: 'skip', reason: 'already-claimed' };

/**
 * A change to a task's record that is being worked out: every rule about who may start what. It
 * also collects what the change brings to light, to be reported only if the change holds.
 */
export class RecordDraft {
  readonly record: Mutable<TaskRecord>;
  isChanged = false;
  missed: Span | undefined;
  overdueAt: number | undefined;

  constructor(
    record: TaskRecord,
    readonly now: number,
    private readonly terms: TaskTerms,
    private readonly owners: OwnerIds,
  ) {
    this.record = copyOf(record);
  }

  /** The record to write, if any. */
  get changed(): TaskRecord | undefined {
    return this.isChanged ? this.record : undefined;
  }

  /** A new task, or one whose schedule changed, has no backlog up to `from`. */
  adoptSchedule(schedule: string, from: number): void {
    this.record.schedule = schedule;
    this.restartFrom(from);
  }

  useCursor({ claimed, accounted }: Cursor): void {
    this.record.claimed = claimed;
    this.record.accounted = accounted;
  }

  claim(occurrence: Occurrence, owner: string, leaseMs: number): Verdict {
    const { record } = this;
    const { scheduledAt, trigger } = occurrence;
    // Finding our own grant means that an earlier write landed although its reply did not.
    const granted = findHolder(record, owner);
    if (granted) {
      // The cursor of a task that runs on every server is in memory, and missed that write.
      if (trigger !== 'manual') this.advanceTo(scheduledAt);
      return this.grant({ ...granted, until: Math.floor(this.now) + leaseMs });
    }
    if (trigger !== 'manual' && scheduledAt <= record.claimed) {
      if (record.accounted < record.claimed) this.passOver(record.claimed, occurrence);
      return ALREADY_CLAIMED;
    }

    this.clearDeadHolders();
    const blocker = this.blockerOf(trigger);
    if (trigger === 'manual') {
      if (blocker) return { kind: 'skip', reason: 'overlap', holder: blocker };
      return this.start(occurrence, owner, leaseMs);
    }
    const heldBy = record.paused ? 'paused' : occurrence.heldBy;
    const isCatchingUp = trigger === 'catch-up' || blocker?.trigger === 'catch-up';
    if (blocker && isCatchingUp && !heldBy) return { kind: 'wait' };

    // Under the crontab command nothing else follows up on a task that keeps failing.
    if (record.owedSince !== undefined && !heldBy) this.flagOverdue();
    this.accountFor(occurrence);
    record.claimed = scheduledAt;
    if (heldBy) {
      this.settleDebt();
      return this.skip(scheduledAt, heldBy);
    }
    record.owedSince ??= scheduledAt;
    if (blocker) return this.skip(scheduledAt, 'overlap', blocker);
    return this.start(occurrence, owner, leaseMs);
  }

  /** Notes that this process said no. That claims nothing: another may still say yes. */
  decline(occurrence: Occurrence, reason: SkipReason): void {
    const { record } = this;
    if (occurrence.scheduledAt <= record.accounted) return;
    this.accountFor(occurrence);
    if (reason === 'filter-error') record.owedSince ??= occurrence.scheduledAt;
    this.skip(occurrence.scheduledAt, reason);
  }

  /** Gives up on every occurrence up to `through` that nobody has dealt with. */
  passOver(through: number, switches: Pick<Occurrence, 'heldBy' | 'resumedAt'>): void {
    const { record } = this;
    if (this.terms.calendar.nextAfter(record.accounted) > through) return;
    this.noteMissed(through, switches);
    record.claimed = Math.max(record.claimed, through);
    record.accounted = through;
    this.isChanged = true;
  }

  finish(holder: RunHolder, fencingToken: number, hasSucceeded: boolean): void {
    const { record } = this;
    record.holders = withoutOwner(record.holders, holder.owner);
    record.fence = Math.max(record.fence, fencingToken);
    record.ended = Math.max(record.ended, holder.number);
    this.isChanged = true;
    if (hasSucceeded) this.settleDebt();
  }

  /** Drops holders whose lease has ended, or that this process knows are not running. */
  clearDeadHolders(): void {
    const { record, owners, now } = this;
    if (record.holders.length === 0) return;
    this.evict(record.holders.filter((run) => !isLive(run, now) || owners.isRetired(run.owner)));
  }

  evict(runs: readonly RunHolder[]): void {
    const { record } = this;
    for (const run of runs) {
      record.holders = withoutOwner(record.holders, run.owner);
      record.ended = Math.max(record.ended, run.number);
      // Its token may be a little above the stored one, but not above the clock.
      record.fence = floorFence(record.fence, this.now);
      // A restored grant may stand for a run that ended well before the store lost its data.
      if (!run.restored) record.evicted = [...(record.evicted ?? []), { ...run, until: 0 }];
      this.isChanged = true;
    }
  }

  /** For an evicted run that is now in the history. */
  forget({ owner }: RunHolder): void {
    const { evicted = [] } = this.record;
    const rest = withoutOwner(evicted, owner);
    this.record.evicted = rest.length > 0 ? rest : undefined;
    this.isChanged ||= rest.length < evicted.length;
  }

  flagOverdue(): void {
    if (this.record.overdue) return;
    this.overdueAt = overdueSince(this.record, this.now, this.terms);
    if (this.overdueAt === undefined) return;
    this.record.overdue = true;
    this.isChanged = true;
  }

  setPaused(isPaused: boolean): void {
    if (isPaused === (this.record.paused ?? false)) return;
    this.record.paused = isPaused || undefined;
    if (!isPaused) this.restartFrom(Math.floor(this.now));
    this.isChanged = true;
  }

  private blockerOf(trigger: Trigger): RunHolder | undefined {
    const { record, terms, owners } = this;
    return record.holders.find(
      (run) =>
        (!terms.onEveryServer || owners.isOurs(run.owner)) &&
        (!terms.allowsOverlap || trigger === 'catch-up' || run.trigger === 'catch-up'),
    );
  }

  private accountFor(occurrence: Occurrence): void {
    const { record } = this;
    const { scheduledAt, previous = Infinity } = occurrence;
    if (record.accounted < previous) this.noteMissed(scheduledAt - 1, occurrence);
    record.accounted = Math.max(record.accounted, scheduledAt);
    this.isChanged = true;
  }

  private noteMissed(
    through: number,
    { heldBy, resumedAt = 0 }: Pick<Occurrence, 'heldBy' | 'resumedAt'>,
  ): void {
    const { record } = this;
    if (record.paused || heldBy) return;
    this.missed = spanOf(this.terms.calendar, Math.max(record.accounted, resumedAt), through);
    if (!this.missed) return;
    record.gaps = withGap(record.gaps, { reason: 'missed', ...this.missed });
    record.owedSince ??= this.missed.from;
  }

  private advanceTo(instant: number): void {
    const { record } = this;
    record.claimed = Math.max(record.claimed, instant);
    record.accounted = Math.max(record.accounted, instant);
  }

  private restartFrom(from: number): void {
    this.advanceTo(from);
    this.settleDebt();
    this.isChanged = true;
  }

  private settleDebt(): void {
    this.record.owedSince = undefined;
    this.record.overdue = undefined;
  }

  private skip(at: number, reason: SkipReason, blocker?: RunHolder): Verdict {
    const holder = blocker && { ...blocker, gaps: undefined };
    this.record.gaps = withGap(this.record.gaps, { reason, count: 1, from: at, to: at, holder });
    return { kind: 'skip', reason, holder };
  }

  private start({ scheduledAt, trigger }: Occurrence, owner: string, leaseMs: number): Verdict {
    const { record } = this;
    const { gaps } = record;
    const startedAt = Math.floor(this.now);
    record.gaps = undefined;
    return this.grant({
      owner,
      until: startedAt + leaseMs,
      restored: undefined,
      number: ++record.runs,
      scheduledAt,
      startedAt,
      host: HOST,
      pid: PID,
      trigger: trigger === 'schedule' ? undefined : trigger,
      gaps,
    });
  }

  private grant(holder: RunHolder): Verdict {
    const { record } = this;
    record.fence = nextFence(record.fence, this.now);
    record.holders =
      record.holders.length === 0
        ? [holder]
        : [...withoutOwner(record.holders, holder.owner), holder];
    this.isChanged = true;
    return { kind: 'start', holder, fence: record.fence };
  }
}
