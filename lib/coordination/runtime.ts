import type { SchedulingStore } from '../stores/store.js';
import { type Clock, keepsRealTime, realClock, settlesWithin } from '../support/clock.js';
import { ignore } from '../support/contain.js';
import { formatDuration, SECOND } from '../support/duration.js';
import { type ErrorHandler, errorReporter, type ReportError } from '../support/error-reporter.js';
import { SchedulingError, shuttingDown } from '../support/errors.js';
import { SchedulingEvents } from '../support/events.js';
import type { Log } from '../support/log.js';
import { SharedTimers } from '../support/shared-timers.js';
import { didYouMean, messageOf } from '../support/text.js';
import { Workload } from '../support/workload.js';
import { type KeyMaker, keysIn } from './keys.js';
import type { LeaseTerms } from './lease.js';
import { Locks } from './locks.js';
import { OwnerIds } from './owner-ids.js';
import { PendingWrites } from './pending-writes.js';
import type { StallThread } from './stall/keeper.js';
import { StoreStalls } from './stall/store-stalls.js';
import type { NamespaceStalls } from './stall/stalls.js';
import { WorkerThread } from './stall/worker-thread.js';
import { StoreSession } from './store-session.js';

export interface RuntimeSettings {
  readonly store: SchedulingStore;
  readonly stores: Readonly<Record<string, SchedulingStore>>;
  readonly namespace: string;
  readonly leaseMs: number;
  /** How long a blocked event loop keeps its locks. Without it, no longer than their leases. */
  readonly maxStallMs?: number;
  /** Stands in for the worker thread of a store, in a simulation. */
  readonly stallThread?: (store: SchedulingStore) => StallThread;
  readonly shutdownTimeoutMs: number;
  readonly clock: Clock;
  readonly log: Log;
  readonly onError?: ErrorHandler | undefined;
}

/** One store, with the locks that this process keeps in it. */
export interface Backend extends NamespaceStalls {
  readonly session: StoreSession;
  readonly locks: Locks;
  readonly pendingWrites: PendingWrites;
  readonly thread: StallThread;
}

/** Where a lease differs from the usual one. */
export interface LeaseOptions {
  readonly capMs?: number | undefined;
  /** Its owner must come from `owners.next(leaseMs)`. */
  readonly leaseMs?: number | undefined;
  readonly isUnattended?: boolean;
  /** The store of a lease that `Locks` does not grant, so that it is kept through a stall too. */
  readonly session?: StoreSession;
}

/** How long aborted work gets to wind up, and a store to take its last writes. */
const GRACE_MS = 2 * SECOND;
const LAST_WRITE_MS = SECOND;

const NO_THREAD: StallThread = { isUsable: false, watch: ignore, stop: ignore };

/** What tasks, jobs and locks of one app instance share: stores, events, errors and shutdown. */
export class Runtime {
  readonly clock: Clock;
  readonly log: Log;
  readonly key: KeyMaker;
  readonly report: ReportError;
  readonly events: SchedulingEvents;
  readonly owners: OwnerIds;
  readonly workload = new Workload();

  private readonly backends = new Map<SchedulingStore, Backend>();
  private readonly renewals = new SharedTimers((callback, delayMs) =>
    this.clock.setTimer(callback, delayMs),
  );
  private readonly lastWrites: Promise<unknown>[] = [];
  private drained: Promise<void> | undefined;

  constructor(readonly settings: RuntimeSettings) {
    this.clock = settings.clock;
    this.log = settings.log;
    this.owners = new OwnerIds(settings.leaseMs);
    this.key = keysIn(settings.namespace);
    this.report = errorReporter(settings.log, settings.onError);
    this.events = new SchedulingEvents(this.report);
    for (const store of new Set([settings.store, ...Object.values(settings.stores)])) {
      this.backends.set(store, this.createBackend(store));
    }
  }

  /** The default store, or one of the `stores` option. */
  backend(name?: string): Backend {
    const { store, stores } = this.settings;
    if (name === undefined) return this.backends.get(store)!;
    if (Object.hasOwn(stores, name)) return this.backends.get(stores[name]!)!;
    throw new SchedulingError(
      'INVALID_OPTION',
      `There is no store named "${name}".${didYouMean(name, Object.keys(stores))} ` +
        `Add it to the "stores" option of SchedulingModule.forRoot().`,
    );
  }

