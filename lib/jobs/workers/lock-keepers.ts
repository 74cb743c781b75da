import type { LeaseTerms } from '../../coordination/lease.js';
import type { Runtime } from '../../coordination/runtime.js';
import { Keeper } from '../../coordination/stall/keeper.js';
import { WorkerThread } from '../../coordination/stall/worker-thread.js';
import { memoryStore } from '../../stores/memory.js';
import { type Recipe, withRecipe } from '../../stores/recipe.js';
import { realClock } from '../../support/clock.js';
import { SharedTimers } from '../../support/shared-timers.js';
import type { LineStore } from '../lines/line-store.js';
import type { Taken } from '../lines/worker-lines.js';

/** Has a stall thread extend BullMQ's locks on the jobs of a worker whose event loop is blocked. */
export class LockKeepers {
  private readonly renewals = new SharedTimers(realClock.setTimer);
  private readonly keepers = new WeakMap<LineStore, Keeper | undefined>();
  /** The queues of one database share a thread. */
  private readonly threads = new Map<string, WorkerThread>();

  constructor(private readonly runtime: Runtime) {
    const { workload } = runtime;
    const stop = (): void => this.threads.forEach((thread) => thread.stop());
    workload.stopping.addEventListener('abort', () => void workload.idle().then(stop));
  }

  /** The terms of a lease that is BullMQ's lock on a job. */
  termsOf(taken: Taken, name: string, capMs: number): LeaseTerms {
    const { store, worker } = taken;
    if (!this.keepers.has(store)) this.keepers.set(store, this.createKeeper(taken));
    const { onLost } = this.runtime.leaseTerms(name);
    const leaseMs = worker.opts.lockDuration!;
    return {
      name,
      leaseMs,
      capMs,
      onLost,
      keeper: this.keepers.get(store),
      renewals: this.renewals,
    };
  }

  private createKeeper({ store, worker }: Taken): Keeper | undefined {
    const { maxStallMs } = this.runtime.settings;
    const thread = maxStallMs ? this.threadOf(() => store.recipe()) : undefined;
    const usualLeaseMs = worker.opts.lockDuration!;
    // BullMQ begins the token of each lock with the worker's id.
    const extension = store.extensionOf(`${worker.id}:`, usualLeaseMs);
    return (
      thread &&
      new Keeper(realClock, thread, {
        key: worker.id,
        usualLeaseMs,
        maxStallMs: maxStallMs!,
        extension,
      })
    );
  }

  private threadOf(describe: () => Recipe): WorkerThread | undefined {
    let database: string;
    try {
      database = JSON.stringify(describe());
    } catch {
      // No other thread can connect as this client does.
      return undefined;
    }
    const standIn = withRecipe({ ...memoryStore(), name: 'BullMQ' }, describe);
    if (!this.threads.has(database)) {
      this.threads.set(database, new WorkerThread(standIn, realClock, this.runtime.log));
    }
    return this.threads.get(database);
  }
}
