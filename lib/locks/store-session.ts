import type { ReadResult, SchedulingStore, SwapResult } from '../stores/store.js';
import type { Clock } from '../support/clock.js';
import { formatDuration, SECOND } from '../support/duration.js';
import { SchedulingError, shuttingDown } from '../support/errors.js';
import type { Log } from '../support/log.js';
import { messageOf } from '../support/text.js';
import { Deadlines } from './deadlines.js';
import { OutageLog } from './outage-log.js';

const CALL_LIMIT_MS = 5 * SECOND;

/**
 * A store as the rest of the library sees it: every call has a deadline, every failure is a
 * `STORE_UNAVAILABLE` error that has been logged, and the store's clock can be read at any time.
 */
export class StoreSession {
  private readonly deadlines: Deadlines;
  private readonly outages: OutageLog;
  /** The store's clock minus our monotonic one. */
  private offset: number | undefined;
  private isClosed = false;

  constructor(
    readonly store: SchedulingStore,
    readonly clock: Clock,
    log: Log,
  ) {
    this.deadlines = new Deadlines(clock, CALL_LIMIT_MS);
    this.outages = new OutageLog(store.name, clock, log);
  }

  get knowsTime(): boolean {
    return this.offset !== undefined;
  }

  /** The store's time, a little behind if anything. Until the store first answers, our own. */
  now(): number {
    return this.offset === undefined ? this.clock.now() : this.offset + this.clock.monotonic();
  }

  read(keys: readonly string[]): Promise<ReadResult> {
    return this.call(() => this.store.read(keys));
  }

  swap(
    key: string,
    expected: string | undefined,
    next: string,
    ttlMs: number,
  ): Promise<SwapResult> {
    return this.call(() => this.store.swap(key, expected, next, ttlMs));
  }

  write(key: string, value: string, ttlMs: number): Promise<void> {
    return this.call(() => this.store.write(key, value, ttlMs));
  }

  /** Later calls are refused, since they would reopen the store and keep the process alive. */
  async close(): Promise<void> {
    this.isClosed = true;
    await this.store.close?.();
  }

  private call<Reply extends { now: number } | void>(send: () => Promise<Reply>): Promise<Reply> {
    if (this.isClosed) return Promise.reject(shuttingDown());
    return new Promise((resolve, reject) => {
      const fail = (cause?: unknown): void => {
        this.deadlines.finish(fail);
        reject(this.unavailable(cause));
      };
      const succeed = (reply: Reply): void => {
        this.deadlines.finish(fail);
        this.outages.answered();
        if (reply?.now !== undefined) this.offset = reply.now - this.clock.monotonic();
        resolve(reply);
      };
      this.deadlines.start(fail);
      try {
        send().then(succeed, fail);
      } catch (error) {
        fail(error);
      }
    });
  }

  private unavailable(cause: unknown): SchedulingError {
    const why = cause ? messageOf(cause) : `no answer within ${formatDuration(CALL_LIMIT_MS)}`;
    const message = `The ${this.store.name} store is unavailable (${why}).`;
    this.outages.failed(message);
    return new SchedulingError('STORE_UNAVAILABLE', message, { cause });
  }
}
