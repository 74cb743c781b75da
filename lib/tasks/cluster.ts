import type { CalendarPool } from '../calendar/calendar-pool.js';
import type { PendingWrites } from '../coordination/pending-writes.js';
import { Replica, type ReplicaHost } from '../coordination/replica.js';
import type { Backend, Runtime } from '../coordination/runtime.js';
import type { StoreSession } from '../coordination/store-session.js';
import type { Declaration, Peer, Profile } from './declaration.js';
import { Leases } from './run/leases.js';
import type { Conditions } from './state/task-state.js';
import { Switches } from './switches.js';

/** What tasks use of the runtime. Its other stores, its locks and its shutdown are not theirs. */
export type Services = Pick<
  Runtime,
  'clock' | 'log' | 'report' | 'events' | 'workload' | 'owners' | 'key' | 'settings' | 'leaseTerms'
>;

/** What a cluster asks of whoever schedules its tasks. */
export interface ClusterHost extends Omit<ReplicaHost<Profile, Declaration>, 'describe'> {
  /** This process has changed the task's record outside its schedule. */
  onTaskChange(name: string): void;
}

/**
 * One store, with what this process knows of the replicas that share it: who is alive, the
 * switches, and which runs are its own. It knows no task, and starts nothing.
 */
export class Cluster {
  readonly runtime: Services;
  readonly session: StoreSession;
  readonly pendingWrites: PendingWrites;
  readonly stalls: Backend['stalls'];
  readonly switches: Switches;
  readonly replica: Replica<Profile, Declaration>;
  readonly leases = new Leases();
  readonly lookAgainAt: ClusterHost['onTaskChange'];

  constructor(
    runtime: Runtime,
    backend: Backend,
    readonly calendars: CalendarPool,
    /** An `observer` until the process is told to schedule. */
    public profile: Profile,
    host: ClusterHost,
  ) {
    this.runtime = runtime;
    this.session = backend.session;
    this.pendingWrites = backend.pendingWrites;
    this.stalls = backend.stalls;
    this.lookAgainAt = host.onTaskChange;
    this.switches = new Switches(runtime.key, this.session, () => this.replica.tellNeighbours());
    this.replica = new Replica(runtime, backend, {
      ...host,
      companions: [this.switches.record, ...host.companions],
      describe: () => this.profile,
    });
  }

  /** The other live replicas. */
  peers(): Peer[] {
    return this.replica.view.members.filter(({ id }) => id !== this.replica.id);
  }

  /** Whether the other replicas could see that revision of our declarations when the view was taken. */
  isVisible(revision: number): boolean {
    // A process that never joins has nothing to show, and goes by the replicas that do.
    return !this.replica.hasPublished || revision <= this.replica.visibleRevision;
  }

  readonly locate: Conditions['locate'] = (owner) => {
    if (this.leases.owners.has(owner)) return 'active';
    return this.runtime.owners.isOurs(owner) ? 'over' : 'elsewhere';
  };

  readonly extensionOf: Conditions['extensionOf'] = (run, now) => this.stalls.extensionOf(run, now);
}
