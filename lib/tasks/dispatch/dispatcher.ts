import type { Reading } from '../../coordination/stored-record.js';
import type { Timer } from '../../support/clock.js';
import { outsideContext } from '../../support/context.js';
import { SECOND } from '../../support/duration.js';
import { isOutage } from '../../support/errors.js';
import { inSlices } from '../../support/slices.js';
import type { Cluster } from '../cluster.js';
import { isResult } from '../run/attempt.js';
import type { Slot } from '../run/slots.js';
import { isAtRest, nextCheckAt } from '../state/due.js';
import { calendarOf } from '../state/schedule.js';
import type { Occurrence, TaskState } from '../state/task-state.js';
import type { LocalTask } from '../task.js';
import { Agenda } from './agenda.js';
import { hasSpares } from './assignment.js';
import { FinishedRuns } from './finished-runs.js';
import { followUp, hasRunsElsewhere } from './follow-up.js';
import { awaitRoom, mayBeOvertaken, visit } from './visit.js';

/** How long a backup leaves an occurrence to the preferred replica. */
export const BACKUP_DELAY_MS = 500;
/** Under a minute, so that no step of a clock or suspension of the host can cost an occurrence. */
export const LONGEST_SLEEP_MS = 55 * SECOND;
export const RETRY_MS = SECOND;
const TASKS_PER_READ = 512;

/**
 * Visits the declared tasks of one store when they are due, with one timer. Each time it wakes it
 * reads the store's clock and the switches, so this process's own clock never decides what is due.
 */
export class Dispatcher {
  private state: 'off' | 'joining' | 'on' = 'off';
  private readonly agenda = new Agenda<LocalTask>();
  /** The tasks whose records must be read at their next visit, whatever this replica's role is. */
  private readonly unread = new Set<LocalTask>();
  /** When to look at the runs of each task that have records of their own. */
  private readonly followUpAt = new Map<LocalTask, number>();
  private readonly finished: FinishedRuns;
  private spareCall: Timer | undefined;
  private alarm: { readonly at: number; readonly timer: Timer } | undefined;

