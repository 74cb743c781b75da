import { Alarm } from '../../support/alarm.js';
import { ignore } from '../../support/contain.js';
import { MINUTE, SECOND } from '../../support/duration.js';
import { hasCode } from '../../support/errors.js';
import type { Cluster } from '../cluster.js';
import type { RunResult } from '../run/task-context.js';
import type { Scheduler } from '../scheduler.js';
import { isLive } from '../state/task-state.js';
import type { StoreScheduler } from '../store-scheduler.js';
import type { LocalTask } from '../task.js';
import { Minute } from './minute.js';

export type ResultListener = (name: string, result: RunResult) => void;

/** What one task has left to do in the command's minute. */
interface Entry {
  readonly task: LocalTask;
  readonly minute: Minute;
  state: 'waiting' | 'in-line' | 'done';
  /** When it next wants a turn, on its store's clock. */
  nextAt: number;
  /** How many results it has had. An interrupt stops only repeats. */
  results: number;
}

/** How often a waiting command looks for an interrupt. */
const POLL_MS = SECOND;

/**
 * One crontab command: it runs what is due in its minute, until that ends. Foreground tasks take
 * turns in order of definition, and background tasks start on time whatever else is running.
 */
export class Crontab {
  private readonly alarm: Alarm;
  private readonly background: Promise<void>[] = [];
  private line = Promise.resolve();

  /** `launchedAt` is on this host's clock, as cron's own minutes are. */
  constructor(
    private readonly scheduler: Pick<
      Scheduler,
      'runtime' | 'local' | 'storesInUse' | 'clusters' | 'handlers'
    >,
    private readonly launchedAt: number,
    private readonly onResult: ResultListener,
  ) {
    const { clock, workload } = scheduler.runtime;
    this.alarm = new Alarm(clock);
    workload.stopping.addEventListener('abort', this.alarm.ring);
  }

  /** Rejects if a store could not be read at the start, but only after the other stores' tasks. */
  async run(): Promise<void> {
    const minutes = new Map<Cluster, Minute>();
    const opening = this.scheduler.storesInUse().map(async (store) => {
      minutes.set(store.cluster, await this.open(store));
    });
    await Promise.allSettled(opening);
    const tasks = [...this.scheduler.local.values()].filter((task) => minutes.has(task.cluster));
    const entries = withoutLeftovers(
      tasks.map((task) => entryOf(task, minutes.get(task.cluster)!)),
    );
    if (minutes.has(this.scheduler.clusters[0]!)) this.background.push(this.runStored());
    await this.follow(entries, [...minutes.values()]);
    await this.line;
    // What runs in the background can add to that list.
    for (const work of this.background) await work;
    await Promise.all(opening);
  }

  // Each of cron's minutes stands for the store's nearest one. Going by the store's time after the
  // boot would take one minute twice and skip the next whenever the boot ends near the turn of one.
  private async open(store: StoreScheduler): Promise<Minute> {
    await store.join('crontab');
    const hostMinute = this.launchedAt - (this.launchedAt % MINUTE);
    return Minute.open(store, Math.round((hostMinute + skewOf(store.cluster)) / MINUTE) * MINUTE);
  }

  private async follow(entries: Entry[], minutes: readonly Minute[]): Promise<void> {
    const { workload } = this.scheduler.runtime;
    let polledAt = this.scheduler.runtime.clock.monotonic();
    while (!workload.isStopping) {
      for (const entry of entries) {
        if (timeUntil(entry) <= 0 && !this.isFinished(entry)) this.start(entry);
      }
      entries = entries.filter((entry) => !this.isFinished(entry));
      if (entries.length === 0) return;
      await this.alarm.sleep(
        entries.reduce((least, one) => Math.min(least, timeUntil(one)), POLL_MS),
      );
      if (this.scheduler.runtime.clock.monotonic() - polledAt < POLL_MS) continue;
      polledAt = this.scheduler.runtime.clock.monotonic();
      for (const minute of minutes) minute.refresh().catch(ignore);
    }
  }