  allBackends(): Backend[] {
    return [...this.backends.values()];
  }

  leaseTerms(name: string, options: LeaseOptions = {}): LeaseTerms {
    return {
      name,
      leaseMs: options.leaseMs ?? this.settings.leaseMs,
      capMs: options.capMs ?? Infinity,
      isUnattended: options.isUnattended,
      keeper: options.session && this.backends.get(options.session.store)!.keeper,
      renewals: this.renewals,
      onLost: this.reportLostLease,
    };
  }

  /** The stores in which a blocked event loop loses its locks against `maxStall`, each with why. */
  stallObstacles(): { readonly store: string; readonly obstacle: string }[] {
    if (!keepsRealTime(this.clock)) return [];
    return this.allBackends().flatMap(({ session, thread: { obstacle } }) =>
      obstacle === undefined ? [] : [{ store: session.store.name, obstacle }],
    );
  }

  /** Gives a write a moment to land before the stores close. Draining does not wait for it. */
  beforeClosing(write: Promise<unknown>): void {
    // The limit is also kept in real time, since a test may close its app and not move its clock.
    const limited = settlesWithin(this.clock, LAST_WRITE_MS, write);
    this.lastWrites.push(settlesWithin(realClock, LAST_WRITE_MS, limited));
  }

  /** Stops intake and waits for running work, which is aborted at the shutdown timeout. */
  drain(): Promise<void> {
    return (this.drained ??= this.stopAndWait());
  }

  /** Frees the remaining locks and closes the stores. Work that ignored its signal keeps both. */
  async close(): Promise<void> {
    await this.drain();
    if (this.workload.size === 0) return this.closeStores();
    for (const store of this.backends.keys()) store.unref?.();
    void this.workload.idle().then(() => this.closeStores());
  }

  private createBackend(store: SchedulingStore): Backend {
    const { clock, log, owners } = this;
    const { leaseMs: usualLeaseMs, maxStallMs = 0, stallThread } = this.settings;
    const session = new StoreSession(store, clock, log);
    const pendingWrites = new PendingWrites(clock, this.workload);
    const needsThread = maxStallMs > 0 && store.scope !== 'process';
    const thread = needsThread
      ? (stallThread?.(store) ?? new WorkerThread(store, clock, log))
      : NO_THREAD;
    const { processId } = owners;
    const stalls = new StoreStalls(session, thread, { processId, usualLeaseMs, maxStallMs });
    const locks = new Locks(session, owners, pendingWrites, stalls);
    return { session, locks, pendingWrites, thread, ...stalls.at(this.key('lock', 'any')) };
  }

  private async stopAndWait(): Promise<void> {
    const { workload, clock, settings } = this;
    workload.stopIntake();
    if (await settlesWithin(clock, settings.shutdownTimeoutMs, workload.idle())) return;
    const waited = formatDuration(settings.shutdownTimeoutMs);
    workload.abortAll(shuttingDown());
    if (await settlesWithin(clock, GRACE_MS, workload.idle())) return;
    this.log.warn(
      `Some work is still running ${waited} into shutdown and ignores its signal. ` +
        `It keeps its locks until it or the process ends.`,
    );
  }

  private async closeStores(): Promise<void> {
    const held = this.allBackends().flatMap(({ locks }) => locks.allHeld());
    for (const lock of held) lock.abort(shuttingDown());
    const writes = [...held.map((lock) => lock.release()), ...this.lastWrites];
    await settlesWithin(this.clock, GRACE_MS, Promise.all(writes));
    this.renewals.release();
    for (const { thread } of this.allBackends()) thread.stop();
    const closing = this.allBackends().map(({ session }) => this.closeStore(session));
    await settlesWithin(this.clock, GRACE_MS, Promise.all(closing));
  }

  private async closeStore(session: StoreSession): Promise<void> {
    try {
      await session.close();
    } catch (error) {
      this.log.warn(`The ${session.store.name} store did not close cleanly: ${messageOf(error)}`);
    }
  }

  private readonly reportLostLease: LeaseTerms['onLost'] = ({ terms, fencingToken }, reason) => {
    this.log.warn(`Lost the lock on "${terms.name}": ${reason}.`);
    this.events.emit('LockLost', () => ({ name: terms.name, fencingToken, reason }));
  };
}
