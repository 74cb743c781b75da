import type { CalendarPool } from '../calendar/calendar-pool.js';
import type { PendingWrites } from '../coordination/pending-writes.js';
import { Replica } from '../coordination/replica.js';
import type { Backend, Runtime } from '../coordination/runtime.js';
import type { StoreSession } from '../coordination/store-session.js';
import { StoredRecord } from '../coordination/stored-record.js';
import { ignore } from '../support/contain.js';
import { SECOND } from '../support/duration.js';
import { SchedulingError } from '../support/errors.js';
import type { Declaration, Peer, Profile } from './declaration.js';
import { assign, latestDeclared } from './dispatch/assignment.js';
import { Disagreements } from './dispatch/disagreements.js';
import { Dispatcher } from './dispatch/dispatcher.js';
import { Requests } from './dispatch/requests.js';
import { activityOf } from './registry/running.js';
import { Leases } from './run/leases.js';
import type { Slots } from './run/slots.js';
import type { Conditions } from './state/task-state.js';
import { Handlers } from './stored/handlers.js';
import { changeBetween, type SwitchRecord, Switches } from './switches.js';
import { type LocalTask, Task } from './task.js';

/** By then every replica has had a heartbeat, and so has seen a change of the members. */
const HANDOVER_MS = 5 * SECOND;
/** A replica that has not reached the store for this long may have ceased to count as alive. */
const AWAY_MS = 10 * SECOND;

/** The tasks of one store, across all replicas, and this process's part in them. */
export class Cluster {
  readonly session: StoreSession;
  readonly pendingWrites: PendingWrites;
  readonly stalls: Backend['stalls'];
  readonly switches: Switches;
  readonly requests: Requests;
  readonly replica: Replica<Profile, Declaration>;
  readonly dispatcher: Dispatcher;
  readonly disagreements: Disagreements;
  readonly handlers: Handlers;
  /** The tasks that this process declares. */
  readonly local = new Set<LocalTask>();
  /** The ids of this process's runs, from their claim until the store has their end. */
  readonly activeRuns = new Set<string>();
  readonly leases = new Leases();
  /** The tasks that have been added since the declarations were last published. */
  readonly added = new Set<LocalTask>();

  private remote = new Map<string, Task>();
  private isRemoteCurrent = true;
  private seenPeers: readonly Peer[] | undefined;
  private seenAt = 0;
  private seenSwitches: SwitchRecord | undefined;

  constructor(
    readonly runtime: Runtime,
    backend: Backend,
    readonly calendars: CalendarPool,
    /** The cap on this process's runs, which all its stores share. */
    readonly slots: Slots,
    /** An `observer` until the process is told to schedule. */
    public profile: Profile,
  ) {
    this.session = backend.session;
    this.pendingWrites = backend.pendingWrites;
    this.stalls = backend.stalls;
    this.switches = new Switches(runtime, this.session, () => this.replica.tellNeighbours());
    this.requests = new Requests(this);
    this.dispatcher = new Dispatcher(this);
    this.disagreements = new Disagreements(this);
    this.handlers = new Handlers(this);
    this.replica = new Replica(runtime, backend, {
      companions: [this.switches.record, this.requests.record],
      describe: () => this.profile,
      declare: (now) => this.declare(now),
      activity: () => activityOf(this.leases.all(), runtime.workload.countJobs()),
      onRead: () => this.onRead(),
    });
  }

  /** Starts the heartbeat and, for a scheduler, the timer. Resolves after the first heartbeat. */
  join(role: Profile['role']): Promise<void> {
    this.profile = { ...this.profile, role };
    this.seenPeers = undefined;
    if (role === 'crontab') return this.replica.joinAsRecurring();
    if (role === 'scheduler') this.dispatcher.start();
    return this.replica.join();
  }

  add(task: LocalTask): void {
    this.local.add(task);
    this.added.add(task);
    this.redeclare(task);
  }

  remove(task: LocalTask): void {
    this.local.delete(task);
    this.added.delete(task);
    this.dispatcher.forget(task);
    task.assignment = { ...task.assignment, role: 'idle' };
    this.isRemoteCurrent = false;
    this.replica.redeclare();
  }

  /** Stops or starts a guarded `@Cron` here. What falls due in between neither runs nor is missed. */
  setStopped(task: LocalTask, isStopped: boolean): void {
    if (task.isStopped === isStopped) return;
    task.declaration = { ...task.declaration, status: isStopped ? 'stopped' : 'active' };
    if (!isStopped && this.replica.hasPublished) task.stoppedUntil = this.session.now();
    this.redeclare(task);
  }

  private redeclare(task: LocalTask): void {
    task.revision = this.replica.redeclare();
    if (this.seenPeers) this.reassign([task]);
  }

  /** Whether the other replicas could see that revision of our declarations when the view was taken. */
  isVisible(revision: number): boolean {
    // A process that never joins has nothing to show, and goes by the replicas that do.
    return !this.replica.hasPublished || revision <= this.replica.visibleRevision;
  }

