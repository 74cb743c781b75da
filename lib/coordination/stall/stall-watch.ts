import type { SchedulingStore } from '../../stores/store.js';
import { Alarm } from '../../support/alarm.js';
import type { Clock } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import { MINUTE, SECOND } from '../../support/duration.js';
import type { Log } from '../../support/log.js';
import { messageOf } from '../../support/text.js';
import { StoreSession } from '../store-session.js';
import { StoredRecord } from '../stored-record.js';
import type { Extension } from './job-locks.js';
import { SharedTimes } from './shared-times.js';
import { signOfLife, stallFormat, type StallRecord } from './stall-record.js';

/** What the stall thread is told about the leases of one namespace. */
export interface WatchOrder {
  readonly key: string;
  readonly usualLeaseMs: number;
  readonly maxStallMs: number;
  /** Set if the leases are BullMQ's locks on jobs, which no stall record would keep. */
  readonly extension?: Extension;
  /** The memory of a `SharedTimes`. */
  readonly memory: SharedArrayBuffer;
}

/** What a watch runs on. `clock` must read as the main thread's does, and go on while that is blocked. */
export interface WatchHost {
  readonly clock: Clock;
  readonly log: Log;
  openStore(): Promise<SchedulingStore>;
}

const TURNS_PER_LEASE = 8;
const LONGEST_PAUSE_MS = SECOND;
/** A longer lease leaves time to load the driver, which most processes then never pay for. */
const LOAD_AHEAD_BELOW_MS = 10 * SECOND;
/** A session says what an outage means for the main thread, which is not what it means here. */
const SILENCE: Log = { log: ignore, warn: ignore, error: ignore };

/** The stall thread's work: while renewals are overdue, it writes that the process is alive. */
export class StallWatch {
  private readonly times: SharedTimes;
  private readonly alarm: Alarm;
  private record: StoredRecord<StallRecord> | undefined;
  private ttlMs = 0;
  private warnedAt = -Infinity;
  private isOutdated = false;
  private isStopped = false;

  constructor(
    private readonly order: WatchOrder,
    private readonly host: WatchHost,
  ) {
    this.times = new SharedTimes(order.memory);
    this.alarm = new Alarm(host.clock);
  }

  /** Rejects if the store cannot be opened. An outage only costs the writes that it hits. */
  async run(): Promise<void> {
    const { clock } = this.host;
    while (!this.isStopped) {
      if (this.isOutdated) await this.discardStore();
      const startedAt = clock.monotonic();
      const shortestMs = this.times.get('shortestLeaseMs');
      if (this.isNeeded || shortestMs < LOAD_AHEAD_BELOW_MS) this.record ??= await this.open();
      if (this.record && this.isNeeded) await this.tryToWrite(this.record);
      else await this.record?.session.store.close?.();
      const pauseMs = Math.min(shortestMs / TURNS_PER_LEASE, LONGEST_PAUSE_MS);
      await this.alarm.sleep(startedAt + pauseMs - clock.monotonic());
    }
  }

  /** For when a shorter lease than any before has begun. */
  wake(): void {
    this.alarm.ring();
  }

  /** For when the host would open the store with other credentials. */
  reopen(): void {
    this.isOutdated = true;
    this.alarm.ring();
  }

  stop(): void {
    this.isStopped = true;
    this.alarm.ring();
  }

  private get isNeeded(): boolean {
    const { times, host, order } = this;
    const now = host.clock.monotonic();
    return now >= times.get('overdueAt') && now < times.get('renewedAt') + order.maxStallMs;
  }

  private async open(): Promise<StoredRecord<StallRecord>> {
    const { clock, openStore } = this.host;
    const session = new StoreSession(await openStore(), clock, SILENCE);
    return new StoredRecord(session, this.order.key, { ...stallFormat, ttlMs: () => this.ttlMs });
  }

  private async discardStore(): Promise<void> {
    this.isOutdated = false;
    await this.record?.session.close();
    this.record = undefined;
  }

  private async tryToWrite(record: StoredRecord<StallRecord>): Promise<void> {
    const { clock, log } = this.host;
    try {
      await this.write(record);
    } catch (error) {
      if (clock.monotonic() - this.warnedAt < MINUTE) return;
      this.warnedAt = clock.monotonic();
      log.warn(
        `Locks are overdue for renewal, and their thread cannot keep them. ${messageOf(error)}`,
      );
    }
  }

  // A swap, unlike a plain write, shows when the store has lost the key, and so the locks with it.
  private async write(record: StoredRecord<StallRecord>): Promise<void> {
    const { times, order, host } = this;
    const ttlMs = (this.ttlMs = Math.max(times.get('longestLeaseMs'), order.usualLeaseMs));
    const { at, askedAt, isFirst } = await record.update((stored, now, askedAt) => {
      const next = signOfLife(stored, Math.floor(now), order.usualLeaseMs);
      return { next, result: { at: next.at, askedAt, isFirst: stored === undefined } };
    });
    // Others count from the time in the record, which can be behind the store's at the write.
    const behindMs = Math.max(record.answeredAt - at, 0);
    const confirmedAt = host.clock.monotonic();
    times.noteWrite({ at: askedAt - behindMs, confirmedAt, ttlMs, isFirst });
  }
}