  constructor(
    private readonly cluster: Cluster,
    private readonly tasks: ReadonlyMap<string, LocalTask>,
  ) {
    this.finished = new FinishedRuns(cluster);
  }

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
      if (this.isActive(task)) this.followUpAt.set(task, 0);
      this.readAt(task, 0);
    }
  }

  forget(task: LocalTask): void {
    this.agenda.remove(task);
    this.unread.delete(task);
    this.followUpAt.delete(task);
  }

  private wake(): void {
    const tasks = this.agenda.takeDue(this.cluster.session.now());
    this.setAlarm();
    outsideContext(() => void this.cluster.runtime.workload.chore(this.visitAll(tasks)));
  }

  /** Records are read shortly before their visit, or a backup would claim what has long been started. */
  private async visitAll(due: readonly LocalTask[]): Promise<void> {
    let tasks = due;
    let first: Reading | undefined;
    let visited = 0;
    const visitGroup = async (group: LocalTask[]): Promise<void> => {
      const records = group
        .filter((task) => this.unread.delete(task) || !isOnlyWriter(task))
        .flatMap((task) => task.records);
      const reading =
        first && records.length === 0 ? first : await this.cluster.replica.read(records);
      const { now } = (first ??= reading);
      visited += group.length;
      await inSlices(group, (slice) => {
        for (const task of slice) this.visitIfReadable(task, reading.errors, now);
      });
    };
    try {
      tasks = await this.withoutFinished(due);
      await inSlices(tasks, visitGroup, TASKS_PER_READ);
    } catch {
      // The session or the heartbeat has logged why.
      for (const task of tasks.slice(visited)) this.retry(task);
    }
  }

  /** Leaves out the tasks that this replica backs up, and that need no backup this time. */
  private async withoutFinished(tasks: readonly LocalTask[]): Promise<readonly LocalTask[]> {
    const finished = await this.finished.among(
      tasks.filter((task) => task.assignment.role === 'backup' && !this.unread.has(task)),
    );
    for (const task of finished) this.plan(task, 0);
    return finished.size === 0 ? tasks : tasks.filter((task) => !finished.has(task));
  }

  private visitIfReadable(task: LocalTask, errors: Reading['errors'], now: number): void {
    const unreadable = errors.size > 0 && task.records.find((record) => errors.has(record));
    if (unreadable) return this.fail(task, errors.get(unreadable));
    if ((this.followUpAt.get(task) ?? Infinity) <= now) void this.followUp(task);
    void this.visitAndPlan(task, now);
  }

  /** `slot` is room that the task has waited for. Never rejects. */
  private async visitAndPlan(task: LocalTask, now: number, slot?: Slot): Promise<void> {
    if (!this.isActive(task)) return slot?.release();
    try {
      const next = task.nextOccurrence(now);
      const due = next && turnAt(task, next) <= now ? next : undefined;
      const isLive = due !== undefined && mayBeOvertaken(task, due);
      const isRoutine = isLive && this.isRoutine(task);
      // Later occurrences must come even if this run hangs, so their visit is planned first.
      const onStart = isLive ? undefined : () => this.plan(task, now);
      const visiting = visit(task, due, { slot, onStart });
      if (isRoutine) this.visitAt(task, due.followedAt);
      else if (isLive) this.plan(task, now);

      const outcome = await visiting;
      if (outcome === 'no-room') void this.waitForRoom(task);
      const isDone =
        isLive &&
        isResult(outcome) &&
        outcome.status === 'succeeded' &&
        isAtRest(task.record.state);
      if (isDone) this.finished.add(task, due.scheduledAt);
      if (!isDone || !isRoutine) this.plan(task, outcome ? 0 : now);
    } catch (error) {
      slot?.release();
      this.fail(task, error);
    }
  }

  /** Whether nothing but its next occurrence can wake the task, as long as its runs succeed. */
  private isRoutine(task: LocalTask): boolean {
    const { state } = task.record;
    const isPunctual = task.definition.jitterMs === 0 && !this.followUpAt.has(task);
    return isPunctual && isOnlyWriter(task) && isAtRest(state) && hasScheduleInForce(task, state);
  }

  private async waitForRoom(task: LocalTask): Promise<void> {
    if (task.slots.isAwaitedBy(task)) return;
    if (task.assignment.role === 'backup') this.callSpares(task);
    try {
      const slot = await awaitRoom(task);
      if (slot) await this.visitAndPlan(task, this.cluster.session.now(), slot);
    } catch (error) {
      this.fail(task, error);
    }
  }

  /** Spares do not follow the task, so they must be told that its backups are full. One call serves a burst. */
  private callSpares(task: LocalTask): void {
    if (this.spareCall || this.state === 'off' || !hasSpares(task)) return;
    const { runtime, pendingWrites, switches } = this.cluster;
    const call = (): void => {
      this.spareCall = undefined;
      void pendingWrites.send(() => switches.noteTaskChange());
    };
    this.spareCall = runtime.clock.setTimer(call, BACKUP_DELAY_MS, false);
  }

  /** Whatever was due by `handledAt` and still is must wait a moment, lest we spin. */
  private plan(task: LocalTask, handledAt: number): void {
    if (!this.isActive(task)) return;
    const { session, runtime } = this.cluster;
    const now = session.now();
    const conditions = task.conditions(now);
    const state = task.stateUnder(conditions);
    const { role } = task.assignment;
    // The stored schedule came from a newer view than ours, so look again once ours has caught up.
    if (role !== 'excluded' && !hasScheduleInForce(task, state)) this.retry(task);
    if (role === 'spare' && now >= task.watchedUntil) return;

    const next = task.nextOccurrence(now, conditions);
    const startAt = next ? turnAt(task, next) : Infinity;
    if (startAt <= handledAt) this.retry(task);
    else this.visitAt(task, startAt);
    if (role === 'excluded') return;
    if (!this.followUpAt.has(task) && hasRunsElsewhere(task)) {
      this.followUpAt.set(task, now + runtime.settings.leaseMs);
    }
    const checkAt = Math.min(nextCheckAt(state, conditions), this.followUpAt.get(task) ?? Infinity);
    if (checkAt <= handledAt) this.retry(task);
    else if (checkAt < Infinity) this.readAt(task, checkAt);
  }

  private async followUp(task: LocalTask): Promise<void> {
    const { session, runtime } = this.cluster;
    this.followUpAt.delete(task);
    if (!this.isActive(task) || task.assignment.role === 'excluded') return;
    const againAt = await runtime.workload.chore(followUp(task)).catch((error: unknown) => {
      task.reportStoreError(error);
      return isOutage(error) ? 0 : Infinity;
    });
    if (againAt === Infinity || !this.isActive(task)) return;
    const at = Math.max(againAt, session.now() + RETRY_MS);
    this.followUpAt.set(task, Math.min(at, this.followUpAt.get(task) ?? at));
    this.readAt(task, at);
  }

  private fail(task: LocalTask, error: unknown): void {
    if (isOutage(error)) return this.retry(task);
    task.reportStoreError(error);
    this.readAt(task, task.calendar.nextAfter(this.cluster.session.now()));
  }

  private retry(task: LocalTask): void {
    this.readAt(task, this.cluster.session.now() + RETRY_MS);
  }

  private readAt(task: LocalTask, at: number): void {
    if (this.isActive(task)) this.unread.add(task);
    this.visitAt(task, at);
  }

  private visitAt(task: LocalTask, at: number): void {
    if (!this.isActive(task)) return;
    this.agenda.add(task, at);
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

/** Whether the record is likely to be as this process last wrote it, so that a claim needs no read. */
function isOnlyWriter({ assignment, definition }: LocalTask): boolean {
  return assignment.role === 'preferred' && !definition.onEveryServer;
}

function hasScheduleInForce({ calendar, cluster }: LocalTask, state: TaskState): boolean {
  return (
    calendarOf(state, { calendar, calendars: cluster.calendars }).identity === calendar.identity
  );
}

/** When it is this replica's turn to start the occurrence. */
function turnAt({ assignment }: LocalTask, { startAt, startBy, followedAt }: Occurrence): number {
  if (assignment.role === 'preferred' || assignment.role === 'excluded') return startAt;
  const roomMs = Math.min(followedAt - startAt, startBy - startAt);
  return startAt + Math.ceil(Math.min(BACKUP_DELAY_MS, roomMs / 2));
}
