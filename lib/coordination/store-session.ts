import type { ReadResult, SchedulingStore, StoreIndex, SwapResult } from '../stores/store.js';
import { type Clock, setDeadline, type Timer } from '../support/clock.js';
import { emptyContext } from '../support/context.js';
import { formatDuration, SECOND } from '../support/duration.js';
import { hasCode, SchedulingError, shuttingDown } from '../support/errors.js';
import type { Log } from '../support/log.js';
import { SharedTimers } from '../support/shared-timers.js';
import { messageOf } from '../support/text.js';
import { type Access, OutageLog, type StorePart } from './outage-log.js';
import { OutageTimes } from './outage-times.js';

export const CALL_LIMIT_MS = 5 * SECOND;
/** After a stall, timers fire before replies are read. So the end of the limit is timed apart. */
const LAST_CHANCE_MS = SECOND;

type StoreReply = { readonly now?: number; readonly swapped?: boolean } | void;

/**
 * A store as the rest of the library sees it: every call has a deadline, every failure is a
 * `STORE_UNAVAILABLE` error that has been logged, and the store's clock can be read at any time.
 */
export class StoreSession {
  private readonly deadlines: SharedTimers;
  /** A store shares its connections and batches among callers, so it works for none of them. */
  private readonly context = emptyContext();
  readonly outageTimes = new OutageTimes();
  private readonly outages: OutageLog;
  /** The store's clock minus our monotonic one. */
  private offset: number | undefined;
  private lastTime = 0;
  private isClosed = false;

  constructor(
    readonly store: SchedulingStore,
    readonly clock: Clock,
    log: Log,
  ) {
    this.deadlines = new SharedTimers((callback, delayMs) => setDeadline(clock, callback, delayMs));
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

  /** One call of the store's index. */
  askIndex<Reply extends StoreReply>(
    access: Access,
    send: (index: StoreIndex) => Promise<Reply>,
  ): Promise<Reply> {
    return this.call(access, () => send(this.requireIndex()), 'index');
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

  private call<Reply extends StoreReply>(
    access: Access,
    send: () => Promise<Reply>,
    part: StorePart = 'keys',
  ): Promise<Reply> {
    if (this.isClosed) return Promise.reject(shuttingDown());
    const askedAt = this.clock.monotonic();
    return new Promise((resolve, reject) => {
      const fail = (cause: unknown): void => {
        if (!deadline) return;
        deadline = void deadline.cancel();
        reject(this.noteFailure(cause, access, askedAt, part));
      };
      const succeed = (reply: Reply): void => {
        if (!deadline) return;
        deadline = void deadline.cancel();
        resolve(reply);
        this.outages.answered(part, reply?.swapped === false ? 'read' : access);
        if (reply?.now !== undefined) this.noteTime(reply.now, askedAt);
      };
      let deadline: Timer | undefined = this.deadlines.set(
        () => (deadline = setDeadline(this.clock, () => fail(noAnswer()), LAST_CHANCE_MS)),
        CALL_LIMIT_MS - LAST_CHANCE_MS,
        askedAt,
      );
      try {
        this.context.runInAsyncScope(send).then(succeed, fail);
      } catch (cause) {
        fail(cause);
      }
    });
  }

  /** Returns the error for the caller. */
  private noteFailure(cause: unknown, access: Access, askedAt: number, part: StorePart): unknown {
    // Closing the store fails the calls in flight, which is no outage.
    if (this.isClosed) return shuttingDown();
    if (part === 'index' && hasCode(cause, 'STORE_UNSUPPORTED')) return cause;
    const message = `The ${this.store.name} store is unavailable (${messageOf(cause)}).`;
    this.outages.failed(part, access, message);
    this.outageTimes.note(this.now(askedAt), this.now());
    return new SchedulingError('STORE_UNAVAILABLE', message, { cause });
  }

  // The store read its clock between our question and its answer. An estimate that fits in there
  // is kept, so that one slow reply does not set us back.
  private noteTime(time: number, askedAt: number): void {
    const { offset = Infinity } = this;
    const fits = offset <= time - askedAt;
    // The replies of one batch have one time, and the first of them has said all that it can.
    if (fits && time === this.lastTime) return;
    this.lastTime = time;
    const least = time - this.clock.monotonic();
    this.offset = fits ? Math.max(offset, least) : least;
  }
}

function noAnswer(): Error {
  return new Error(`no answer within ${formatDuration(CALL_LIMIT_MS)}`);
}
