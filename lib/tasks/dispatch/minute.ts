import { sleep } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import { MINUTE } from '../../support/duration.js';
import type { Cluster } from '../cluster.js';
import { reportSkip } from '../reports.js';
import { isResult } from '../run/attempt.js';
import type { Slot } from '../run/slots.js';
import type { RunResult } from '../run/task-context.js';
import { isLatest } from '../state/due.js';
import { latestOf } from '../state/occurrences.js';
import type { Occurrence } from '../state/task-state.js';
import type { StoreScheduler } from '../store-scheduler.js';
import type { LocalTask } from '../task.js';
import { followUp } from './follow-up.js';
import { awaitRoom, visit } from './visit.js';

/** One minute on a store's clock, for a caller that stands in for the timer: the crontab or `runDue`. */
export class Minute {
  /** Its last millisecond. */
  readonly end: number;
  private reading: Promise<unknown> | undefined;
  private unreadable = new Map<unknown, unknown>();

  private constructor(
    readonly cluster: Cluster,
    readonly start: number,
  ) {
    this.end = start + MINUTE - 1;
  }

  /** Reads the record of every task, in one call. The cluster's view must be fresh. */
  static async open(
    { cluster, local }: Pick<StoreScheduler, 'cluster' | 'local'>,
    start: number,
  ): Promise<Minute> {
    const minute = new Minute(cluster, start);
    const tasks = [...local.values()];
    // For a new task, "from now on" takes in the minute that the caller is asking about.
    if (cluster.profile.role !== 'scheduler') {
      for (const task of tasks) task.startsAfter = start - 1;
    }
    const records = tasks.flatMap((task) => task.records);
    minute.unreadable = new Map((await cluster.replica.read(records)).errors);
    return minute;
  }

  /** The store's time, held within the minute, so that a wait in line makes no occurrence too late. */
  now(): number {
    return Math.min(Math.max(this.cluster.session.now(), this.start), this.end);
  }

  /** Reads the switches again. Tasks that start together share one round trip. */
  refresh(): Promise<unknown> {
    return (this.reading ??= this.cluster.replica
      .read([])
      .finally(() => (this.reading = undefined)));
  }

  /** Runs the task's latest occurrence so far, or its backlog, and follows up on its earlier runs. */
  async runDue(task: LocalTask): Promise<RunResult[]> {
    const { stored } = task.ownRecord;
    if (this.unreadable.has(stored)) throw this.unreadable.get(stored);
    if (task.isStopped) return [];
    if (!task.hasRole) return this.passOn(task, 'environment');
    const { role } = task.assignment;
    // A dead run must be out of the way before anything that waits for it can be due.
    if (role !== 'excluded') await task.ownRecord.applyIfNeeded({ type: 'expire' });
    const results = await this.runWhile(task, (next) => this.isDue(next));
    if (role !== 'excluded') await followUp(task);
    const { claimed, queued } = task.ownRecord.state;
    const wasClaimed = results.length === 0 && claimed >= this.start && !queued;
    return wasClaimed ? this.passOn(task, 'already-claimed') : results;
  }

  /** Runs the task's backfill until that or the minute ends. */
  async runBackfill(task: LocalTask): Promise<RunResult[]> {
    if (!task.hasRole || !task.ownRecord.state.backfills) return [];
    const isOpen = (): boolean => this.cluster.session.now() <= this.end;
    return this.runWhile(
      task,
      ({ source }) => isOpen() && (source === 'backfill' || source === 'queue'),
    );
  }

  private async runWhile(
    task: LocalTask,
    isWanted: (next: Occurrence) => boolean,
  ): Promise<RunResult[]> {
    const results: RunResult[] = [];
    for (let slot: Slot | undefined; ;) {
      const next = task.hasRole ? task.nextOccurrence(this.now()) : undefined;
      const due = next && isWanted(next) ? await this.atItsTime(next) : undefined;
      const outcome = await visit(task, due, { slot });
      slot = outcome === 'no-room' ? await awaitRoom(task) : undefined;
      if (slot) continue;
      if (!isResult(outcome)) return results;
      results.push(outcome);
      const isLast = isLatest(due!) && !task.ownRecord.state.queued;
      if (isLast || task.runtime.workload.isStopping) return results;
      // A pause must stop a long backlog.
      await this.refresh();
    }
  }

  /** Waits out the occurrence's jitter. It may then start however late that is. */
  private async atItsTime(occurrence: Occurrence): Promise<Occurrence> {
    const { runtime, session } = this.cluster;
    const delayMs = occurrence.startAt - session.now();
    if (delayMs > 0) {
      await sleep(runtime.clock, delayMs, runtime.workload.stopping);
      // A failure here shows again in the claim.
      await this.refresh().catch(ignore);
    }
    return { ...occurrence, startBy: Infinity };
  }

  private isDue({ source, scheduledAt, startAt }: Occurrence): boolean {
    // The next minute's crontab command will find a run that jitter puts off beyond this one.
    const isBeyond = startAt > this.end && this.cluster.profile.role === 'crontab';
    return source !== 'backfill' && scheduledAt <= this.now() && !isBeyond;
  }

  /** Says why the minute's latest occurrence is not run here, if there is one. */
  private passOn(task: LocalTask, reason: 'environment' | 'already-claimed'): RunResult[] {
    const after = Math.max(this.start - 1, task.triedThrough, task.stoppedUntil);
    const scheduledAt = latestOf(task.calendar, after, this.now());
    if (scheduledAt === undefined) return [];
    task.triedThrough = scheduledAt;
    return [reportSkip(task, scheduledAt, reason)];
  }
}
