import type { Versioned } from '../coordination/record-format.js';
import type { StoreSession } from '../coordination/store-session.js';
import { StoredRecord } from '../coordination/stored-record.js';
import { ignore } from '../support/contain.js';

/** How many failures a task has had. It picks the slot of the next. */
interface CountRecord extends Versioned<1> {
  readonly count: number;
  /** The latest abandoned runs that are here alone, since a newer run has their slot in the history. */
  readonly displaced?: readonly string[];
}

const MOST_DISPLACED = 1000;

/** A ring of keys that only failures write to, so that no number of successes pushes one out. */
export class KeptFailures {
  private readonly counter: StoredRecord<CountRecord>;
  private ttlMs = 0;

  constructor(
    private readonly session: StoreSession,
    readonly baseKey: string,
    private readonly length: number,
  ) {
    const kind = { version: 1, ttlMs: () => this.ttlMs } as const;
    this.counter = new StoredRecord<CountRecord>(session, `${baseKey}:failures`, kind);
  }

  // The key of a run ends in a colon and digits, so these can be no other task's.
  get keys(): string[] {
    return Array.from({ length: this.length }, (_, slot) => `${this.baseKey}:f${slot}`);
  }

  /** If this is repeated after an outage, the ring may have the failure twice. */
  async add(text: string, ttlMs: number): Promise<void> {
    this.ttlMs = ttlMs;
    const slot = await this.counter.update((record) => {
      const count = record?.count ?? 0;
      return { next: { ...record, v: 1, count: count + 1 }, result: count % this.length };
    });
    await this.session.write(this.keys[slot]!, text, ttlMs);
  }

  /** `add`, for a run that several replicas may find dead at once. Resolves to true for one of them. */
  async addOnce(runId: string, text: string, ttlMs: number): Promise<boolean> {
    this.ttlMs = ttlMs;
    const isFirst = await this.counter.update((record = { v: 1, count: 0 }) => {
      const { displaced = [] } = record;
      if (displaced.includes(runId)) return { result: false };
      const next = { ...record, displaced: [...displaced, runId].slice(-MOST_DISPLACED) };
      return { next, result: true };
    });
    if (isFirst) await this.add(text, ttlMs).catch(ignore);
    return isFirst;
  }
}
