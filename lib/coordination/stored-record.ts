import type { ReadResult, SwapResult } from '../stores/store.js';
import { formatDuration } from '../support/duration.js';
import { SchedulingError } from '../support/errors.js';
import { decodeRecord, encodeRecord, type RecordFormat, type Versioned } from './record-format.js';
import { CALL_LIMIT_MS, type StoreSession } from './store-session.js';

/** What to write, if anything, and what to answer once that has held. */
export interface Decision<T, Result> {
  readonly next?: T | undefined;
  readonly result: Result;
}

/**
 * Works out a change. It is called again whenever its input turns out to be stale. `now` is the
 * store's time, and `askedAt` our monotonic time just before the write.
 */
export type Decide<T, Result> = (
  record: T | undefined,
  now: number,
  askedAt: number,
) => Decision<T, Result>;

export interface UpdateOptions<T> {
  /** For a change that expects the last value seen to be stale. */
  readonly readsFirst?: boolean;
  /** What the store is likely to hold by now, given the last value seen. */
  predict?(record: T): T;
}

export interface RecordKind<T extends Versioned> extends RecordFormat<T> {
  /** How long a record outlives its last write, in whole milliseconds. */
  ttlMs(record: T, now: number): number;
  /** Puts back what a store has lost, from what this process saw last. */
  repair?(stored: T | undefined, known: T, now: number, knownAt: number): T | undefined;
}

/** Where records are kept. That is under the keys of a session, unless it is in a store's index. */
export interface RecordPlace<T> {
  read(keys: readonly string[]): Promise<ReadResult>;
  swap(
    key: string,
    expected: string | undefined,
    next: string,
    ttlMs: number,
    record: T,
  ): Promise<SwapResult>;
}

/** The outcome of reading many records, in their order. One that is unreadable has an error. */
export interface Reading {
  readonly values: readonly (Versioned | undefined)[];
  readonly errors: ReadonlyMap<StoredRecord<Versioned>, unknown>;
  readonly now: number;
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
  /** Whether `value` holds a repair that the store has yet to get. */
  isRepaired = false;

  private text: string | undefined;
  /** Counts what this process has learnt, to tell whether a slow read is still news. */
  private revision = 0;
  /** How many updates have been asked for and have not ended, and the latest of them. */
  private updates = 0;
  private lastUpdate: Promise<unknown> | undefined;

  constructor(
    readonly session: StoreSession,
    readonly key: string,
    private readonly kind: RecordKind<T>,
    private readonly place: RecordPlace<T> = session,
  ) {}

  /** Reads many records of one place in one call. */
  static async readAll(
    session: StoreSession,
    records: readonly StoredRecord<Versioned>[],
  ): Promise<Reading> {
    const revisions = records.map((record) => record.revision);
    const askedAt = session.knowsTime ? session.now() : -Infinity;
    const place = records[0]?.place ?? session;
    const { values: texts, now } = await place.read(records.map((record) => record.key));
    const errors = new Map<StoredRecord<Versioned>, unknown>();
    const values = records.map((record, index) => {
      try {
        if (!record.isNews(revisions[index]!, askedAt)) return record.decode(texts[index], now);
        record.observe(texts[index], now);
        return record.value;
      } catch (error) {
        errors.set(record, error);
        return undefined;
      }
    });
    return { values, errors, now };
  }

  get isBusy(): boolean {
    return this.updates > 0;
  }

  /**
   * Applies a change atomically. Changes from this process go one after another, and those behind a
   * failed one fail with it, so that an outage cannot build a queue.
   */
  update<Result>(decide: Decide<T, Result>, options?: UpdateOptions<T>): Promise<Result> {
    const update = this.compareAndSwap(decide, options);
    if (this.isBusy) this.lastUpdate = update;
    return update;
  }

  /** `update`, for a change with no answer. `edit` returns nothing to leave the record as it is. */
  change(
    edit: (record: T | undefined, now: number) => T | undefined,
    options?: UpdateOptions<T>,
  ): Promise<void> {
    return this.update((record, now) => ({ next: edit(record, now), result: undefined }), options);
  }

  read(): Promise<T | undefined> {
    return this.update((record) => ({ result: record }), { readsFirst: true });
  }

  /** Takes note of what the store held at `now`. */
  observe(text: string | undefined, now: number): void {
    const knownAt = this.answeredAt;
    this.answeredAt = now;
    if (text === this.text) return;
    const stored = this.decode(text, now);
    const { value: known, kind } = this;
    this.value = known && kind.repair ? kind.repair(stored, known, now, knownAt) : stored;
    this.isRepaired = this.value !== stored;
    this.text = text;
    this.revision++;
  }

  private async compareAndSwap<Result>(
    decide: Decide<T, Result>,
    options: UpdateOptions<T> | undefined,
  ): Promise<Result> {
    const { session, kind } = this;
    this.updates++;
    try {
      if (this.lastUpdate) await this.lastUpdate;
      let isFresh = options?.readsFirst || !session.knowsTime;
      if (isFresh) await this.fetch();
      else if (options?.predict && this.value) this.assume(options.predict(this.value));
      for (let deadline: number | undefined; ; isFresh = true) {
        const askedAt = session.clock.monotonic();
        const now = session.now(askedAt);
        deadline ??= askedAt + CALL_LIMIT_MS;
        const decision = decide(this.value, now, askedAt);
        const next = decision.next ?? (this.isRepaired ? this.value : undefined);
        if (next === undefined) {
          // A guess is good enough to write on, since the swap checks it, but not to answer from.
          if (isFresh) return decision.result;
          await this.fetch();
          continue;
        }
        const text = encodeRecord(kind, next, now);
        const reply = await this.place.swap(this.key, this.text, text, kind.ttlMs(next, now), next);
        if (this.takeSwap(reply, next, text)) return decision.result;
        if (askedAt > deadline) throw this.tooContended();
      }
    } finally {
      this.revision++;
      if (--this.updates === 0) this.lastUpdate = undefined;
    }
  }

  private async fetch(): Promise<void> {
    const { values, now } = await this.place.read([this.key]);
    this.observe(values[0], now);
  }

  private takeSwap(reply: SwapResult, next: T, text: string): boolean {
    if (!reply.swapped) {
      this.observe(reply.current, reply.now);
      return false;
    }
    this.value = next;
    this.text = text;
    this.isRepaired = false;
    this.answeredAt = reply.now;
    return true;
  }

  private assume(value: T): void {
    this.value = value;
    this.text = encodeRecord(this.kind, value, this.answeredAt);
  }

  /**
   * Whether to remember a read that was sent at this revision and time of the store. What has been
   * learnt since may be newer, unless the store had said it by then, as with a reply that waited
   * out a stall.
   */
  private isNews(revision: number, askedAt: number): boolean {
    return !this.isBusy && (revision === this.revision || askedAt > this.answeredAt);
  }

  private decode(text: string | undefined, now: number): T | undefined {
    return text === undefined ? undefined : decodeRecord(this.kind, this.key, text, now);
  }

  private tooContended(): SchedulingError {
    return new SchedulingError(
      'STORE_UNAVAILABLE',
      `The record at "${this.key}" could not be written within ${formatDuration(CALL_LIMIT_MS)}, ` +
        `because other processes kept changing it.`,
    );
  }
}

/** Throws the error of the first of `records` that was unreadable, if any was. */
export function requireReadable(
  { errors }: Reading,
  records: readonly StoredRecord<Versioned>[],
): void {
  if (errors.size === 0) return;
  for (const record of records) if (errors.has(record)) throw errors.get(record);
}
