import type { Calendar } from '../../calendar/calendar.js';
import { invalidSchedule } from '../../calendar/invalid-schedule.js';
import type { RecordPlace } from '../../coordination/stored-record.js';
import { ignore } from '../../support/contain.js';
import { hasCode, SchedulingError } from '../../support/errors.js';
import type { TaskSubject } from '../../support/event-types.js';
import type { Log } from '../../support/log.js';
import { inSlices } from '../../support/slices.js';
import { show } from '../../support/text.js';
import { currentTrace } from '../../support/trace.js';
import { RunHistory } from '../history.js';
import type { Command, Transition } from '../state/commands.js';
import type { Conditions, OpenRun, StoredSchedule, Writable } from '../state/task-state.js';
import { TaskRecord } from '../task-record.js';
import { LocalTask } from '../task.js';
import {
  advanced,
  asStored,
  created,
  deleted,
  edited,
  firstRunOf,
  needsFirstRun,
  type Progress,
} from './edits.js';
import type { StoredSubject } from './handler-builder.js';
import type { Handler } from './handler.js';
import type { CheckedSpec } from './spec.js';
import { decodeStored, encodeStored, isFromLaterRelease } from './stored-format.js';
import {
  endOf,
  exists,
  isFormer,
  isTimer,
  type StoredState,
  storedTransition,
  versionOf,
  withWakeTime,
} from './stored-state.js';

/** Shorter than a task's, since there can be millions. */
const HISTORY_LENGTH = 10;
const BATCH_SIZE = 1000;

interface SetOptions {
  /** That of an import. */
  readonly progress?: Progress | undefined;
  /** Called when `state` is that of the schedule to be edited, before the write. */
  readonly onFound?: () => void;
}

/** One stored schedule as a task. It exists only while it is due, running, or being looked at. */
export class StoredTask extends LocalTask {
  private parsed: { schedule: StoredSchedule; calendar: Calendar } | undefined;
  private knownKey: string | undefined;

  constructor(
    readonly handler: Handler,
    readonly id: string,
    /** Since when its handler has had more due than room, if it has. */
    private readonly behindSince?: number,
  ) {
    const { cluster, declaration, definition, chain = ignore, slots } = handler;
    super(cluster, declaration, definition, chain, slots);
    this.assignment = { role: 'spare', calendar: definition.calendar, isRun: true };
  }

  /** Sets many, a batch at a time. It goes on past one that is refused, and then rejects. */
  static async setAll(handler: Handler, specs: ReadonlyMap<string, CheckedSpec>): Promise<void> {
    const refusals: string[] = [];
    const set = ([id, spec]: [string, CheckedSpec]): Promise<void> =>
      new StoredTask(handler, id).set(spec).catch((error: unknown) => {
        if (!hasCode(error, 'INVALID_SCHEDULE')) throw error;
        refusals.push(`Schedule ${show(id)}: ${error.message}`);
      });
    await inSlices(specs, (slice) => Promise.all(slice.map(set)), BATCH_SIZE);
    if (refusals.length === 0) return;
    const others = refusals.length > 1 ? ` ${refusals.length - 1} more were refused.` : '';
    throw invalidSchedule(`${refusals[0]}${others} The rest have been stored.`);
  }

  /** Notices the death of runs whose schedules have been deleted, and so removes what is left of those. */
  static async sweep(handler: Handler): Promise<void> {
    const marks = await handler.deleted.list({ limit: BATCH_SIZE });
    const expiries = marks.map(async (mark) => {
      const { record } = new StoredTask(handler, mark.id);
      const state: StoredState | undefined = await record.stored.read();
      if (state?.isDeleted) await record.applyIfNeeded({ type: 'expire' });
      else await handler.deleted.removeIfSettled(mark);
    });
    await Promise.all(expiries);
  }

  /** Its state as last seen. */
  get state(): StoredState {
    return this.record.state;
  }

  override get hasCode(): boolean {
    return this.handler.isRunHere;
  }

  override get key(): string {
    return (this.knownKey ??= `${this.name}\n${this.id}`);
  }

  override get title(): string {
    return `${this.name}/${JSON.stringify(this.id).slice(1, -1)}`;
  }

  override get subject(): TaskSubject {
    return { name: this.name, id: this.id };
  }

  override get log(): Log {
    return this.handler.log;
  }

  override get details(): StoredSubject {
    const { data } = this.state;
    return { id: this.id, data: data === undefined ? undefined : JSON.parse(data) };
  }

  override get version(): string {
    return versionOf(this.state);
  }

  override get calendar(): Calendar {
    const { schedule } = this.state;
    if (!schedule?.spec) return this.definition.calendar;
    if (this.parsed?.schedule !== schedule) {
      this.parsed = { schedule, calendar: this.cluster.calendars.fromSpec(schedule.spec) };
    }
    return this.parsed.calendar;
  }

  /** Its runs stay in its one entry, which is all that the index can find. */
  override get keepsRunsApart(): boolean {
    return false;
  }

  override conditions(now = this.cluster.session.now(), state = this.state): Conditions {
    const { timerRules, recurringRules } = this.handler;
    const own: Writable<Conditions> = super.conditions(now);
    own.endsAt = endOf(state);
    own.behindSince = this.behindSince;
    own.viewAt = -1;
    own.rules = recurringRules;
    if (!isTimer(state)) return own;
    own.rules = timerRules;
    // A timer that fell due while everything was paused starts afterwards.
    own.resumedAt = 0;
    own.holds = undefined;
    return own;
  }

