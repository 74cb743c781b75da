import { sleep } from '../../support/clock.js';
import { MINUTE } from '../../support/duration.js';
import type { Cluster } from '../cluster.js';
import { reportSkip } from '../reports.js';
import type { RunResult } from '../run/task-context.js';
import { latestOf } from '../state/occurrences.js';
import type { LocalTask } from '../task.js';
import { followUp } from './follow-up.js';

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
  static async open(cluster: Cluster, start: number): Promise<Minute> {
    const minute = new Minute(cluster, start);
    const tasks = [...cluster.local];
    // For a new task, "from now on" takes in the minute that the caller is asking about.
    if (cluster.profile.role !== 'scheduler') {
      for (const task of tasks) task.startsAfter = start - 1;
    }
    const records = tasks.flatMap((task) => task.records.map(({ stored }) => stored));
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
    const { role } = task.assignment;
    if (role === 'idle' || role === 'standing-back') return this.passOn(task, 'environment');
    const results = await this.runAll(task);
    if (role !== 'excluded') {
      if (results.length === 0) await task.ownRecord.applyIfNeeded({ type: 'check' });
      await followUp(task);
    }
    const wasClaimed = results.length === 0 && task.ownRecord.state.claimed >= this.start;
    return wasClaimed ? this.passOn(task, 'already-claimed') : results;
  }

  private async runAll(task: LocalTask): Promise<RunResult[]> {
    const { dispatcher, runtime, session } = this.cluster;
    const results: RunResult[] = [];
    for (;;) {
      const occurrence = task.nextOccurrence(this.now());
      if (!occurrence || occurrence.scheduledAt > this.now()) return results;
      if (occurrence.startAt > session.now()) {
        // The next minute's crontab command will find a run that jitter puts off beyond this one.
        if (occurrence.startAt > this.end && this.cluster.profile.role === 'crontab') {
          return results;
        }
        await sleep(runtime.clock, occurrence.startAt - session.now(), runtime.workload.stopping);
        await this.refresh();
      }
      const result = await dispatcher.dispatch(task, { ...occurrence, startBy: Infinity });
      if (result) results.push(result);
      if (!result || occurrence.trigger !== 'catch-up' || runtime.workload.isStopping) {
        return results;
      }
      // A pause must stop a long backlog.
      await this.refresh();
    }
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
