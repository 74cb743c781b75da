import type { HeldLock } from '../../coordination/held-lock.js';
import type { Backend } from '../../coordination/runtime.js';
import { StoredRecord } from '../../coordination/stored-record.js';
import { Alarm } from '../../support/alarm.js';
import { sleep } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import { SECOND } from '../../support/duration.js';
import { hasCode } from '../../support/errors.js';
import type { ReportCollapse } from '../collapse-reporter.js';
import type { HandlerLocks } from '../handler-locks.js';
import { Lanes } from '../lanes.js';
import type { DebouncePolicy } from '../policy.js';
import { type BurstRecord, burstKind, register, shouldRun, start } from './burst-record.js';
import type { GuardedMethod, Proceed } from './guarded-method.js';

/** A call that the store knows of. */
interface Registered {
  readonly owner: string;
  readonly record: StoredRecord<BurstRecord>;
  readonly dueAt: number;
  readonly alarm: Alarm;
}

interface Arrival {
  readonly id: string;
  /** Receives nothing if a later call of this process took its place at once. */
  resolve(registered?: Registered): void;
  reject(error: unknown): void;
}

const RETRY_AFTER_OUTAGE_MS = SECOND;
const MOST_GRANTS = 3;

/**
 * Debounces one method across the cluster. The store says which call is the last; its arguments
 * stay in the process that made it.
 */
export class DebouncedCalls {
  private readonly backend: Backend;
  private readonly lanes: Lanes<Arrival>;
  /** This process's latest call of each identity, until it is due. */
  private readonly resting = new Map<string, Registered>();

  constructor(
    private readonly method: GuardedMethod,
    private readonly policy: DebouncePolicy,
    private readonly report: ReportCollapse,
  ) {
    const { workload } = method.runtime;
    this.backend = method.runtime.backend(policy.via);
    this.lanes = new Lanes(workload, (group) => this.registerLast(group));
    workload.stopping.addEventListener('abort', () => {
      for (const { alarm } of this.resting.values()) alarm.ring();
    });
  }

  /** Resolves to the method's result, or to `undefined` if a later call ran in its place. */
  async call(id: string, locks: HandlerLocks, proceed: Proceed): Promise<unknown> {
    const call = await new Promise<Registered | undefined>((resolve, reject) =>
      this.lanes.add(id, { id, resolve, reject }),
    );
    if (!call) return this.report(this.method.name, id);
    const { session } = this.backend;
    if (!this.method.runtime.workload.isStopping) {
      await call.alarm.sleep(call.dueAt - session.now());
    }
    if (this.resting.get(id) === call) this.resting.delete(id);

    return this.runIfLast(id, call, locks, proceed);
  }

  private async runIfLast(
    id: string,
    call: Registered,
    locks: HandlerLocks,
    proceed: Proceed,
  ): Promise<unknown> {
    for (let grants = 1; ; grants++) {
      const lock = await this.throughOutages(() => this.takeTurn(id, call));
      if (!lock) return this.report(this.method.name, id);
      try {
        locks.add(lock);
        return await proceed();
      } catch (error) {
        // Nobody is there to repeat this call, so it asks again for a lock lost before its start.
        const wasRefused = !locks.hasStarted && hasCode(error, 'LOCK_LOST');
        if (!wasRefused || grants === MOST_GRANTS) throw error;
        locks.clear();
      } finally {
        await lock.release();
      }
    }
  }

  private async registerLast(group: Arrival[]): Promise<void> {
    const { runtime } = this.method;
    const last = group.pop()!;
    const owner = runtime.owners.next();
    const earlier = this.resting.get(last.id);
    const key = this.method.key('call-burst', last.id);
    const record = earlier?.record ?? new StoredRecord(this.backend.session, key, burstKind);
    let replaced: BurstRecord | undefined;
    try {
      const dueAt = await record.update((stored, now) => {
        replaced = stored;
        const next = register(stored, now, this.policy, owner);
        return { next, result: next.dueAt };
      });
      const call = { owner, record, dueAt, alarm: new Alarm(runtime.clock) };
      this.resting.set(last.id, call);
      earlier?.alarm.ring();
      for (const other of group) other.resolve();
      last.resolve(call);
    } catch (error) {
      for (const arrival of [...group, last]) arrival.reject(error);
      // The write may have landed, and a call that failed must not supersede one that did not.
      const undo = (stored?: BurstRecord) => (stored?.last === owner ? replaced : undefined);
      record.change(undo).catch(ignore);
    }
  }

  /** Resolves to the identity's lock, or to nothing if the call is superseded. */
  private async takeTurn(id: string, call: Registered): Promise<HeldLock | undefined> {
    const { record, owner } = call;
    if (!shouldRun(await record.read(), record.answeredAt, owner)) return undefined;
    const terms = this.method.runtime.leaseTerms(this.method.label(id));
    const key = this.method.key('call-debounce', id);
    const lock = (await this.backend.locks.acquire(key, terms, { waitMs: Infinity }))!;
    let mayRun = false;
    try {
      mayRun = await record.update((stored, now) => start(stored, now, owner));
      return mayRun ? lock : undefined;
    } finally {
      if (!mayRun) await lock.release();
    }
  }

  private async throughOutages<T>(attempt: () => Promise<T>): Promise<T> {
    const { clock, workload } = this.method.runtime;
    for (;;) {
      try {
        return await attempt();
      } catch (error) {
        if (!hasCode(error, 'STORE_UNAVAILABLE') || workload.isStopping) throw error;
        await sleep(clock, RETRY_AFTER_OUTAGE_MS);
      }
    }
  }
}