  private start(entry: Entry): void {
    const takeTurn = (): Promise<void> => this.takeTurn(entry);
    if (entry.task.definition.runsInBackground) return void this.background.push(takeTurn());
    entry.state = 'in-line';
    const turn = this.line.then(takeTurn).then(() => {
      if (entry.state === 'in-line') entry.state = 'waiting';
      if (!this.isFinished(entry) || this.line === turn) this.alarm.ring();
    });
    this.line = turn;
  }

  private async takeTurn(entry: Entry): Promise<void> {
    const { task, minute } = entry;
    const now = minute.now();
    const next = task.nextOccurrence(now)?.startAt ?? Infinity;
    const following = task.calendar.nextAfter(now);
    entry.nextAt = next > now ? Math.min(next, following) : following;
    const results = await this.runDue(entry, next <= now).catch(resultsOfFailure);
    if (entry.results === 0) this.background.push(this.backfill(entry));
    entry.results += results.length;
    for (const result of results) this.onResult(task.name, result);
    // After maintenance this process is likely to be running the code from before a deployment.
    if (results.some(({ reason }) => reason === 'maintenance' || reason === 'environment')) {
      entry.state = 'done';
    }
  }

  /** The stored schedules that are due by now. The next command takes those that fall due later. */
  private async runStored(): Promise<void> {
    try {
      await this.scheduler.handlers.runDue(({ title }, result) => this.onResult(title, result));
    } catch (error) {
      for (const result of resultsOfFailure(error)) this.onResult('stored schedules', result);
    }
  }

  /** In the background, so that it holds up none of the minute's own tasks. */
  private async backfill({ task, minute }: Entry): Promise<void> {
    const results = await minute.runBackfill(task).catch(resultsOfFailure);
    for (const result of results) this.onResult(task.name, result);
  }

  private async runDue(entry: Entry, isDue: boolean): Promise<RunResult[]> {
    const { task, minute } = entry;
    if (task.runtime.workload.isStopping) {
      return isDue && entry.results === 0 ? [{ status: 'skipped', reason: 'shutting-down' }] : [];
    }
    if (isDue) await minute.refresh();
    return this.isInterrupted(entry) ? [] : minute.runDue(task);
  }

  private isFinished(entry: Entry): boolean {
    const { task, minute, state, nextAt } = entry;
    if (state !== 'waiting') return state === 'done';
    const isRemoved = this.scheduler.local.get(task.name) !== task;
    return nextAt > minute.end || isRemoved || this.isInterrupted(entry);
  }

  private isInterrupted({ minute: { cluster }, results }: Entry): boolean {
    const { interruptedAt = 0 } = cluster.switches.record.value ?? {};
    return results > 0 && interruptedAt > this.launchedAt + skewOf(cluster);
  }
}

/** Every task gets a turn at the start, since only its record can tell whether it is behind. */
function entryOf(task: LocalTask, minute: Minute): Entry {
  return { task, minute, state: 'waiting', nextAt: minute.start, results: 0 };
}

/** Leaves an occurrence to an earlier command that still has it in line behind a running task. */
function withoutLeftovers(entries: readonly Entry[]): Entry[] {
  let runningSince = Infinity;
  return entries.filter(({ task, minute }) => {
    if (task.definition.runsInBackground) return true;
    const dueAt = task.nextOccurrence(minute.start)?.scheduledAt ?? Infinity;
    const isInLine = dueAt < minute.start && dueAt >= runningSince;
    for (const run of task.ownRecord.state.open) {
      const isScheduled = run.trigger !== 'manual' && isLive(run, task.cluster.session.now());
      if (isScheduled) runningSince = Math.min(runningSince, run.scheduledAt);
    }
    return !isInLine || task.calendar.nextAfter(minute.start - 1) <= minute.end;
  });
}

function timeUntil({ state, nextAt, minute }: Entry): number {
  return state === 'waiting' ? nextAt - minute.cluster.session.now() : Infinity;
}

function skewOf({ session }: Cluster): number {
  return session.now() - session.clock.now();
}

function resultsOfFailure(error: unknown): RunResult[] {
  const isDown = hasCode(error, 'STORE_UNAVAILABLE');
  return [
    isDown
      ? { status: 'skipped', reason: 'store-unavailable', error }
      : { status: 'failed', error },
  ];
}
