import type { ReadResult, SchedulingStore, SwapResult } from '../stores/store.js';
import type { Clock } from '../support/clock.js';
import { outsideContext } from '../support/context.js';
import { formatDuration, SECOND } from '../support/duration.js';
import { SchedulingError, shuttingDown } from '../support/errors.js';
import type { Log } from '../support/log.js';
import { messageOf } from '../support/text.js';
import { Deadlines, Timed } from './deadlines.js';
import { type Access, OutageLog } from './outage-log.js';
import { YoungLeases } from './young-leases.js';

const CALL_LIMIT_MS = 5 * SECOND;

/** Hears how a call ended, exactly once. The busiest callers use this and save a promise. */
export interface Receiver<Reply> {
  receive(reply: Reply): void;
  fail(error: unknown): void;
}

/**
 * A store as the rest of the library sees it: every call has a deadline, every failure is a
 * `STORE_UNAVAILABLE` error that has been logged, and the store's clock can be read at any time.
 */
export class StoreSession {
  readonly youngLeases: YoungLeases;
  private readonly deadlines: Deadlines;
  private readonly outages: OutageLog;
  private lastReplyTime = NaN;
  /** The store's clock minus our monotonic one. */
  private offset = NaN;
  private isClosed = false;

  constructor(
    readonly store: SchedulingStore,
    readonly clock: Clock,
    log: Log,
  ) {
    this.youngLeases = new YoungLeases(clock);
    this.deadlines = new Deadlines(clock, CALL_LIMIT_MS);
    this.outages = new OutageLog(store.name, clock, log);
  }

  get knowsTime(): boolean {
    return !Number.isNaN(this.offset);
  }

  /** The store's time, a little behind if anything. Until the store first answers, our own. */
  now(monotonic = this.clock.monotonic()): number {
    return this.knowsTime ? this.offset + monotonic : this.clock.now();
  }

  read(keys: readonly string[]): Promise<ReadResult> {
    return new Promise((receive, fail) =>
      this.call<ReadResult>('read', (store) => store.read(keys), { receive, fail }),
    );
  }

  swap(
    key: string,
    expected: string | undefined,
    next: string,
    ttlMs: number,
  ): Promise<SwapResult> {
    return new Promise((receive, fail) =>
      this.call<SwapResult>(
        accessOfSwap(expected),
        (store) => store.swap(key, expected, next, ttlMs),
        { receive, fail },
      ),
    );
  }

  write(key: string, value: string, ttlMs: number): Promise<void> {
    return new Promise((receive, fail) =>
      this.call<void>('replace', (store) => store.write(key, value, ttlMs), { receive, fail }),
    );
  }

  call<Reply extends { now: number; swapped?: boolean } | void>(
    access: Access,
    send: (store: SchedulingStore) => Promise<Reply>,
    receiver: Receiver<Reply>,
  ): void {
    if (this.isClosed) return receiver.fail(shuttingDown());
    const fail = (cause?: unknown): void => {
      if (this.deadlines.finish(timed)) receiver.fail(this.unavailable(access, cause));
    };
    const succeed = (reply: Reply): void => {
      if (!this.deadlines.finish(timed)) return;
      this.outages.answered(reply?.swapped === false ? 'read' : access);
      this.noteTime(reply?.now);
      receiver.receive(reply);
    };
    const timed = new Timed(fail);
    this.deadlines.start(timed);
    try {
      // A store shares its connections and batches among callers, so it works for none of them.
      void outsideContext(() => send(this.store).then(succeed, fail));
    } catch (error) {
      fail(error);
    }
  }

  /** Later calls are refused, since they would reopen the store and keep the process alive. */
  async close(): Promise<void> {
    this.isClosed = true;
    await this.store.close?.();
    this.deadlines.rest();
  }

  private noteTime(time: number | undefined): void {
    // The replies of one batch share a time, and the first of them is the freshest.
    if (time === undefined || time === this.lastReplyTime) return;
    this.lastReplyTime = time;
    this.offset = time - this.clock.monotonic();
  }

  private unavailable(access: Access, cause: unknown): SchedulingError {
    const why = cause ? messageOf(cause) : `no answer within ${formatDuration(CALL_LIMIT_MS)}`;
    const message = `The ${this.store.name} store is unavailable (${why}).`;
    this.outages.failed(access, message);
    return new SchedulingError('STORE_UNAVAILABLE', message, { cause });
  }
}

export function accessOfSwap(expected: string | undefined): Access {
  return expected === undefined ? 'create' : 'replace';
}
