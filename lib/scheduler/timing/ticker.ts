import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Runtime } from '../../locks/runtime.js';
import type { StoreSession } from '../../locks/store-session.js';
import { type SwitchReading, Switches } from '../../locks/tasks/switches.js';
import type { Timer } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import { outsideContext } from '../../support/context.js';
import { SECOND } from '../../support/duration.js';
import { messageOf } from '../../support/text.js';
import { attempt } from '../run/attempt.js';
import { TaskWork } from '../task-work.js';
import { isOutage, type Task } from '../task.js';
import { Agenda, type Due } from './agenda.js';
import { SLICE_SIZE } from './bulk.js';
import { catchUp, passOver } from './catch-up.js';
import { Rush } from './rush.js';
import { Standby } from './standby.js';
import { UnsureTasks } from './unsure-tasks.js';
import { Watchdog } from './watchdog.js';

/** Under a minute, so that no step of a clock or suspension of the host can cost an occurrence. */
const LONGEST_SLEEP_MS = 55 * SECOND;
/** A long sleep ends this early, to correct for drift and to notice a store that lost its data. */
const RUN_UP_MS = SECOND;
const RETRY_MS = SECOND;

/**
 * The one timer behind all tasks of a store. Each time it wakes it reads the store's clock and the
 * cluster's switches, so this process's own clock never decides what is due.
 */
export class Ticker {
  readonly switches: Switches;
  private readonly agenda = new Agenda();
  private readonly watchdog: Watchdog;
  private readonly rush = new Rush();
  private readonly waking = new TaskWork();
  private readonly newcomers = new Set<Task>();
  private readonly unsure: UnsureTasks;
  private storeSince: number | undefined;
  private timer: Timer | undefined;
  private wakesAt = Infinity;
  private isStarted = false;
  private isAwake = false;
  private hasReportedSwitches = false;

  constructor(
    private readonly runtime: Runtime,
    readonly session: StoreSession,
  ) {
    this.switches = new Switches(runtime, session);
    this.watchdog = new Watchdog(runtime, session);
    this.unsure = new UnsureTasks(runtime, session, {
      onBehind: (task, due, reading) => this.dispatch(task, due, reading),
      onUpToDate: (task) => this.watchdog.watchIfUnsettled(task),
      onFailure: (task, error) => this.retryLater(task, error),
    });
  }

  add(task: Task): void {
    this.newcomers.add(task);
    this.wakeWithin(0);
  }

  remove(task: Task): void {
    this.newcomers.delete(task);
    this.unsure.delete(task);
    this.agenda.remove(task);
  }

  start(): void {
    const { workload } = this.runtime;
    this.isStarted = true;
    workload.stopping.addEventListener('abort', () => this.stop());
    if (this.newcomers.size > 0) void outsideContext(() => this.wake());
  }

  private stop(): void {
    this.isStarted = false;
    this.timer?.cancel();
    this.watchdog.stop();
    // Shutdown need not wait for a wake-up that hangs on the store.
    this.runtime.workload.end(this.waking);
  }

  private wakeWithin(delayMs: number): void {
    const { clock } = this.runtime;
    const at = clock.monotonic() + delayMs;
    if (!this.isStarted || this.isAwake || at >= this.wakesAt) return;
    this.timer?.cancel();
    this.wakesAt = at;
    this.timer = clock.setTimer(() => void this.wake(), delayMs, true);
  }

  private async wake(): Promise<void> {
    const { workload } = this.runtime;
    let hasFailed = false;
    this.isAwake = true;
    this.wakesAt = Infinity;
    workload.begin(this.waking);
    try {
      const reading = await this.switches.read();
      await this.dispatchDue(reading);
      this.admitNewcomers(reading);
      this.unsure.makeSure(reading);
    } catch (error) {
      hasFailed = true;
      this.reportSwitchError(error);
    }
    this.isAwake = false;
    this.wakeWithin(hasFailed ? RETRY_MS : this.timeToSleep());
    workload.end(this.waking);
  }

  private timeToSleep(): number {
    if (this.newcomers.size > 0) return 0;
    const left = this.agenda.nextDue - this.session.now();
    const longest = this.unsure.size > 0 ? RETRY_MS : LONGEST_SLEEP_MS;
    if (left === Infinity && this.unsure.size === 0) return Infinity;
    return Math.min(left > 5 * RUN_UP_MS ? left - RUN_UP_MS : left, longest);
  }

  private async dispatchDue(reading: SwitchReading): Promise<void> {
    const { agenda, rush } = this;
    const dispatch = (task: Task, due: Due): void => this.dispatch(task, due, reading);
    const standby = new Standby(this.runtime, this.session, this.watchdog, dispatch);
    let count = 0;
    rush.begin();
    for (let due = agenda.takeDue(reading.now); due; due = agenda.takeDue(reading.now)) {
      for (const task of due.tasks) {
        if (standby.takes(task, due)) continue;
        dispatch(task, due);
        if (++count % SLICE_SIZE === 0) await nextTurn();
      }
    }
    standby.begin();
    // A store answers in order, so after one more round trip the last claims have been granted.
    if (count > SLICE_SIZE) await this.session.read([]).catch(ignore);
    await rush.end();
  }

  private dispatch(task: Task, due: Due, reading: SwitchReading): void {
    if (!this.isStarted || task.isRemoved) return;
    this.unsure.delete(task);
    if ((due.scheduledAt ?? reading.now) <= task.stoppedUntil) return;
    this.watchdog.watch(task);
    this.handle(task, due, reading).catch((error: unknown) => this.retryLater(task, error));
  }

  private handle(task: Task, due: Due, reading: SwitchReading): Promise<unknown> {
    const { workload } = this.runtime;
    if (task.definition.catchUpMs > 0) return this.catchUp(task, due);
    if (due.scheduledAt !== undefined) {
      const occurrence = task.occurrence(due.scheduledAt, reading.switches, due.previous);
      return attempt(task, occurrence, this.rush);
    }
    task.lock.dropDoubtful();
    return workload.track(passOver(task, reading));
  }

  private async catchUp(task: Task, due: Due): Promise<void> {
    const onTime = due.previous === undefined ? undefined : due.scheduledAt;
    const { isWaiting } = await catchUp(task, this.switches, onTime);
    if (isWaiting) this.lookAgain(task);
  }

  private admitNewcomers({ switches, now }: SwitchReading): void {
    const hasLostData = switches.since !== this.storeSince;
    this.storeSince = switches.since;
    for (const task of this.newcomers) this.agenda.add(task, now);
    for (const task of hasLostData ? this.agenda.tasks() : this.newcomers) {
      task.ledger.startAfter(now);
      this.unsure.add(task);
    }
    this.newcomers.clear();
  }

  private retryLater(task: Task, error: unknown): void {
    if (isOutage(error)) this.lookAgain(task);
    else task.reportStoreError(error);
  }

  private lookAgain(task: Task): void {
    if (task.isRemoved) return;
    this.unsure.add(task);
    this.wakeWithin(RETRY_MS);
  }

  private reportSwitchError(error: unknown): void {
    if (isOutage(error) || this.hasReportedSwitches) return;
    this.hasReportedSwitches = true;
    this.runtime.log.error(`No task can start. ${messageOf(error)}`);
  }
}
