import type { CalendarPool } from '../calendar/calendar-pool.js';
import type { Backend, Runtime } from '../coordination/runtime.js';
import { StoredRecord } from '../coordination/stored-record.js';
import { ignore } from '../support/contain.js';
import { SECOND } from '../support/duration.js';
import { SchedulingError } from '../support/errors.js';
import { Cluster } from './cluster.js';
import type { Declaration, Peer, Profile } from './declaration.js';
import { Conflicts } from './disagreements/conflicts.js';
import { Orphans } from './disagreements/orphans.js';
import { assign, latestDeclared } from './dispatch/assignment.js';
import { Dispatcher } from './dispatch/dispatcher.js';
import { mayAnswer, requestList, Requests } from './dispatch/requests.js';
import { activityOf } from './registry/running.js';
import type { Slots } from './run/slots.js';
import { Handlers } from './stored/handlers.js';
import { changeBetween, type SwitchRecord } from './switches.js';
import { type LocalTask, Task } from './task.js';

/** By then every replica has had a heartbeat, and so has seen a change of the members. */
const HANDOVER_MS = 5 * SECOND;
/** A replica that has not reached the store for this long may have ceased to count as alive. */
const AWAY_MS = 10 * SECOND;

/** The tasks of one store. It puts their parts together, and tells each what a heartbeat has brought. */
export class StoreScheduler {
  readonly cluster: Cluster;
  readonly requests: Requests;
  readonly conflicts: Conflicts;
  readonly handlers: Handlers;
  /** The tasks that this process declares, by name. */
  readonly local = new Map<string, LocalTask>();

  private readonly dispatcher: Dispatcher;
  private readonly orphans: Orphans;
  /** The tasks that have been added since the declarations were last published. */
  private readonly added = new Set<LocalTask>();
  private remote = new Map<string, Task>();
  private isRemoteCurrent = true;
  private seenPeers: readonly Peer[] | undefined;
  private seenAt = 0;
  private seenSwitches: SwitchRecord | undefined;

  constructor(
    private readonly runtime: Runtime,
    backend: Backend,
    calendars: CalendarPool,
    slots: Slots,
    profile: Profile,
  ) {
    const requests = requestList(backend.session, runtime.key);
    const cluster: Cluster = new Cluster(runtime, backend, calendars, profile, {
      companions: [requests],
      declare: (now) => this.declare(now),
      activity: () => activityOf(cluster.leases.all(), runtime.workload.countJobs()),
      onRead: () => this.onRead(),
      onTaskChange: (name) => this.dispatcher.lookAt(this.named(name)),
    });
    this.cluster = cluster;
    this.dispatcher = new Dispatcher(cluster, this.local);
    this.handlers = new Handlers(cluster, slots);
    this.conflicts = new Conflicts(cluster, this.local);
    this.orphans = new Orphans(cluster);
    this.requests = new Requests(cluster, requests, ({ name, id }) =>
      id === undefined ? this.named(name).find(mayAnswer) : this.handlers.taskToRun(name, id),
    );
  }

  /** Starts the heartbeat and, for a scheduler, the timer. Resolves after the first heartbeat. */
  join(role: Profile['role']): Promise<void> {
    const { cluster } = this;
    cluster.profile = { ...cluster.profile, role };
    this.seenPeers = undefined;
    if (role === 'crontab') return cluster.replica.joinAsRecurring();
    if (role === 'scheduler') this.dispatcher.start();
    return cluster.replica.join();
  }

  add(task: LocalTask): void {
    this.local.set(task.name, task);
    this.added.add(task);
    this.redeclare(task);
  }

  remove(task: LocalTask): void {
    this.local.delete(task.name);
    this.added.delete(task);
    this.dispatcher.forget(task);
    task.assignment = { ...task.assignment, role: 'idle' };
    this.isRemoteCurrent = false;
    this.cluster.replica.redeclare();
  }

  /** Stops or starts a guarded `@Cron` here. What falls due in between neither runs nor is missed. */
  setStopped(task: LocalTask, isStopped: boolean): void {
    const { replica, session } = this.cluster;
    if (task.isStopped === isStopped) return;
    task.declaration = { ...task.declaration, status: isStopped ? 'stopped' : 'active' };
    if (!isStopped && replica.hasPublished) task.stoppedUntil = session.now();
    this.redeclare(task);
  }

  /** The tasks that only other live replicas declare. */
  remoteTasks(): ReadonlyMap<string, Task> {
    if (this.isRemoteCurrent) return this.remote;
    const peers = this.cluster.peers();
    const names = new Set(peers.flatMap(({ declarations }) => [...declarations.keys()]));
    for (const name of this.local.keys()) names.delete(name);
    this.remote = new Map([...names].map((name) => [name, this.remoteTask(name, peers)]));
    this.isRemoteCurrent = true;
    return this.remote;
  }

