import type { Calendar } from '../../calendar/calendar.js';
import { DAY } from '../../support/duration.js';
import { digest } from '../keys.js';
import type { Runtime } from '../runtime.js';
import type { StoreSession } from '../store-session.js';
import { type RecordRules, StoredRecord } from '../stored-record.js';
import { reportAbandoned, reportMissed, reportOverdue } from './findings.js';
import { RecordDraft } from './record-draft.js';
import { RunHistory } from './run-history.js';
import { taskFormat } from './task-format.js';
import {
  type Cursor,
  NEW_TASK_RECORD,
  reconcile,
  type RunHolder,
  type TaskRecord,
  type TaskTerms,
} from './task-record.js';

/** The longest expiry that a store must support. It stands in for never. */
export const FOREVER_MS = 3650 * DAY;
/** How long a record outlives the next occurrence that it expects. */
const RETENTION_MS = 35 * DAY;

const scheduleDigests = new WeakMap<Calendar, string>();

/** A task's record and history in its store. It applies drafts, and reports what they find. */
export class TaskLedger implements RecordRules<TaskRecord> {
  readonly format = taskFormat;
  readonly record: StoredRecord<TaskRecord>;
  readonly history: RunHistory;
  private schedule: string | undefined;
  /** With no record, only occurrences after this may run. */
  private startsAfter: number | undefined;
  /** Stands in for the shared cursor when the task runs on every server. */
  private ownCursor: Cursor | undefined;
  private isFilingEvicted = false;

  constructor(
    readonly runtime: Runtime,
    readonly session: StoreSession,
    readonly terms: TaskTerms,
  ) {
    this.record = new StoredRecord<TaskRecord>(session, runtime.key('task', terms.name), this);
    this.history = new RunHistory(session, runtime.key('run', terms.name));
  }

  /** A record, by default the last one seen, as this process's schedule reads it. */
  view(now: number, record = this.record.value): TaskRecord {
    return this.draft(record, now, this.startsAfter ?? now).record;
  }

  startAfter(instant: number): void {
    this.startsAfter = Math.floor(instant);
  }

  /**
   * For a record that was just read: writes only if `edit` changes it, or if it is yet to be
   * created or repaired. Creating it is what lets downtime be told from a task being new.
   */
  changeIfNeeded(edit: (draft: RecordDraft) => void, now: number): Promise<void> | undefined {
    const draft = this.draft(this.record.value, now);
    edit(draft);
    const isNeeded = draft.isChanged || this.record.isRepaired || draft.record.evicted;
    return isNeeded ? this.change(edit) : undefined;
  }

  /** Applies `edit` atomically, and resolves to what its last call returned. */
  async change<Result>(edit: (draft: RecordDraft) => Result, readsFirst = false): Promise<Result> {
    const { draft, result } = await this.record.update((record, now) => {
      const draft = this.draft(record, now);
      const result = edit(draft);
      return { next: draft.changed, result: { draft, result } };
    }, readsFirst);
    this.accept(draft);
    return result;
  }

  ttlMs(record: TaskRecord | undefined, now: number): number {
    if (record?.paused) return FOREVER_MS;
    const { calendar, catchUpMs } = this.terms;
    const untilNext = Math.ceil(calendar.nextAfter(now) - now);
    return Math.min(untilNext + catchUpMs + RETENTION_MS, FOREVER_MS);
  }

  reconcile(stored: TaskRecord | undefined, known: TaskRecord, now: number): TaskRecord {
    return reconcile(stored, known, now, this.runtime.settings.leaseMs);
  }

  // A process that only runs or pauses the task by hand leaves its cursor alone.
  draft(stored: TaskRecord | undefined, now: number, from = this.startsAfter): RecordDraft {
    const { terms } = this;
    const draft = new RecordDraft(stored ?? NEW_TASK_RECORD, now, terms, this.runtime.owners);
    if (from === undefined) return draft;
    this.schedule ??= digestOf(terms.calendar);
    if (draft.record.schedule !== this.schedule) draft.adoptSchedule(this.schedule, from);
    if (terms.onEveryServer) draft.useCursor(this.ownCursor ?? { claimed: from, accounted: from });
    return draft;
  }

  /** Follows up on a draft that has held. */
  accept({ missed, record, overdueAt }: RecordDraft): void {
    const { runtime, terms } = this;
    if (terms.onEveryServer && this.startsAfter !== undefined) this.keepCursor(record);
    if (missed) reportMissed(runtime, terms.name, missed);
    if (overdueAt !== undefined) reportOverdue(runtime, terms.name, overdueAt);
    if (record.evicted && !this.isFilingEvicted) void runtime.workload.track(this.fileEvicted());
  }

  // Drafts can be accepted out of order.
  private keepCursor(cursor: Cursor): void {
    const { claimed = 0, accounted = 0 } = this.ownCursor ?? {};
    if (cursor.claimed >= claimed && cursor.accounted >= accounted) this.ownCursor = cursor;
  }

  /** Moves evicted runs into the history. Whoever gets one in there reports it as abandoned. */
  private async fileEvicted(): Promise<void> {
    const ttlMs = this.ttlMs(undefined, this.session.now());
    this.isFilingEvicted = true;
    try {
      for (let run; (run = this.record.value?.evicted?.[0]);) await this.file(run, ttlMs);
    } catch {
      // They are still in the record, for whichever process looks at it next.
    }
    this.isFilingEvicted = false;
  }

  private async file(run: RunHolder, ttlMs: number): Promise<void> {
    const hadNoResult = await this.history.addAbandoned(run, ttlMs);
    if (hadNoResult) reportAbandoned(this.runtime, this.terms.name, run);
    await this.change((draft) => draft.forget(run));
  }
}

function digestOf(calendar: Calendar): string {
  if (!scheduleDigests.has(calendar)) {
    scheduleDigests.set(calendar, digest(calendar.key).slice(0, 8));
  }
  return scheduleDigests.get(calendar)!;
}
