import type { Versioned } from '../../coordination/record-format.js';
import type { Runtime } from '../../coordination/runtime.js';
import type { StoreSession } from '../../coordination/store-session.js';
import { type RecordKind, StoredRecord } from '../../coordination/stored-record.js';
import type { Timer } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import { DAY, SECOND } from '../../support/duration.js';

/** The latest stretch of time in which a handler had more due than room. */
interface BacklogRecord extends Versioned<1> {
  readonly since: number;
  readonly until: number;
}

const NOTE_GAP_MS = 5 * SECOND;
/** No occurrence is too late to start before this. */
const LEAST_LATENESS_MS = SECOND;

const backlogKind: RecordKind<BacklogRecord> = { version: 1, ttlMs: () => 35 * DAY };

/**
 * Knows since when a handler has been behind. Waiting for room makes no occurrence too late, and
 * the store keeps that time, so that a deploy in the middle of a backlog loses none either.
 */
export class Backlog {
  since: number | undefined;
  private readonly record: StoredRecord<BacklogRecord>;
  private timer: Timer | undefined;

  constructor(
    private readonly runtime: Pick<Runtime, 'clock' | 'key' | 'workload'>,
    session: StoreSession,
    handler: string,
  ) {
    this.record = new StoredRecord(session, runtime.key('backlog', handler), backlogKind);
  }

  /** For when a scan finds work, the oldest of which fell due at `dueAt`. */
  async begin(dueAt: number, now: number): Promise<void> {
    if (this.since !== undefined) return;
    const earlier = now - dueAt > LEAST_LATENESS_MS ? await this.record.read() : undefined;
    this.since = earlier && dueAt <= earlier.until + NOTE_GAP_MS ? earlier.since : Math.floor(now);
    this.planNote();
  }

  end(): void {
    this.since = undefined;
    this.timer?.cancel();
  }

  private planNote(): void {
    const { clock, workload } = this.runtime;
    this.timer = clock.setTimer(() => {
      this.planNote();
      workload.chore(this.note(this.since!)).catch(ignore);
    }, NOTE_GAP_MS);
  }

  private note(since: number): Promise<void> {
    return this.record.change((stored, now) => {
      const isSame = stored !== undefined && since <= stored.until + NOTE_GAP_MS;
      const first = isSame ? Math.min(stored.since, since) : since;
      return { ...stored, v: 1, since: first, until: Math.floor(now) };
    });
  }
}
