import type { Reading } from '../../coordination/stored-record.js';
import type { Timer } from '../../support/clock.js';
import { outsideContext } from '../../support/context.js';
import { SECOND } from '../../support/duration.js';
import { isOutage } from '../../support/errors.js';
import { inSlices } from '../../support/slices.js';
import type { Cluster } from '../cluster.js';
import { takeUp } from '../run/attempt.js';
import type { Slot } from '../run/slots.js';
import type { RunResult } from '../run/task-context.js';
import { isLatest, nextCheckAt, scheduledOccurrence } from '../state/due.js';
import { calendarOf } from '../state/schedule.js';
import type { Conditions, Occurrence, TaskState } from '../state/task-state.js';
import type { LocalTask } from '../task.js';
import { Agenda } from './agenda.js';
import { hasSpares } from './assignment.js';
import { followUp, hasRunsElsewhere } from './follow-up.js';

/** How long a backup leaves an occurrence to the preferred replica. */
export const BACKUP_DELAY_MS = 500;
/** Under a minute, so that no step of a clock or suspension of the host can cost an occurrence. */
export const LONGEST_SLEEP_MS = 55 * SECOND;
export const RETRY_MS = SECOND;
const TASKS_PER_READ = 512;

/**
 * Starts what is due, for all tasks of one store, with one timer. Each time it wakes it reads the
 * store's clock and the switches, so this process's own clock never decides what is due.
 */
export class Dispatcher {
  private state: 'off' | 'joining' | 'on' = 'off';
  private readonly agenda = new Agenda<LocalTask>();
  /** The tasks whose records must be read at their next visit. The others go by what we last wrote. */
  private readonly unread = new Set<LocalTask>();
  /** When to look at the runs of each task that have records of their own. */
  private readonly followUpAt = new WeakMap<LocalTask, number>();
  private spareCall: Timer | undefined;
  private alarm: { readonly at: number; readonly timer: Timer } | undefined;

  constructor(
    private readonly cluster: Cluster,
    private readonly tasks: ReadonlyMap<string, LocalTask>,
  ) {}

  /** Nothing starts before `resume`, when the other replicas are known. */
  start(): void {
    this.state = 'joining';
    this.cluster.runtime.workload.stopping.addEventListener('abort', () => {
      this.state = 'off';
      this.alarm?.timer.cancel();
      this.spareCall?.cancel();
    });
    this.setAlarm();
  }

  /** For after each reply from the store, which has corrected our idea of its time. */
  resume(): void {
    if (this.state === 'off') return;
    this.state = 'on';
    if (this.agenda.nextAt <= this.cluster.session.now()) this.wake();
    else this.setAlarm();
  }

  /** Has the tasks' records read and looked at as soon as possible. */
  lookAt(tasks: Iterable<LocalTask>): void {
    for (const task of tasks) {
      this.followUpAt.set(task, 0);
      this.visitAt(task, 0, 'read');
    }
  }

  forget(task: LocalTask): void {
    this.agenda.remove(task);
    this.unread.delete(task);
  }

  private wake(): void {
    const tasks = this.agenda.takeDue(this.cluster.session.now());
    this.setAlarm();
    outsideContext(() => void this.cluster.runtime.workload.chore(this.visitAll(tasks)));
  }

  /** Records are read shortly before their visit, or a backup would claim what has long been started. */
  private async visitAll(tasks: readonly LocalTask[]): Promise<void> {
    let first: Reading | undefined;
    let visited = 0;
    const visitGroup = async (group: LocalTask[]): Promise<void> => {
      const records = group
        .filter((task) => this.unread.delete(task))
        .flatMap((task) => task.records);
      const reading =
        first && records.length === 0 ? first : await this.cluster.replica.read(records);
      const { now } = (first ??= reading);
      visited += group.length;
      const visit = (task: LocalTask): void => this.visit(task, reading.errors, now);
      await inSlices(group, (slice) => slice.forEach(visit));
    };
    try {
      await inSlices(tasks, visitGroup, TASKS_PER_READ);
    } catch {
      // The session or the heartbeat has logged why.
      for (const task of tasks.slice(visited)) this.retry(task);
    }
  }

