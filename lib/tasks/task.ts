import type { Calendar } from '../calendar/calendar.js';
import { hashOf } from '../coordination/keys.js';
import type { LeaseTerms } from '../coordination/lease.js';
import type { StoredRecord } from '../coordination/stored-record.js';
import { isOutage } from '../support/errors.js';
import type { TaskSubject } from '../support/event-types.js';
import type { Log } from '../support/log.js';
import type { Cluster, Services } from './cluster.js';
import type { Declaration } from './declaration.js';
import type { TaskDefinition } from './definition/task-definition.js';
import { absencesOf } from './dispatch/absences.js';
import type { Assignment } from './dispatch/assignment.js';
import { RunHistory } from './history.js';
import type { Chain } from './run/run.js';
import type { Slots } from './run/slots.js';
import { isLatest, nextOccurrence, scheduledOccurrence, staysInBacklog } from './state/due.js';
import { withScheduleInForce } from './state/schedule.js';
import type { Conditions, Occurrence, TaskState } from './state/task-state.js';
import { type RecordOwner, TaskRecord } from './task-record.js';

/** A task as this process knows it, whether it has the code or only another replica has. */
export class Task implements RecordOwner {
  readonly name: string;
  readonly runtime: Services;
  /** This replica's part in it. */
  assignment: Assignment;
  /** If the store has no state for the task, its occurrences begin after this. */
  startsAfter: number | undefined;
  /** This process leaves occurrences up to here to others, because its `@Cron` was stopped. */
  stoppedUntil = 0;
  /** The revision of this replica's declarations from which the others know this one. */
  revision = -1;
  private absences: Conditions['absences'];
  private shared: TaskRecord | undefined;
  private knownHash: number | undefined;

  constructor(
    readonly cluster: Cluster,
    public declaration: Declaration,
    calendar: Calendar,
  ) {
    this.name = declaration.name;
    this.runtime = cluster.runtime;
    this.assignment = { role: 'idle', calendar, isRun: declaration.status === 'active' };
  }

  /** The state that all replicas share. */
  get record(): TaskRecord {
    return (this.shared ??= this.openRecord());
  }

  /** Tells it from every other task of its store. Stored schedules share their handler's name. */
  get key(): string {
    return this.name;
  }

  /** Picks its preferred replica, and stands for its name in lists. */
  get hash(): number {
    return (this.knownHash ??= hashOf(this.name));
  }

  /** What messages call it. */
  get title(): string {
    return this.name;
  }

  /** What events call it. */
  get subject(): TaskSubject {
    return { name: this.name };
  }

  /** Where what becomes of its occurrences is logged. */
  get log(): Log {
    return this.runtime.log;
  }

  /** The schedule in force. */
  get calendar(): Calendar {
    return this.assignment.calendar;
  }

  get isStopped(): boolean {
    return this.declaration.status === 'stopped';
  }

  /** Whether this replica has any part in it, if only to say that its environment excludes it. */
  get hasRole(): boolean {
    const { role } = this.assignment;
    return role !== 'idle' && role !== 'standing-back';
  }

  /** Since when `isWatched` has held, if it does. */
  watchedSince = 0;

  /** Whether this replica looks at each of its occurrences. */
  get isWatched(): boolean {
    const { role } = this.assignment;
    return role === 'preferred' || role === 'backup';
  }

  conditions(now = this.cluster.session.now()): Conditions {
    const { cluster, record } = this;
    const { rules } = this.declaration;
    const { heldBy, resumedAt, holds } = cluster.switches.effectOn(rules);
    // Under `onEveryServer()` a pause reaches each server's own record from the shared one.
    const shared = rules.onEveryServer ? record.state : undefined;
    return {
      now,
      key: record.stored.key,
      rules,
      calendar: this.calendar,
      viewAt: this.speaksForCluster ? cluster.replica.view.at : 0,
      calendars: cluster.calendars,
      startsAfter: this.startsAfter ?? Math.floor(now),
      changesAfter: cluster.profile.role === 'crontab' ? this.startsAfter : undefined,
      endsAt: Infinity,
      behindSince: undefined,
      heldBy: shared?.mode === 'paused' ? 'paused' : heldBy,
      resumedAt: Math.max(resumedAt, this.stoppedUntil, shared?.countsAfter ?? 0),
      holds,
      stoppedUntil: this.isStopped ? now : this.stoppedUntil,
      absences: (this.absences ??= absencesOf.bind(undefined, this)),
      locate: cluster.locate,
      extensionOf: cluster.extensionOf,
      localRun: rules.allowsOverlap ? undefined : cluster.leases.runInForce(this),
    };
  }

