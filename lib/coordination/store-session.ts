import type { ReadResult, SchedulingStore, StoreIndex, SwapResult } from '../stores/store.js';
import { type Clock, setDeadline } from '../support/clock.js';
import { outsideContext } from '../support/context.js';
import { formatDuration, SECOND } from '../support/duration.js';
import { hasCode, SchedulingError, shuttingDown } from '../support/errors.js';
import type { Log } from '../support/log.js';
import { messageOf } from '../support/text.js';
import { type Access, OutageLog } from './outage-log.js';

type StoreReply = { readonly now?: number; readonly swapped?: boolean } | void;

export const CALL_LIMIT_MS = 5 * SECOND;
/** After a stall, timers fire before replies are read. So the end of the limit is timed apart. */
const LAST_CHANCE_MS = SECOND;

/**
 * A store as the rest of the library sees it: every call has a deadline, every failure is a
 * `STORE_UNAVAILABLE` error that has been logged, and the store's clock can be read at any time.
 */
export class StoreSession {
  private readonly outages: OutageLog;
  /** The index can fail alone, as when its table is missing. */
  private readonly indexOutages: OutageLog;
  /** The store's clock minus our monotonic one. */
  private offset: number | undefined;
  private isClosed = false;

  constructor(
    readonly store: SchedulingStore,
    readonly clock: Clock,
    log: Log,
  ) {
    this.outages = new OutageLog(store.name, clock, log);
    this.indexOutages = new OutageLog(store.name, clock, log);
  }

  get knowsTime(): boolean {
    return this.offset !== undefined;
  }

  /** The store's time, to within a round trip. Until the store first answers, our own. */
  now(monotonic = this.clock.monotonic()): number {
    return this.offset === undefined ? this.clock.now() : this.offset + monotonic;
  }

  read(keys: readonly string[]): Promise<ReadResult> {
    return this.call('read', () => this.store.read(keys));
  }

  swap(
    key: string,
    expected: string | undefined,
    next: string,
    ttlMs: number,
  ): Promise<SwapResult> {
    const access = expected === undefined ? 'create' : 'replace';
    return this.call(access, () => this.store.swap(key, expected, next, ttlMs));
  }

  write(key: string, value: string, ttlMs: number): Promise<void> {
    return this.call('replace', () => this.store.write(key, value, ttlMs));
  }

  /** One call of the store's index. */
  askIndex<Reply extends StoreReply>(
    access: Access,
    send: (index: StoreIndex) => Promise<Reply>,
  ): Promise<Reply> {
    return this.call(access, () => send(this.requireIndex()), this.indexOutages);
  }

  requireIndex(): StoreIndex {
    if (this.store.index) return this.store.index;
    throw new SchedulingError(
      'STORE_UNSUPPORTED',
      `The ${this.store.name} store has no index, so it cannot hold stored schedules. Make Redis, ` +
        `Postgres, MySQL, files or memory the "store", or give a store of your own an "index".`,
    );
  }

  /** Later calls are refused, since they would reopen the store and keep the process alive. */
  async close(): Promise<void> {
    this.isClosed = true;
    await this.store.close?.();
  }

  private async call<Reply extends StoreReply>(
    access: Access,
    send: () => Promise<Reply>,
    outages = this.outages,
  ): Promise<Reply> {
    if (this.isClosed) throw shuttingDown();
    const askedAt = this.clock.monotonic();
    try {
      // A store shares its connections and batches among callers, so it works for none of them.
      const reply = await outsideContext(() => this.withinLimit(send()));
      outages.answered(reply?.swapped === false ? 'read' : access);
      if (reply?.now !== undefined) this.noteTime(reply.now, askedAt);
      return reply;
    } catch (cause) {
      // Closing the store fails the calls in flight, which is no outage.
      if (this.isClosed) throw shuttingDown();
      if (outages === this.indexOutages && hasCode(cause, 'STORE_UNSUPPORTED')) throw cause;
      const message = `The ${this.store.name} store is unavailable (${messageOf(cause)}).`;
      outages.failed(access, message);
      throw new SchedulingError('STORE_UNAVAILABLE', message, { cause });
    }
  }

  private withinLimit<Reply>(call: Promise<Reply>): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const giveUp = (): void =>
        reject(new Error(`no answer within ${formatDuration(CALL_LIMIT_MS)}`));
      const waitAgain = (): void => void (timer = setDeadline(this.clock, giveUp, LAST_CHANCE_MS));
      let timer = setDeadline(this.clock, waitAgain, CALL_LIMIT_MS - LAST_CHANCE_MS);
      const stopTimer = (): void => timer.cancel();
      call.then(stopTimer, stopTimer);
      call.then(resolve, reject);
    });
  }

  // The store read its clock between our question and its answer. An estimate that fits in there
  // is kept, so that one slow reply does not set us back.
  private noteTime(time: number, askedAt: number): void {
    const least = time - this.clock.monotonic();
    const most = time - askedAt;
    this.offset =
      this.offset === undefined || this.offset > most ? least : Math.max(this.offset, least);
  }
}
