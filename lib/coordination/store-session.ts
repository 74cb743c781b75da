import type { ReadResult, SchedulingStore, StoreIndex, SwapResult } from '../stores/store.js';
import type { Clock } from '../support/clock.js';
import { outsideContext } from '../support/context.js';
import { hasCode, SchedulingError, shuttingDown } from '../support/errors.js';
import type { Log } from '../support/log.js';
import { messageOf } from '../support/text.js';
import { CallDeadlines } from './call-deadlines.js';
import { type Access, OutageLog } from './outage-log.js';
import { OutageTimes } from './outage-times.js';

type StoreReply = { readonly now?: number; readonly swapped?: boolean } | void;

/**
 * A store as the rest of the library sees it: every call has a deadline, every failure is a
 * `STORE_UNAVAILABLE` error that has been logged, and the store's clock can be read at any time.
 */
export class StoreSession {
  private readonly deadlines: CallDeadlines;
  readonly outageTimes = new OutageTimes();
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
    this.deadlines = new CallDeadlines(clock);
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
    this.deadlines.release();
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
      const reply = await this.deadlines.limit(outsideContext(send), askedAt);
      outages.answered(reply?.swapped === false ? 'read' : access);
      if (reply?.now !== undefined) this.noteTime(reply.now, askedAt);
      return reply;
    } catch (cause) {
      // Closing the store fails the calls in flight, which is no outage.
      if (this.isClosed) throw shuttingDown();
      if (outages === this.indexOutages && hasCode(cause, 'STORE_UNSUPPORTED')) throw cause;
      const message = `The ${this.store.name} store is unavailable (${messageOf(cause)}).`;
      outages.failed(access, message);
      this.outageTimes.note(this.now(askedAt), this.now());
      throw new SchedulingError('STORE_UNAVAILABLE', message, { cause });
    }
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
