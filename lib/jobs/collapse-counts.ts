import { keysIn } from '../coordination/keys.js';
import { decodeRecord, type Versioned } from '../coordination/record-format.js';
import type { Runtime } from '../coordination/runtime.js';
import { type RecordKind, StoredRecord } from '../coordination/stored-record.js';
import type { Timer } from '../support/clock.js';
import { outsideContext } from '../support/context.js';
import { DAY, SECOND } from '../support/duration.js';

/** Apps with different namespaces can share a queue, so a queue's records have their own. */
export const queueKey = keysIn('bullmq');

interface CountRecord extends Versioned<1> {
  readonly count: number;
  /** When the count began. One that version 0.1 began does not say. */
  readonly since?: number;
}

const FLUSH_AFTER_MS = 5 * SECOND;
const countKind: RecordKind<CountRecord> = { version: 1, ttlMs: () => 365 * DAY };

/** Counts collapsed dispatches in memory, and adds them to the default store now and then. */
export class CollapseCounts {
  private unsent = new Map<string, number>();
  private timer: Timer | undefined;
  private flushed: Promise<unknown> = Promise.resolve();

  constructor(private readonly runtime: Runtime) {
    runtime.workload.stopping.addEventListener('abort', () => this.flush());
  }

  add(key: string, count = 1): void {
    this.unsent.set(key, (this.unsent.get(key) ?? 0) + count);
    if (this.runtime.workload.isStopping) this.flush();
    else this.timer ??= this.runtime.clock.setTimer(() => this.flush(), FLUSH_AFTER_MS);
  }

  /** The cluster's counts, with all of this process's. */
  async read(keys: readonly string[]): Promise<(CountRecord | undefined)[]> {
    if (keys.length === 0) return [];
    this.flush();
    await this.flushed;
    const { values, now } = await this.runtime.backend().session.read(keys);
    return values.map((text, index) =>
      text === undefined ? undefined : decodeRecord(countKind, keys[index]!, text, now),
    );
  }

  private flush(): void {
    this.timer?.cancel();
    this.timer = undefined;
    if (this.unsent.size > 0) {
      const sent = this.flushed.then(() => outsideContext(() => this.sendAll()));
      this.flushed = this.runtime.workload.track(sent);
    }
  }

  private sendAll(): Promise<unknown> {
    const { unsent } = this;
    this.unsent = new Map();
    return Promise.all([...unsent].map(([key, count]) => this.send(key, count)));
  }

  private async send(key: string, count: number): Promise<void> {
    const record = new StoredRecord<CountRecord>(this.runtime.backend().session, key, countKind);
    try {
      await record.change((stored, now) =>
        stored
          ? { ...stored, count: stored.count + count }
          : { v: 1, count, since: Math.floor(now) },
      );
    } catch {
      if (!this.runtime.workload.isStopping) this.add(key, count);
    }
  }
}
