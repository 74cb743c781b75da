import { decodeRecord, type Versioned } from './record-format.js';
import type { StoreSession } from './store-session.js';

/** What to write, if anything, and what to answer once that has held. */
export interface Decision<T, Result> {
  readonly next?: T | undefined;
  readonly result: Result;
}

/** Must be pure: it is called again whenever its input turns out to be stale. */
export type Decide<T, Result> = (record: T | undefined, now: number) => Decision<T, Result>;

export interface RecordRules<T> {
  /** How long a record outlives its last write, in whole milliseconds. */
  ttlMs(record: T, now: number): number;
  /** The record to go on with, given what the store holds and what this process saw last. */
  reconcile?(stored: T | undefined, known: T, now: number): T | undefined;
}

/**
 * One key, changed by compare-and-swap. It remembers the last value that it saw and guesses that
 * this still holds, so an uncontended change is one round trip.
 */
export class StoredRecord<T extends Versioned> {
  /** The record as last seen. */
  value: T | undefined;
  /** The store's time in the last reply. */
  answeredAt = 0;
  /** Our monotonic time just before the last request. */
  askedAt = 0;

  private text: string | undefined;
  private queued = 0;
  private lastUpdate: Promise<unknown> | undefined;

  constructor(
    readonly session: StoreSession,
    readonly key: string,
    private readonly rules: RecordRules<T>,
  ) {}

  get isBusy(): boolean {
    return this.queued > 0;
  }

  /** Settles once the updates asked for so far have. */
  get pending(): Promise<unknown> | undefined {
    return this.lastUpdate;
  }

  /**
   * Applies `decide` atomically. Updates from this process go one after another, and those behind
   * a failed one fail with it, so that an outage cannot build a queue. `readFirst` is for a caller
   * that expects the guess to be wrong.
   */
  update<Result>(decide: Decide<T, Result>, readFirst = false): Promise<Result> {
    const ahead = this.lastUpdate;
    this.queued++;
    const update = this.apply(decide, readFirst, ahead);
    if (this.queued > 0) this.lastUpdate = update;
    return update;
  }

  read(): Promise<T | undefined> {
    return this.update((record) => ({ result: record }), true);
  }

  /** Takes note of a value that was read along with others. */
  observe(text: string | undefined, now: number): void {
    this.answeredAt = now;
    if (text === this.text) return;
    const stored = text === undefined ? undefined : decodeRecord<T>(this.key, text);
    const { value: known, rules } = this;
    this.value = known && rules.reconcile ? rules.reconcile(stored, known, now) : stored;
    this.text = text;
  }

  private async apply<Result>(
    decide: Decide<T, Result>,
    readFirst: boolean,
    ahead: Promise<unknown> | undefined,
  ): Promise<Result> {
    const { session, key } = this;
    try {
      if (ahead) await ahead;
      let isFresh = readFirst || !session.knowsTime;
      if (isFresh) await this.fetch();
      for (; ; isFresh = true) {
        const now = isFresh ? this.answeredAt : session.now();
        const { next, result } = decide(this.value, now);
        if (next === undefined) {
          if (isFresh) return result;
          await this.fetch();
          continue;
        }
        const text = JSON.stringify(next);
        this.askedAt = session.clock.monotonic();
        const reply = await session.swap(key, this.text, text, this.rules.ttlMs(next, now));
        if (reply.swapped) {
          this.value = next;
          this.text = text;
          this.answeredAt = reply.now;
          return result;
        }
        this.observe(reply.current, reply.now);
      }
    } finally {
      if (--this.queued === 0) this.lastUpdate = undefined;
    }
  }

  private async fetch(): Promise<void> {
    this.askedAt = this.session.clock.monotonic();
    const { values, now } = await this.session.read([this.key]);
    this.observe(values[0], now);
  }
}
