import { ignore } from '../../support/contain.js';
import { SECOND } from '../../support/duration.js';
import { MergingRecord } from '../merging-record.js';
import { type Demand, Limit, type LimitHost, type Permit } from './limit.js';
import { type RateRecord, SlidingWindow, UNUSED_RATE } from './rate-record.js';

/** A start as the store has it. */
interface Start {
  /** The store's time at which it is counted. */
  readonly at: number;
  readonly cost: number;
  /** Our monotonic time just before the write. */
  readonly askedAt: number;
  /** The store's time at the write. */
  readonly answeredAt: number;
}

/** For the way from our last look at the clock to the first line of the work. */
const SLACK_MS = 5;
/** The share of a span that may be given away to save the second write of a late start. */
const MOST_LEAD_SHARE = 0.02;

/**
 * At most so many starts in any span. Work starts a little after the write that lets it, so a start
 * is counted a little ahead, and counted again if it turns out later still.
 */
export class Rate extends Limit {
  readonly kind = 'rate';
  private readonly window: SlidingWindow;
  private readonly record: MergingRecord<RateRecord>;
  /** How long the last write took. */
  private tripMs = 0;

  constructor(locks: LimitHost, key: string, perMs: number) {
    super(locks, key);
    this.window = new SlidingWindow(perMs);
    this.record = new MergingRecord<RateRecord>(locks.session, key, {
      version: 1,
      ttlMs: (record, now) => Math.ceil(Math.max(this.window.endOf(record) - now, 0)) + SECOND,
    });
  }

  async take({ size, cost = 1 }: Demand): Promise<Permit | undefined> {
    for (;;) {
      const start = await this.count(size, cost);
      if (!start) return undefined;
      const cancel = (): Promise<void> => this.change((it) => this.without(it, start));
      // Its time must be corrected before its place can be given to another.
      const isStale = (): boolean => this.latestNow(start) >= start.at + this.window.perMs / 2;
      if (!isStale()) return { isStale, start: () => this.correct(start), cancel };
      await cancel();
    }
  }

  room(demand: Demand): number {
    const at = this.opensAt(demand) ?? this.session.now();
    return this.window.room(this.record.value ?? UNUSED_RATE, demand.size, at);
  }

  override opensAt({ size, cost = 1 }: Demand): number | undefined {
    const opensAt = this.window.opensAt(this.record.value ?? UNUSED_RATE, size - cost + 1);
    return opensAt > this.session.now() ? opensAt : undefined;
  }

  /** Ends a hold, and keeps the count. Resolves to whether there was one. */
  reset(): Promise<boolean> {
    return this.record.merge((record, now) => {
      const isHeld = (record?.heldUntil ?? 0) > now;
      return { next: isHeld ? { ...record!, heldUntil: 0 } : undefined, result: isHeld };
    });
  }

  /** Lets nothing start for `durationMs`. It never rejects. */
  holdBack(durationMs: number): Promise<void> {
    const until = Math.ceil(this.session.now() + durationMs);
    const held = (record: RateRecord = UNUSED_RATE) => ({
      next: { ...record, heldUntil: Math.max(record.heldUntil ?? 0, until) },
      result: undefined,
    });
    return this.locks.pendingWrites.send(() => this.record.merge(held));
  }

  private async count(max: number, cost: number): Promise<Start | undefined> {
    const counted = await this.record.merge((record = UNUSED_RATE, now, askedAt) => {
      if (this.window.opensAt(record, max - cost + 1) > now) return { result: undefined };
      const at = Math.ceil(now + this.leadMs());
      return { next: this.window.withStart(record, at, now, cost), result: { at, cost, askedAt } };
    });
    if (!counted) return undefined;
    this.tripMs = this.session.clock.monotonic() - counted.askedAt;
    return { ...counted, answeredAt: this.record.answeredAt };
  }

  private leadMs(): number {
    const { perMs } = this.window;
    const wanted = withSlack(4 * this.tripMs);
    return Math.max(Math.min(wanted, perMs * MOST_LEAD_SHARE), wanted - perMs / 2);
  }

  /** The latest that the store's clock can be now. It was read after we asked. */
  private latestNow({ askedAt, answeredAt }: Start): number {
    return answeredAt + withSlack(this.session.clock.monotonic() - askedAt);
  }

  private correct(start: Start): void {
    const at = Math.ceil(this.latestNow(start));
    if (at <= start.at) return;
    void this.change((record, now) =>
      this.window.withStart(this.without(record, start), at, now, start.cost),
    );
  }

  private without(record: RateRecord, { at, cost }: Start): RateRecord {
    return this.window.withoutStart(record, at, cost);
  }

  // It is not repeated, since a second removal would take away the start of another.
  private change(edit: (record: RateRecord, now: number) => RateRecord): Promise<void> {
    return this.locks.pendingWrites.send(() =>
      this.record
        .merge((record = UNUSED_RATE, now) => ({ next: edit(record, now), result: undefined }))
        .catch(ignore),
    );
  }
}

// On a test's clock no time passes, and a span then ends exactly when the test expects it to.
function withSlack(elapsedMs: number): number {
  return elapsedMs === 0 ? 0 : elapsedMs + SLACK_MS;
}
