import type { Calendar } from '../calendar/calendar.js';
import { FOREVER_MS } from '../coordination/record-format.js';
import {
  type RecordKind,
  type RecordPlace,
  StoredRecord,
  type UpdateOptions,
} from '../coordination/stored-record.js';
import { DAY } from '../support/duration.js';
import type { Cluster } from './cluster.js';
import type { Declaration } from './declaration.js';
import type { RunHistory } from './history.js';
import { reportAbandoned, type Reported, reportEvent } from './reports.js';
import { type Command, eventOf, type Transition } from './state/commands.js';
import { isAtRest } from './state/due.js';
import { encodeState, stateFormat } from './state/format.js';
import { repair } from './state/repair.js';
import { calendarOf } from './state/schedule.js';
import {
  type Conditions,
  copyOf,
  holdsLock,
  isLive,
  NEW_STATE,
  type OpenRun,
  type RunEnd,
  type TaskState,
} from './state/task-state.js';
import { transition } from './state/transition.js';

/**
 * Whose state a record holds: the whole `task`'s, one `server`'s under `onEveryServer()`, or one
 * `run`'s under `allowOverlapping()`. Independent runs thus never write to the same key.
 */
export type Scope = 'task' | 'server' | 'run';

/** What a record needs to know of its task. */
export interface RecordOwner extends Reported {
  readonly cluster: Cluster;
  readonly declaration: Declaration;
  readonly calendar: Calendar;
  readonly isWatched: boolean;
  readonly watchedSince: number;
  readonly record: TaskRecord;
  conditions(now?: number): Conditions;
}

/** A transition that the store has accepted. The times are those of a `Grant`. */
export interface Applied extends Transition {
  readonly askedAt: number;
  readonly answeredAt: number;
}

/** How long a record outlives the next occurrence that it expects. */
const RETENTION_MS = 35 * DAY;

/** A task's state and history in its store. It applies commands, and reports what they bring to light. */
export class TaskRecord implements RecordKind<TaskState> {
  readonly version = 2;
  readonly stored: StoredRecord<TaskState>;
  private filing: Promise<void> | undefined;

  constructor(
    protected readonly task: RecordOwner,
    readonly scope: Scope,
    key: string,
    readonly history: RunHistory,
    place?: RecordPlace<TaskState>,
  ) {
    this.stored = new StoredRecord<TaskState>(task.cluster.session, key, this, place);
  }

  /** The state as last seen. */
  get state(): TaskState {
    return this.stored.value ?? NEW_STATE;
  }

  async apply(command: Command, options?: UpdateOptions<TaskState>): Promise<Applied> {
    const { stored, task } = this;
    const outcome = await stored.update((value = NEW_STATE, now, askedAt) => {
      const { state, events } = this.decide(value, command, now);
      const result = { state, events, askedAt, answeredAt: 0 };
      const isDecided = state !== value && !eventOf(result, 'lapsed');
      return { next: isDecided ? state : undefined, result };
    }, options);
    const lapsed = eventOf(outcome, 'lapsed');
    if (lapsed) {
      await task.cluster.stalls.look([lapsed.run.owner]);
      return this.apply(command);
    }
    outcome.answeredAt = stored.answeredAt;
    for (const event of outcome.events) reportEvent(task, event);
    void this.fileAbandoned();
    return outcome;
  }

  /** For a record that was just read: goes to the store only if there is something to write. */
  applyIfNeeded(command: Command): Promise<void> | undefined {
    const { state, stored } = this;
    const trial = this.decide(state, command);
    const isNeeded = trial.state !== state || eventOf(trial, 'lapsed') || stored.isRepaired;
    if (isNeeded) return this.apply(command).then(() => this.fileAbandoned());
    return this.fileAbandoned();
  }

  /**
   * Remembers, with no read, that another replica has run the task for that instant. A loss of data
   * must neither repeat that run nor call it missed. Returns whether it is news to a record at rest.
   */
  learnOfRun(scheduledAt: number): boolean {
    const { state, stored } = this;
    if (scheduledAt <= state.claimed || stored.isBusy || !isAtRest(state)) return false;
    const known = copyOf(state);
    known.claimed = known.accounted = scheduledAt;
    stored.value = known;
    return true;
  }

  addToHistory(run: OpenRun, end: RunEnd, isNewest: boolean): Promise<unknown> {
    return this.historyOf(run).add(run, end, this.historyTtlMs(), isNewest);
  }

  encode(state: TaskState): unknown {
    return encodeState(state);
  }

  decode(stored: object): TaskState | undefined {
    return stateFormat.decode(stored);
  }

  ttlMs(state: TaskState, now: number): number {
    if (this.scope === 'run' && state.open.length === 0) return 1;
    return state.mode === 'paused' ? FOREVER_MS : this.retentionMs(state, now);
  }

  repair(
    stored: TaskState | undefined,
    known: TaskState,
    now: number,
    knownAt: number,
  ): TaskState | undefined {
    const { task } = this;
    // The record of a parallel run is meant to vanish, and only its own process can tell if it should.
    // Once the lease has lapsed it cannot either, since another may have resumed and ended the run.
    const isOursToKeep = known.open.some(
      (run) => task.cluster.leases.owners.has(run.owner) && isLive(run, now),
    );
    if (this.scope === 'run' && !isOursToKeep) return stored;
    const { leaseMs = task.cluster.runtime.settings.leaseMs } = task.declaration.rules;
    // A loss of data changes the roles too, and what a replica saw as a spare may be long out of date.
    const isCurrent = task.isWatched && knownAt >= task.watchedSince;
    return repair(stored, { known, isCurrent, leaseMs }, now);
  }

  protected historyOf(_run: OpenRun): RunHistory {
    return this.history;
  }

  protected decide(state: TaskState, command: Command, now?: number): Transition {
    return transition(state, command, this.task.conditions(now));
  }

  private retentionMs(state: TaskState, now: number): number {
    const { calendar, cluster, declaration } = this.task;
    const next = calendarOf(state, { calendar, calendars: cluster.calendars }).nextAfter(now);
    const untilNext = next === Infinity ? 0 : Math.ceil(next - now);
    return Math.min(untilNext + declaration.rules.catchUpMs + RETENTION_MS, FOREVER_MS);
  }

  private historyTtlMs(): number {
    const { state } = this.scope === 'run' ? this.task.record : this;
    return this.retentionMs(state, this.task.cluster.session.now());
  }

  /** Moves abandoned runs into the history. Whoever gets one in there reports it. */
  private fileAbandoned(): Promise<void> | undefined {
    if (this.state.open.every(holdsLock)) return undefined;
    return (this.filing ??= this.task.cluster.pendingWrites
      .send(() => this.fileAll())
      .finally(() => (this.filing = undefined)));
  }

  private async fileAll(): Promise<void> {
    for (const run of this.state.open.filter((open) => !holdsLock(open))) {
      const hadNoResult = await this.historyOf(run).addAbandoned(run, this.historyTtlMs());
      if (hadNoResult) reportAbandoned(this.task, run);
      await this.apply({ type: 'forget', owner: run.owner });
    }
  }
}