  /** The record that one replica keeps of an `onEveryServer()` task. */
  serverRecord(server: string): TaskRecord {
    const { runtime, session } = this.cluster;
    const name = `${server}/${this.name}`;
    const history = new RunHistory(session, () => runtime.key('server-run', name));
    return new TaskRecord(this, 'server', runtime.key('server', name), history);
  }

  /** The record of one run under `allowOverlapping()`, which belongs to the history of `parent`. */
  runRecord(parent: TaskRecord, number: number): TaskRecord {
    const key = this.runtime.key('parallel', `${number}/${parent.stored.key}`);
    return new TaskRecord(this, 'run', key, parent.history);
  }

  /** Has every replica read it again within a heartbeat, since none polls an idle task. */
  announceChange(): Promise<void> {
    const { pendingWrites, switches } = this.cluster;
    this.cluster.lookAgainAt(this.name);
    return pendingWrites.send(() => switches.noteTaskChange(this.hash));
  }

  protected openRecord(): TaskRecord {
    const { name, runtime, cluster } = this;
    const historyKey = runtime.key('run', name);
    const history = new RunHistory(cluster.session, () => historyKey);
    return new TaskRecord(this, 'task', runtime.key('task', name), history);
  }

  /** Whether this replica's idea of the schedule may replace the stored one. */
  private get speaksForCluster(): boolean {
    return this.hasRole && this.cluster.isVisible(this.revision);
  }
}

/** A task that this process has the code for. */
export class LocalTask extends Task {
  /** The latest occurrence that this process has taken up. */
  triedThrough = 0;
  /** Until then it acts as a backup, because its successor may not know of its new role yet. */
  watchedUntil = 0;
  private terms: LeaseTerms | undefined;
  private server: TaskRecord | undefined;
  private hasReportedRecord = false;

  constructor(
    cluster: Cluster,
    declaration: Declaration,
    readonly definition: TaskDefinition,
    readonly chain: Chain,
    /** The cap that its runs count against. */
    readonly slots: Slots,
  ) {
    super(cluster, declaration, definition.calendar);
  }

  /** False for a stored schedule whose handler only other processes run. */
  get hasCode(): boolean {
    return true;
  }

  get leaseTerms(): LeaseTerms {
    const { capMs, leaseMs } = this.definition;
    const { session } = this.cluster;
    return (this.terms ??= this.runtime.leaseTerms(this.title, { capMs, leaseMs, session }));
  }

  /** What its filters and its code are told, besides what every task's are. */
  get details(): object | undefined {
    return undefined;
  }

  /** Changes with `details`. The answer of its filters holds for one version. */
  get version(): string | undefined {
    return undefined;
  }

  /** Whether each of its runs gets a record of its own. */
  get keepsRunsApart(): boolean {
    return this.definition.allowsOverlap;
  }

  /** The record in which this process claims its runs. */
  get ownRecord(): TaskRecord {
    if (!this.definition.onEveryServer) return this.record;
    return (this.server ??= this.serverRecord(this.cluster.replica.id));
  }

  /** The records that decide whether it may start here. */
  get records(): StoredRecord<TaskState>[] {
    const { stored } = this.record;
    return this.definition.onEveryServer ? [stored, this.ownRecord.stored] : [stored];
  }

  /** Its state as last seen, under the schedule in force. */
  stateUnder(conditions: Conditions): TaskState {
    return withScheduleInForce(this.ownRecord.state, conditions);
  }

  /** What this process should start at `now` or, if there is nothing, next. */
  nextOccurrence(now: number, conditions = this.conditions(now)): Occurrence | undefined {
    const state = this.stateUnder(conditions);
    const waitsForRoom = this.slots.isAwaitedBy(this);
    // A replica that would not run the task says so of its schedule, and leaves the rest alone.
    if (!waitsForRoom && this.assignment.role !== 'excluded') {
      return nextOccurrence(state, conditions, this.triedThrough);
    }
    const next = scheduledOccurrence(state, conditions, this.triedThrough);
    // A task that waits for room is woken when it gets some. Until then only what would lapse is due.
    const canWait = next && (!isLatest(next) || staysInBacklog(state, conditions, next.trigger));
    return waitsForRoom && canWait ? undefined : next;
  }

  /** Adds this replica to the servers of an `onEveryServer()` task, unless it is there. */
  async enlist(): Promise<void> {
    const { id: server, view } = this.cluster.replica;
    const live = view.members.map(({ id }) => id);
    await this.record.applyIfNeeded({ type: 'enlist', server, live });
  }

  /** Reports a record that cannot be used, once. An outage has been logged already. */
  reportStoreError(error: unknown): void {
    if (isOutage(error) || this.hasReportedRecord) return;
    this.hasReportedRecord = true;
    this.runtime.report(error, { ...this.subject, source: 'store' });
  }
}
