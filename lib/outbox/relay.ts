import { LockService } from '../coordination/lock-service.js';
import { Runtime } from '../coordination/runtime.js';
import type { SchedulingStore } from '../stores/store.js';
import { realClock, settlesWithin, sleep, type Timer } from '../support/clock.js';
import { ignore } from '../support/contain.js';
import { MINUTE, SECOND } from '../support/duration.js';
import { SchedulingError, shuttingDown } from '../support/errors.js';
import { messageOf } from '../support/text.js';
import type { OutboxTable, Row } from './table.js';
import { type RelayParts, TargetRelay } from './target-relay.js';
import type { Dispatch, Target } from './target.js';
import type { OutboxTransaction } from './transaction.js';

/** How soon the rows of a process that has died are found. */
const WATCH_EVERY_MS = SECOND;
const LONGEST_FLUSH_PAUSE_MS = 50;
/** What shutdown has not handed over by then is left to the other replicas, or to the next start. */
const LAST_FLUSH_MS = 2 * SECOND;

/** Writes dispatches, and sees to it that those of any process reach the targets that this one has. */
export class Relay {
  private readonly relays = new Map<string, TargetRelay>();
  private readonly written = new Set<string>();
  private readonly warnedAt = new Map<string, number>();
  private readonly closed = new AbortController();
  private readonly lockRuntime: Runtime;
  private readonly parts: RelayParts;
  private watch: Timer | undefined;

  constructor(
    private readonly runtime: Runtime,
    store: SchedulingStore,
    private readonly table: OutboxTable,
    private readonly findTargets: () => readonly Target[],
  ) {
    const { workload } = runtime;
    this.lockRuntime = lockRuntimeOn(store, runtime);
    this.parts = {
      table,
      locks: new LockService(this.lockRuntime),
      stopping: workload.stopping,
      onFailure: (target, error) => this.warn(`The outbox's dispatches to ${target} wait`, error),
      onSetAside: (target, row, error) => this.reportSetAside(target, row, error),
    };
    // The app's own pool may close as soon as shutdown has waited for this.
    workload.stopping.addEventListener('abort', () => void workload.track(this.stop()));
  }

  /** From now on, looks for the rows of other processes too. */
  startWatching(delayMs = WATCH_EVERY_MS): void {
    if (this.parts.stopping.aborted) return;
    this.watch ??= realClock.setTimer(() => void this.wakeForWaitingRows(), delayMs);
  }

  async write(tx: OutboxTransaction, target: Target, dispatches: Dispatch[]): Promise<void> {
    const payloads = dispatches.map((dispatch) => JSON.stringify(dispatch));
    await this.table.insert(tx, target.name, payloads);
    if (dispatches.length === 0 || this.parts.stopping.aborted) return;
    this.written.add(target.name);
    this.relayOf(target).expect(dispatches.at(-1)!);
  }

  async flush(): Promise<void> {
    if (this.closed.signal.aborted) throw shuttingDown();
    await this.table.open();
    await this.relayThrough(await this.table.lastIds(), this.closed.signal);
  }

  close(): Promise<void> {
    this.closed.abort();
    return this.lockRuntime.close();
  }

  /** Resolves once no row up to the given id of each target waits, whoever handed it over. */
  private async relayThrough(lastIds: Map<string, number>, signal: AbortSignal): Promise<void> {
    for (let pauseMs = 2; lastIds.size > 0; pauseMs *= 1.5) {
      this.wake(lastIds);
      await sleep(realClock, Math.min(pauseMs, LONGEST_FLUSH_PAUSE_MS), signal);
      if (signal.aborted) throw shuttingDown();
      const firstIds = await this.table.firstIds([...lastIds.keys()]);
      for (const [target, lastId] of lastIds) {
        if ((firstIds.get(target) ?? Infinity) > lastId) lastIds.delete(target);
      }
    }
  }

  private async wakeForWaitingRows(): Promise<void> {
    try {
      await this.table.open();
      this.wake(await this.table.firstIds(this.findTargets().map(({ name }) => name)));
    } catch (error) {
      if (!this.parts.stopping.aborted) this.warn("The outbox's dispatches wait", error);
    }
    this.watch = undefined;
    this.startWatching();
  }

  private wake(names: ReadonlyMap<string, unknown>): void {
    for (const target of this.findTargets()) {
      if (names.has(target.name)) this.relayOf(target).wake();
    }
  }

  private relayOf(target: Target): TargetRelay {
    const relay = this.relays.get(target.name) ?? new TargetRelay(target, this.parts);
    this.relays.set(target.name, relay);
    return relay;
  }

  private async stop(): Promise<void> {
    this.watch?.cancel();
    if (this.relays.size === 0) return;
    const giveUp = new AbortController();
    await settlesWithin(realClock, LAST_FLUSH_MS, this.flushOwn(giveUp.signal));
    giveUp.abort();
    const running = [...this.relays.values()].map((relay) => relay.running);
    await settlesWithin(realClock, SECOND, Promise.all(running));
  }

  private async flushOwn(signal: AbortSignal): Promise<void> {
    const lastIds = [...(await this.table.lastIds())].filter(([name]) => this.written.has(name));
    await this.relayThrough(new Map(lastIds), signal);
  }

  private warn(subject: string, error: unknown): void {
    const now = realClock.monotonic();
    if (this.closed.signal.aborted || now - (this.warnedAt.get(subject) ?? -Infinity) < MINUTE) {
      return;
    }
    this.warnedAt.set(subject, now);
    this.runtime.log.warn(`${subject}, and will be tried again: ${messageOf(error)}`);
  }

  private reportSetAside(target: string, { id }: Row, cause: unknown): void {
    const message =
      `It was refused, and is set aside until "nestjs-scheduling outbox retry ${id}" or ` +
      `"outbox discard ${id}": ${messageOf(cause)}`;
    const error = new SchedulingError('INVALID_DISPATCH', message, { cause });
    this.runtime.report(error, { source: 'outbox', name: target });
  }
}

/**
 * Leases in the outbox's database. They keep real time under a test's clock, and are not kept
 * through a stall, which would hold up the dispatches of every replica. The relay reports outages.
 */
function lockRuntimeOn(store: SchedulingStore, { settings }: Runtime): Runtime {
  const isShared = [settings.store, ...Object.values(settings.stores)].includes(store);
  const { namespace, leaseMs, shutdownTimeoutMs } = settings;
  return new Runtime({
    store: isShared ? neverClosing(store) : store,
    stores: {},
    namespace,
    leaseMs,
    shutdownTimeoutMs,
    clock: realClock,
    log: { log: ignore, warn: ignore, error: ignore },
  });
}

function neverClosing(store: SchedulingStore): SchedulingStore {
  return {
    name: store.name,
    scope: store.scope,
    read: store.read.bind(store),
    swap: store.swap.bind(store),
    write: store.write.bind(store),
  };
}