  private visit(task: LocalTask, errors: Reading['errors'], now: number): void {
    if (!this.isActive(task)) return;
    const unreadable = errors.size > 0 && task.records.find((record) => errors.has(record));
    if (unreadable) return this.fail(task, errors.get(unreadable));
    if ((this.followUpAt.get(task) ?? Infinity) <= now) void this.followUp(task);
    void this.startOrCheck(task, now);
  }

  /** `awaited` is room that the task has waited for. Never rejects. */
  private async startOrCheck(task: LocalTask, now: number, awaited?: Slot): Promise<void> {
    try {
      const occurrence = task.nextOccurrence(now);
      let result: RunResult | undefined;
      if (occurrence && turnAt(task, occurrence) <= now) {
        const slot = awaited ?? task.slots.tryToTake();
        if (slot) result = await this.takeUp(task, occurrence, now, slot);
        else await this.queue(task, occurrence, now);
      } else {
        awaited?.release();
        if (task.assignment.role !== 'excluded') await this.check(task, occurrence);
      }
      this.plan(task, result ? 0 : now);
    } catch (error) {
      awaited?.release();
      this.fail(task, error);
    }
  }

  private check({ ownRecord, runtime }: LocalTask, next?: Occurrence): Promise<void> | undefined {
    // A run that is between two replicas is not overdue.
    if (next?.source === 'interruption') return undefined;
    const checking = ownRecord.applyIfNeeded({ type: 'check' });
    return checking && runtime.workload.chore(checking);
  }

  /** It plans the task's next visit first, since later occurrences must come even if this run hangs. */
  private takeUp(
    task: LocalTask,
    occurrence: Occurrence,
    now: number,
    slot: Slot,
  ): Promise<RunResult | undefined> {
    if (!isLatest(occurrence)) {
      return takeUp(task, occurrence, { slot, onStart: () => this.plan(task, now) });
    }
    const running = takeUp(task, occurrence, { slot });
    this.plan(task, now);
    return running;
  }

  /**
   * With no room, a live occurrence is queued in the store so that it can neither lapse nor be
   * lost. All else stays due by itself.
   */
  private async queue(task: LocalTask, occurrence: Occurrence, now: number): Promise<void> {
    const live = isLatest(occurrence) ? occurrence : this.liveOccurrence(task, now);
    if (live) await takeUp(task, live, { slot: undefined });
    // A change of schedule must not wait for room.
    else await this.check(task, occurrence);
    void this.waitForRoom(task);
  }

  /** An occurrence that has fallen due while an earlier one waits for room must be dealt with too. */
  private liveOccurrence(task: LocalTask, now: number): Occurrence | undefined {
    const conditions = task.conditions(now);
    const next = scheduledOccurrence(task.stateUnder(conditions), conditions, task.triedThrough);
    const isDue = next?.trigger === 'schedule' && turnAt(task, next) <= now;
    return isDue && task.definition.catchUpMs === 0 ? next : undefined;
  }

  private async waitForRoom(task: LocalTask): Promise<void> {
    const { replica, runtime } = this.cluster;
    const { slots } = task;
    if (slots.isAwaitedBy(task)) return;
    if (task.assignment.role === 'backup') this.callSpares(task);
    const slot = await slots.takeFor(task);
    if (!slot) return;
    try {
      // The task may have been paused meanwhile, or have been run by a replica that had room.
      const reading = replica.read(task.records);
      const { now } = await runtime.workload.chore(reading);
      if (this.isActive(task)) await this.startOrCheck(task, now, slot);
      else slot.release();
    } catch (error) {
      slot.release();
      this.fail(task, error);
    }
  }

  /** Spares do not follow the task, so they must be told that its backups are full. One call serves a burst. */
  private callSpares(task: LocalTask): void {
    if (this.spareCall || this.state === 'off' || !hasSpares(task)) return;
    const call = (): void => {
      this.spareCall = undefined;
      void task.announceChange();
    };
    this.spareCall = this.cluster.runtime.clock.setTimer(call, BACKUP_DELAY_MS, false);
  }