  private named(name: string): LocalTask[] {
    const task = this.local.get(name);
    return task ? [task] : [];
  }

  private redeclare(task: LocalTask): void {
    task.revision = this.cluster.replica.redeclare();
    if (this.seenPeers) this.reassign([task]);
  }

  private declare(now: number): Declaration[] {
    // A task that was there from the start has no time of its own, so equal replicas publish equal texts.
    for (const task of this.cluster.replica.hasPublished ? this.added : []) {
      task.declaration = { ...task.declaration, declaredAt: now };
    }
    this.added.clear();
    return [...this.local.values()].map((task) => task.declaration);
  }

  private onRead(): void {
    const { replica, switches } = this.cluster;
    const { members, at } = replica.view;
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
      this.reassign(this.local.values());
      this.conflicts.review();
      if (replica.hasPublished) this.orphans.review();
    }
    const change = changeBetween(this.seenSwitches, switches.record.value);
    this.seenSwitches = switches.record.value;
    if (change === 'data-lost' && replica.hasPublished) this.recoverFromLoss();
    const hasAnyChanged = typeof change === 'string';
    if (hasAnyChanged) this.reread(() => true);
    else if (change.length > 0) this.reread(({ hash }) => change.includes(hash));
    // A replica that has gone may have left runs behind, and the others may have taken us for gone.
    if (hasOtherMembers || wasAway) this.dispatcher.lookAt(this.local.values());
    if (!replica.hasPublished) return;
    this.handlers.review(hasOtherView || hasAnyChanged);
    this.runtime.workload.chore(switches.keep()).catch(ignore);
    this.requests.serve();
    this.dispatcher.resume();
  }

  private reassign(tasks: Iterable<LocalTask>): void {
    const now = Math.floor(this.cluster.session.now());
    const moved = [...tasks].filter((task) => {
      const before = task.assignment;
      if (task.isWatched) task.watchedUntil = now + HANDOVER_MS;
      else if (now >= task.watchedUntil) task.watchedSince = now;
      if (!task.hasRole) task.startsAfter = now;
      task.assignment = assign(task, this.added.has(task));
      return task.assignment.role !== before.role || task.calendar !== before.calendar;
    });
    this.dispatcher.lookAt(moved);
  }

  private reread(hasChanged: (task: Task) => boolean): void {
    this.dispatcher.lookAt([...this.local.values()].filter(hasChanged));
    // A pause that has ended must not be remembered, or a loss of data would bring it back.
    const paused = [...this.local.values(), ...this.remote.values()]
      .filter((task) => hasChanged(task) && task.record.state.mode === 'paused')
      .map(({ record }) => record.stored);
    if (paused.length === 0) return;
    this.runtime.workload.chore(StoredRecord.readAll(this.cluster.session, paused)).catch(ignore);
  }

  /** The dispatcher reads only the tasks that it runs, but this process may know of other pauses. */
  private recoverFromLoss(): void {
    const { session, pendingWrites, switches } = this.cluster;
    const { name } = session.store;
    this.runtime.report(dataLostIn(name), { name, source: 'cluster' });
    const tasks = [...this.local.values(), ...this.remote.values()];
    const known = tasks.filter(({ record }) => record.state.modeSince !== 0);
    if (known.length === 0) return;
    void pendingWrites.send(async () => {
      // A read writes back what it finds missing.
      await Promise.all(known.map(({ record }) => record.stored.read()));
      await switches.noteTaskChange();
    });
  }

  private remoteTask(name: string, peers: readonly Peer[]): Task {
    const { declaration, isRun } = latestDeclared(name, peers);
    const calendar = this.cluster.calendars.fromSpec(declaration.spec);
    const task = this.remote.get(name) ?? new Task(this.cluster, declaration, calendar);
    task.declaration = declaration;
    task.assignment = { role: 'idle', calendar, isRun };
    return task;
  }
}

function dataLostIn(store: string): SchedulingError {
  return new SchedulingError(
    'STORE_DATA_LOST',
    `The ${store} store has lost its data. Live replicas put back the pauses, the maintenance ` +
      `mode and the locks that they know of, but the history is gone. Turn on persistence in ` +
      `the store, and keep it from evicting keys.`,
  );
}

function differ<T>(
  one: readonly T[],
  other: readonly T[] | undefined,
  by: (item: T) => unknown,
): boolean {
  return one.length !== other?.length || one.some((item, index) => by(item) !== by(other[index]!));
}
