import type { ReadResult, SwapResult } from '../stores/store.js';
import { ignore } from '../support/contain.js';
import { type ArrayFormat, decodeRecord, encodeRecord, type Versioned } from './record-format.js';
import { accessOfSwap, type Receiver, type StoreSession } from './store-session.js';

/** An atomic change to a record. */
export interface Change<T> {
  /** For a change that expects the last value seen to be stale. */
  readonly readsFirst: boolean;
  /**
   * The record to write, if any. It is called again whenever its input turns out to be stale.
   * `now` is the store's time, and `askedAt` our monotonic time just before the write.
   */
  decide(record: T | undefined, now: number, askedAt: number): T | undefined;
  /** The last decision has held. */
  succeed(): void;
  fail(error: unknown): void;
}

/** What to write, if anything, and what to answer once that has held. */
export interface Decision<T, Result> {
  readonly next?: T | undefined;
  readonly result: Result;
}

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
export class StoredRecord<T extends Versioned> implements Receiver<ReadResult | SwapResult> {
  /** The record as last seen. */
  value: T | undefined;
  /** The store's time in the last reply. */
  answeredAt = 0;
  /** Whether `value` holds a repair that the store has yet to get. */
  isRepaired = false;

  private text: string | undefined;
  private revision = 0;
  private current: Change<T> | undefined;
  private waiting: Change<T>[] | undefined;
  private proposed: T | undefined;
  private proposedText: string | undefined;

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

  get isBusy(): boolean {
    return this.current !== undefined;
  }

  /**
   * Changes from this process go one after another, and those behind a failed one fail with it, so
   * that an outage cannot build a queue.
   */
  submit(change: Change<T>): void {
    if (this.current) (this.waiting ??= []).push(change);
    else this.begin(change);
  }

  /** `submit`, for a change that is a function. */
  update<Result>(
    decide: (record: T | undefined, now: number, askedAt: number) => Decision<T, Result>,
    readsFirst = false,
  ): Promise<Result> {
    return new Promise((resolve, fail) => {
      let decision: Decision<T, Result>;
      this.submit({
        readsFirst,
        decide: (record, now, askedAt) => (decision = decide(record, now, askedAt)).next,
        succeed: () => resolve(decision.result),
        fail,
      });
    });
  }

  read(): Promise<T | undefined> {
    return this.update((record) => ({ result: record }), true);
  }

  /** Resolves once the changes submitted so far have ended, however they end. */
  async settled(): Promise<void> {
    await this.read().catch(ignore);
  }

  receive(reply: ReadResult | SwapResult): void {
    if ('swapped' in reply && reply.swapped) {
      this.value = this.proposed;
      this.text = this.proposedText;
      this.isRepaired = false;
      this.answeredAt = reply.now;
      return this.finish();
    }
    try {
      this.observe('swapped' in reply ? reply.current : reply.values[0], reply.now);
    } catch (error) {
      return this.fail(error);
    }
    this.propose(true);
  }

  fail(error: unknown): void {
    const failed = [this.current!, ...(this.waiting ?? [])];
    this.current = this.waiting = undefined;
    this.revision++;
    for (const change of failed) change.fail(error);
  }

  private begin(change: Change<T>): void {
    this.current = change;
    if (change.readsFirst || !this.session.knowsTime) this.fetch();
    else this.propose(false);
  }

  private fetch(): void {
    this.session.call('read', (store) => store.read([this.key]), this);
  }

  /** A guess is good enough to write on, since the swap checks it, but not to answer from. */
  private propose(isFresh: boolean): void {
    const { session, rules, key, value, text } = this;
    const askedAt = session.clock.monotonic();
    const now = isFresh ? this.answeredAt : session.now(askedAt);
    try {
      this.proposed = this.current!.decide(value, now, askedAt);
    } catch (error) {
      return this.fail(error);
    }
    const next = (this.proposed ??= this.isRepaired ? value : undefined);
    if (next === undefined) return isFresh ? this.finish() : this.fetch();
    const nextText = (this.proposedText = encodeRecord(next, rules.format));
    session.call(
      accessOfSwap(text),
      (store) => store.swap(key, text, nextText, rules.ttlMs(next, now)),
      this,
    );
  }

  private finish(): void {
    this.revision++;
    this.current!.succeed();
    const next = this.waiting?.shift();
    if (next) this.begin(next);
    else this.current = this.waiting = undefined;
  }

  // A change that ran beside the read may know better, so then the read is not remembered.
  private take(text: string | undefined, now: number, revisionAtRead: number): T | undefined {
    if (this.isBusy || this.revision !== revisionAtRead) return this.decode(text);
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
}
