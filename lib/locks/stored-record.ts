import { type ArrayFormat, decodeRecord, encodeRecord, type Versioned } from './record-format.js';
import type { StoreSession } from './store-session.js';

/** What to write, if anything, and what to answer once that has held. */
export interface Decision<T, Result> {
  readonly next?: T | undefined;
  readonly result: Result;
}

/** Must be pure: it is called again whenever its input turns out to be stale. */
export type Decide<T, Result> = (record: T | undefined, now: number) => Decision<T, Result>;

export interface RecordRules<T> {
  /** Without one, the record is stored as a JSON object. */
  readonly format?: ArrayFormat<T>;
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
  /** Whether `value` holds a repair that the store has yet to get. */
  isRepaired = false;

  private text: string | undefined;
  private revision = 0;
  private queued = 0;
  private lastUpdate: Promise<unknown> | undefined;

  constructor(
    readonly session: StoreSession,
    readonly key: string,
    private readonly rules: RecordRules<T>,
  ) {}

  /** Reads many records of one store in one call. An unreadable one is reported and left out. */
  static async readAll(
    session: StoreSession,
    records: readonly StoredRecord<Versioned>[],
    onUnreadable: (index: number, error: unknown) => void,
  ): Promise<{ values: (Versioned | undefined)[]; now: number }> {
    const revisions = records.map((record) => record.revision);
    const { values: texts, now } = await session.read(records.map((record) => record.key));
    const values = records.map((record, index) => {
      try {
        return record.take(texts[index], now, revisions[index]!);
      } catch (error) {
        onUnreadable(index, error);
        return undefined;
      }
    });
    return { values, now };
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

  // An update that ran beside the read may know better, so then the read is not remembered.
  private take(text: string | undefined, now: number, revisionAtRead: number): T | undefined {
    if (this.queued > 0 || this.revision !== revisionAtRead) return this.decode(text);
    this.observe(text, now);
    return this.value;
  }

  private decode(text: string | undefined): T | undefined {
    return text === undefined ? undefined : decodeRecord(this.key, text, this.rules.format);
  }

  private observe(text: string | undefined, now: number): void {
    this.answeredAt = now;
    if (text === this.text) return;
    this.revision++;
    const stored = this.decode(text);
    const { value: known, rules } = this;
    this.value = known && rules.reconcile ? rules.reconcile(stored, known, now) : stored;
    this.isRepaired = this.value !== stored;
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
        const { next = this.isRepaired ? this.value : undefined, result } = decide(this.value, now);
        if (next === undefined) {
          if (isFresh) return result;
          await this.fetch();
          continue;
        }
        const text = encodeRecord(next, this.rules.format);
        this.askedAt = session.clock.monotonic();
        const reply = await session.swap(key, this.text, text, this.rules.ttlMs(next, now));
        if (reply.swapped) {
          this.value = next;
          this.text = text;
          this.isRepaired = false;
          this.answeredAt = reply.now;
          return result;
        }
        this.observe(reply.current, reply.now);
      }
    } finally {
      this.revision++;
      if (--this.queued === 0) this.lastUpdate = undefined;
    }
  }

  private async fetch(): Promise<void> {
    this.askedAt = this.session.clock.monotonic();
    const { values, now } = await this.session.read([this.key]);
    this.observe(values[0], now);
  }
}
