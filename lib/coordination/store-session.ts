import type { ReadResult, SchedulingStore, SwapResult } from '../stores/store.js';
import { type Clock, setDeadline } from '../support/clock.js';
import { outsideContext } from '../support/context.js';
import { formatDuration, SECOND } from '../support/duration.js';
import { SchedulingError, shuttingDown } from '../support/errors.js';
import type { Log } from '../support/log.js';
import { messageOf } from '../support/text.js';
import { type Access, OutageLog } from './outage-log.js';

export const CALL_LIMIT_MS = 5 * SECOND;
/** After a stall, timers fire before replies are read. So the end of the limit is timed apart. */
const LAST_CHANCE_MS = SECOND;

/**
 * A store as the rest of the library sees it: every call has a deadline, every failure is a
 * `STORE_UNAVAILABLE` error that has been logged, and the store's clock can be read at any time.
 */
export class StoreSession {
  private readonly outages: OutageLog;
  /** The store's clock minus our monotonic one. */
  private offset: number | undefined;
  private isClosed = false;

  constructor(
    readonly store: SchedulingStore,
    readonly clock: Clock,
    log: Log,
  ) {
    this.outages = new OutageLog(store.name, clock, log);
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

  /** Later calls are refused, since they would reopen the store and keep the process alive. */
  async close(): Promise<void> {
    this.isClosed = true;
    await this.store.close?.();
  }

  private async call<Reply extends { now: number; swapped?: boolean } | void>(
    access: Access,
    send: () => Promise<Reply>,
  ): Promise<Reply> {
    if (this.isClosed) throw shuttingDown();
    const askedAt = this.clock.monotonic();
    try {
      // A store shares its connections and batches among callers, so it works for none of them.
      const reply = await outsideContext(() => this.withinLimit(send()));
      this.outages.answered(reply?.swapped === false ? 'read' : access);
      if (reply?.now !== undefined) this.noteTime(reply.now, askedAt);
      return reply;
    } catch (cause) {
      // Closing the store fails the calls in flight, which is no outage.
      if (this.isClosed) throw shuttingDown();
      const message = `The ${this.store.name} store is unavailable (${messageOf(cause)}).`;
      this.outages.failed(access, message);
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