  /** The tasks that other live replicas declare. Some of them may be declared here as well. */
  remoteTasks(): ReadonlyMap<string, Task> {
    if (this.isRemoteCurrent) return this.remote;
    const peers = this.peers();
    const names = new Set(peers.flatMap(({ declarations }) => [...declarations.keys()]));
    for (const { name } of this.local) names.delete(name);
    this.remote = new Map([...names].map((name) => [name, this.remoteTask(name, peers)]));
    this.isRemoteCurrent = true;
    return this.remote;
  }

  /** The other live replicas. */
  peers(): Peer[] {
    return this.replica.view.members.filter(({ id }) => id !== this.replica.id);
  }

  readonly locate: Conditions['locate'] = (owner) => {
    if (this.activeRuns.has(owner)) return 'active';
    return this.runtime.owners.isOurs(owner) ? 'over' : 'elsewhere';
  };

  readonly extensionOf: Conditions['extensionOf'] = (run, now) => this.stalls.extensionOf(run, now);

  private declare(now: number): Declaration[] {
    // A task that was there from the start has no time of its own, so equal replicas publish equal texts.
    for (const task of this.replica.hasPublished ? this.added : []) {
      task.declaration = { ...task.declaration, declaredAt: now };
    }
    this.added.clear();
    return [...this.local].map((task) => task.declaration);
  }

  private onRead(): void {
    const { members, at } = this.replica.view;
    const wasAway = this.seenAt > 0 && at - this.seenAt > AWAY_MS;
    this.seenAt = at;
    const before = this.seenPeers;
    this.seenPeers = members;
    const hasOtherMembers = differ(members, before, ({ id }) => id);
    const hasOtherView =
      hasOtherMembers ||
      differ(members, before, ({ digest }) => digest) ||
      differ(members, before, ({ isBlocked }) => isBlocked);
    if (hasOtherView) {
      this.isRemoteCurrent = false;
      this.reassign(this.local);
      this.disagreements.review();
    }
    const change = changeBetween(this.seenSwitches, this.switches.record.value);
    this.seenSwitches = this.switches.record.value;
    if (change === 'tasks') this.rereadPauses();
    if (change === 'data-lost' && this.replica.hasPublished) this.recoverFromLoss();
    // A replica that has gone may have left runs behind, and the others may have taken us for gone.
    if (change || hasOtherMembers || wasAway) this.dispatcher.lookAt(this.local);
    if (!this.replica.hasPublished) return;
    this.handlers.review(hasOtherView || change !== undefined);
    this.runtime.workload.chore(this.switches.keep()).catch(ignore);
    this.requests.serve();
    this.dispatcher.resume();
  }

  private reassign(tasks: Iterable<LocalTask>): void {
    const now = Math.floor(this.session.now());
    const moved = [...tasks].filter((task) => {
      const before = task.assignment;
      if (task.isWatched) task.watchedUntil = now + HANDOVER_MS;
      if (!task.hasRole) task.startsAfter = now;
      task.assignment = assign(task, this);
      return task.assignment.role !== before.role || task.calendar !== before.calendar;
    });
    this.dispatcher.lookAt(moved);
  }

  private recoverFromLoss(): void {
    this.reportLoss();
    this.restoreModes();
  }

  /** A pause that has ended must not be remembered, or a loss of data would bring it back. */
  private rereadPauses(): void {
    const paused = [...this.local, ...this.remote.values()]
      .filter(({ record }) => record.state.mode === 'paused')
      .map(({ record }) => record.stored);
    if (paused.length === 0) return;
    this.runtime.workload.chore(StoredRecord.readAll(this.session, paused)).catch(ignore);
  }

  /** The dispatcher reads only the tasks that it runs, but this process may know of other pauses. */
  private restoreModes(): void {
    const tasks = [...this.local, ...this.remote.values()];
    const known = tasks.filter(({ record }) => record.state.modeSince !== 0);
    if (known.length === 0) return;
    void this.pendingWrites.send(async () => {
      // A read writes back what it finds missing.
      await Promise.all(known.map(({ record }) => record.stored.read()));
      await this.switches.noteTaskChange();
    });
  }

  private reportLoss(): void {
    const { name } = this.session.store;
    const error = new SchedulingError(
      'STORE_DATA_LOST',
      `The ${name} store has lost its data. Live replicas put back the pauses, the maintenance ` +
        `mode and the locks that they know of, but the history is gone. Turn on persistence in ` +
        `the store, and keep it from evicting keys.`,
    );
    this.runtime.report(error, { name, source: 'cluster' });
  }

  private remoteTask(name: string, peers: readonly Peer[]): Task {
    const { declaration, isRun } = latestDeclared(name, peers);
    const calendar = this.calendars.fromSpec(declaration.spec);
    const task = this.remote.get(name) ?? new Task(this, declaration, calendar);
    task.declaration = declaration;
    task.assignment = { role: 'idle', calendar, isRun };
    return task;
  }
}

function differ<T>(
  one: readonly T[],
  other: readonly T[] | undefined,
  by: (item: T) => unknown,
): boolean {
  return one.length !== other?.length || one.some((item, index) => by(item) !== by(other[index]!));
}
