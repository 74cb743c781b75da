import type { TaskDraft } from '../../tasks/definition/task-draft.js';
import type { Run } from '../../tasks/run/run.js';
import type { Scheduler } from '../../tasks/scheduler.js';
import type { LocalTask } from '../../tasks/task.js';
import { completionOf } from '../../support/observable.js';
import { codeOf } from '../default-name.js';
import { type Invoke, invoker } from '../invoke.js';
import { labelOf } from '../providers.js';
import { applyGuards } from '../task-marks.js';
import { CronDraft } from './cron-draft.js';
import type { CronMethod } from './cron-methods.js';
import type { CronTime } from './nest-schedule.js';

/** A `@Cron` method that our scheduler runs, and its state on this replica. It begins stopped. */
export class GuardedCron {
  /** When its last scheduled run began here. */
  lastDate: Date | null = null;
  /** Added with `CronJob.addCallback`. They run after the method, under its lock. */
  readonly callbacks: (() => unknown)[] = [];
  readonly running = new Set<Promise<unknown>>();

  private readonly invoke: Invoke;
  private task!: LocalTask;

  constructor(
    private readonly scheduler: Scheduler,
    readonly method: CronMethod,
    readonly name: string,
  ) {
    this.invoke = invoker(method.provider, method.member);
  }

  /** Whether it is started, and has an occurrence to come. */
  get isActive(): boolean {
    const { isStopped, calendar, cluster } = this.task;
    return !isStopped && calendar.nextAfter(cluster.session.now()) !== Infinity;
  }

  define(time: CronTime): void {
    this.add(this.draft(time));
  }

  /** Replaces the task by one of the same name, and so with the same lock and history. */
  setTime(time: CronTime): void {
    const draft = this.draft(time);
    this.scheduler.remove(this.task);
    this.add(draft);
  }

  /** What fell due while it was stopped neither runs nor counts as missed. */
  start(): void {
    this.scheduler.setStopped(this.task, false);
  }

  stop(): void {
    this.scheduler.setStopped(this.task, true);
  }

  async runNow(): Promise<void> {
    await this.scheduler.run(this.task);
  }

  private add(draft: TaskDraft): void {
    this.task = this.scheduler.add([draft])[0]!;
    this.stop();
  }

  private draft(time: CronTime): TaskDraft {
    const { provider, member } = this.method;
    const origin = labelOf(provider.type, member);
    const perform = (run: Run): Promise<void> => this.track(this.perform(run));
    const code = codeOf(provider.type, member);
    const draft = new CronDraft(
      { kind: 'cron', defaultName: this.name, origin, code, perform },
      time,
    );
    return draft.configure((task) => applyGuards(provider, member, task));
  }

  private async perform({ context, lease, runtime }: Run): Promise<void> {
    if (lease.holder.trigger !== 'manual') this.lastDate = new Date(runtime.clock.now());
    // `cron` passes nothing, and a method with no decorator of ours was written for that.
    const args = this.method.marks.length > 0 ? [context] : [];
    await completionOf(this.invoke(args, lease), lease);
    for (const callback of this.callbacks) {
      lease.throwIfAborted();
      await completionOf(callback(), lease);
    }
  }

  private track(running: Promise<void>): Promise<void> {
    this.running.add(running);
    return running.finally(() => this.running.delete(running));
  }
}