  /** Whatever was due by `handledAt` and still is must wait a moment, lest we spin. */
  private plan(task: LocalTask, handledAt: number): void {
    if (!this.isActive(task)) return;
    const { session, runtime } = this.cluster;
    const now = session.now();
    const paced = (at: number): number => (at <= handledAt ? now + RETRY_MS : at);
    const conditions = task.conditions(now);
    const state = task.stateUnder(conditions);
    const { role } = task.assignment;
    // The stored schedule came from a newer view than ours, so look again once ours has caught up.
    const isSettled = calendarOf(state, conditions).identity === task.calendar.identity;
    if (!isSettled && role !== 'excluded') this.visitAt(task, now + RETRY_MS, 'read');
    if (role === 'spare' && now >= task.watchedUntil) return;

    // A task that waits for room is woken when it gets some, and meanwhile only by its schedule.
    const occurrence = task.slots.isAwaitedBy(task)
      ? nextTurnAfter(handledAt, task, state, conditions)
      : task.nextOccurrence(now, conditions);
    const canGuess = role === 'preferred' && !task.definition.onEveryServer;
    if (occurrence) {
      const at = turnAt(task, occurrence);
      this.visitAt(task, paced(at), canGuess && at > handledAt ? 'guess' : 'read');
    }
    if (role === 'excluded') return;
    if (!this.followUpAt.has(task) && hasRunsElsewhere(task)) {
      this.followUpAt.set(task, now + runtime.settings.leaseMs);
    }
    const checkAt = Math.min(nextCheckAt(state, conditions), this.followUpAt.get(task) ?? Infinity);
    if (checkAt < Infinity) this.visitAt(task, paced(checkAt), 'read');
  }

  private async followUp(task: LocalTask): Promise<void> {
    const { session, runtime } = this.cluster;
    this.followUpAt.delete(task);
    if (task.assignment.role === 'excluded') return;
    const againAt = await runtime.workload.chore(followUp(task)).catch((error: unknown) => {
      task.reportStoreError(error);
      return isOutage(error) ? 0 : Infinity;
    });
    if (againAt === Infinity) return;
    const at = Math.max(againAt, session.now() + RETRY_MS);
    this.followUpAt.set(task, Math.min(at, this.followUpAt.get(task) ?? at));
    this.visitAt(task, at, 'read');
  }

  private fail(task: LocalTask, error: unknown): void {
    if (isOutage(error)) return this.retry(task);
    task.reportStoreError(error);
    this.visitAt(task, task.calendar.nextAfter(this.cluster.session.now()), 'read');
  }

  private retry(task: LocalTask): void {
    this.visitAt(task, this.cluster.session.now() + RETRY_MS, 'read');
  }

  private visitAt(task: LocalTask, at: number, state: 'read' | 'guess'): void {
    if (!this.isActive(task)) return;
    this.agenda.add(task, at);
    if (state === 'read') this.unread.add(task);
    if (at < (this.alarm?.at ?? Infinity)) this.setAlarm();
  }

  // It is set even with nothing to do, since a scheduler keeps its process alive.
  private setAlarm(): void {
    const { session, runtime } = this.cluster;
    this.alarm?.timer.cancel();
    this.alarm = undefined;
    if (this.state === 'off' || this.tasks.size === 0) return;
    const now = session.now();
    const at = Math.min(
      this.state === 'on' ? this.agenda.nextAt : Infinity,
      now + LONGEST_SLEEP_MS,
    );
    const ring = (): void => (this.state === 'on' ? this.wake() : this.setAlarm());
    this.alarm = { at, timer: runtime.clock.setTimer(ring, at - now, true) };
  }

  private isActive(task: LocalTask): boolean {
    return this.state !== 'off' && task.hasRole;
  }
}

/** When it is this replica's turn to start the occurrence. */
function turnAt({ assignment }: LocalTask, occurrence: Occurrence): number {
  const { startAt, startBy, followedAt, leftToNewestUntil } = occurrence;
  if (leftToNewestUntil !== undefined) return assignment.isNewest ? startAt : leftToNewestUntil;
  if (assignment.role === 'preferred' || assignment.role === 'excluded') return startAt;
  const roomMs = Math.min(followedAt - startAt, startBy - startAt);
  return startAt + Math.ceil(Math.min(BACKUP_DELAY_MS, roomMs / 2));
}

/** The first occurrence of the schedule for which this replica's turn comes after `instant`. */
function nextTurnAfter(
  instant: number,
  task: LocalTask,
  state: TaskState,
  conditions: Conditions,
): Occurrence | undefined {
  const latest = scheduledOccurrence(state, conditions, task.triedThrough);
  if (!latest || turnAt(task, latest) > instant) return latest;
  return scheduledOccurrence(state, conditions, Math.max(task.triedThrough, instant));
}