  /** Creates the schedule, or edits it, or replaces what is damaged. */
  async set(spec: CheckedSpec, options: SetOptions = {}): Promise<void> {
    try {
      await this.write(spec, options);
    } catch (error) {
      if (!hasCode(error, 'UNREADABLE_RECORD')) throw error;
      if (options.progress?.doneThrough === undefined) firstRunOf(spec, this.cluster.session.now());
      await this.removeUnreadable((text) => !isFromLaterRelease(text));
      await this.write(spec, options);
    }
  }

  /** Resolves to whether it existed. `seen` is its entry as it was just listed, which spares a read. */
  async delete(seen?: string): Promise<boolean> {
    try {
      if (seen !== undefined) this.record.stored.observe(seen, this.cluster.session.now());
      return await this.record.stored.update((state: StoredState | undefined) =>
        exists(state) ? { next: deleted(state), result: true } : { result: false },
      );
    } catch (error) {
      if (!hasCode(error, 'UNREADABLE_RECORD')) throw error;
      return (await this.removeUnreadable(() => true)) || this.delete();
    }
  }

  /** A change of a stored schedule shows in its score, so nobody needs telling. */
  override announceChange(): Promise<void> {
    return Promise.resolve();
  }

  protected override openRecord(): TaskRecord {
    return new EntryRecord(this);
  }

  private async write(given: CheckedSpec, { progress, onFound }: SetOptions): Promise<void> {
    const { calendars } = this.cluster;
    const trace = given.calendar.isOnce ? currentTrace() : undefined;
    const refusal = await this.record.stored.update((found: StoredState | undefined, time) => {
      const now = Math.floor(time);
      const old = exists(found) ? this.calendarIfReadable : undefined;
      const spec = old ? asStored(given, found!, old) : given;
      if (old) onFound?.();
      try {
        if (progress?.doneThrough === undefined && needsFirstRun(old, spec)) firstRunOf(spec, now);
      } catch (error) {
        // Only the store can tell that no such schedule exists yet, so a guess must not throw.
        return { result: error };
      }
      // The new calendar stands in for one that cannot be read, which `conditions` would ask for.
      if (found && !old) this.parsed = { schedule: found.schedule!, calendar: spec.calendar };
      const changed = old
        ? edited(found!, old, spec, { now, calendars })
        : created(found && deleted(found), spec, now, progress);
      const next = progress ? advanced(changed, progress) : changed;
      if (next === found) return { result: undefined };
      const conditions = Object.assign(this.conditions(now, next), { calendar: spec.calendar });
      this.parsed = { schedule: next.schedule!, calendar: spec.calendar };
      const traced = next.trace === trace ? next : { ...next, trace };
      return { next: withWakeTime(traced, conditions), result: undefined };
    });
    if (refusal instanceof SchedulingError) throw refusal;
  }

  private get calendarIfReadable(): Calendar | undefined {
    try {
      return this.calendar;
    } catch {
      return undefined;
    }
  }

  /** Resolves to false if the entry has meanwhile gone or become readable. */
  private async removeUnreadable(mayRemove: (text: string) => boolean): Promise<boolean> {
    const { values, now } = await this.handler.read([this.id]);
    try {
      this.record.stored.observe(values[0], now);
      return false;
    } catch (error) {
      if (!mayRemove(values[0]!)) throw error;
      return (await this.handler.swap(this.id, values[0], undefined)).swapped;
    }
  }
}

/** A record in the index. */
class EntryRecord extends TaskRecord {
  constructor(protected override readonly task: StoredTask) {
    // A schedule that is deleted and set again starts a new history.
    const history = historyOf(task, () => task.state.createdAt);
    const { handler } = task;
    const place: RecordPlace<StoredState> = {
      read: (ids) => handler.read(ids),
      swap: (id, expected, value, _ttlMs, after) =>
        handler.change({ id, expected, value, before: task.record.stored.value, after }),
    };
    super(task, 'task', task.id, history, place);
  }

  override encode(state: StoredState): unknown {
    return encodeStored(state);
  }

  override decode(stored: object): StoredState | undefined {
    return decodeStored(stored);
  }

  /** An entry never expires. */
  override ttlMs(): number {
    return Infinity;
  }

  /** An entry that is gone has been deleted, and must not come back. */
  override repair(stored: StoredState | undefined): StoredState | undefined {
    return stored;
  }

  protected override historyOf({ owner }: OpenRun): RunHistory {
    return isFormer(this.task.state, owner) ? historyOf(this.task, () => 0) : this.history;
  }

  protected override decide(state: StoredState, command: Command, now?: number): Transition {
    return storedTransition(state, command, this.task.conditions(now));
  }
}

function historyOf(task: StoredTask, createdAt: () => number | undefined): RunHistory {
  const baseKey = (): string =>
    task.runtime.key('stored-run', `${createdAt()}/${task.name.length}/${task.name}/${task.id}`);
  return new RunHistory(task.cluster.session, baseKey, HISTORY_LENGTH);
}
