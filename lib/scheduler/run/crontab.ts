import type { Switches } from '../../locks/tasks/switches.js';
import { sleep } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import { SECOND } from '../../support/duration.js';
import type { Scheduler } from '../scheduler.js';
import { CrontabEntry } from './crontab-entry.js';
import { CrontabMinute } from './crontab-minute.js';
import type { RunResult } from './task-context.js';

export type ResultListener = (name: string, result: RunResult) => void;

/** How often a waiting command looks for an interrupt. */
const POLL_MS = SECOND;

/**
 * One crontab command: it runs what is due in its minute, until that ends. Foreground tasks take
 * turns in order of definition, and background tasks start on time whatever else is running.
 */
export class Crontab {
  private readonly minutes = new Map<Switches, CrontabMinute>();
  private readonly background: Promise<void>[] = [];
  private line = Promise.resolve();
  private alarm: AbortController | undefined;

  constructor(
    private readonly scheduler: Scheduler,
    private readonly onResult: ResultListener,
  ) {}

  /** Rejects if a store could not be read at the start, but only after the other stores' tasks. */
  async run(launchedAt: number): Promise<void> {
    const { scheduler, minutes } = this;
    const opening = scheduler.allSwitches().map(async (switches) => {
      minutes.set(switches, await CrontabMinute.of(switches, launchedAt));
    });
    await Promise.allSettled(opening);
    const entries = [...scheduler.tasks.values()].flatMap((task) => {
      const minute = minutes.get(scheduler.switchesOf(task));
      return minute ? [new CrontabEntry(task, minute)] : [];
    });
    await this.follow(entries);
    await Promise.all([this.line, ...this.background]);
    await Promise.all(opening);
  }

  private async follow(entries: CrontabEntry[]): Promise<void> {
    const { workload } = this.scheduler.runtime;
    let left = unfinished(entries);
    while (left.length > 0 && !workload.isStopping) {
      for (const entry of left) if (timeUntil(entry) <= 0) this.start(entry);
      left = unfinished(left);
      if (left.length > 0) await this.wait(left);
      left = unfinished(left);
    }
  }

  /** Until the next task is due, or the line has news. */
  private async wait(entries: CrontabEntry[]): Promise<void> {
    const { clock, workload } = this.scheduler.runtime;
    const delayMs = entries.reduce((least, entry) => Math.min(least, timeUntil(entry)), POLL_MS);
    this.alarm = new AbortController();
    await sleep(clock, delayMs, this.alarm.signal, workload.stopping);
    if (this.alarm.signal.aborted || workload.isStopping) return;
    for (const minute of this.minutes.values()) minute.read().catch(ignore);
  }

  private start(entry: CrontabEntry): void {
    const { name, runsInBackground } = entry.task.definition;
    const takeTurn = async (): Promise<void> => {
      for (const result of await entry.takeTurn()) this.onResult(name, result);
    };
    if (runsInBackground) return void this.background.push(takeTurn());
    entry.isInLine = true;
    const turn = this.line.then(takeTurn).then(() => {
      entry.isInLine = false;
      if (!entry.isFinished || this.line === turn) this.alarm?.abort();
    });
    this.line = turn;
  }
}

function unfinished(entries: CrontabEntry[]): CrontabEntry[] {
  return entries.filter((entry) => !entry.isFinished);
}

function timeUntil({ isInLine, nextAt, minute }: CrontabEntry): number {
  return isInLine ? Infinity : nextAt - minute.now();
}
