import type { Versioned } from '../record-format.js';

/** Starts that were close together, all counted as if they were at the latest of their times. */
type Bucket = readonly [at: number, count: number];

export interface RateRecord extends Versioned<1> {
  /** Oldest first. */
  readonly starts: readonly Bucket[];
  /** Nothing starts before this. */
  readonly heldUntil?: number;
}

export const UNUSED_RATE: RateRecord = { v: 1, starts: [] };

/** It bounds the record whatever the rate, and costs a backlog a hundredth of the rate at most. */
const BUCKETS_PER_SPAN = 100;

/** The starts within the last `perMs`, as pure functions of a record. */
export class SlidingWindow {
  private readonly bucketMs: number;

  constructor(readonly perMs: number) {
    this.bucketMs = perMs / BUCKETS_PER_SPAN;
  }

  room(record: RateRecord, max: number, now: number): number {
    if ((record.heldUntil ?? 0) > now) return 0;
    const used = this.recent(record, now).reduce((sum, [, count]) => sum + count, 0);
    return Math.max(max - used, 0);
  }

  /** When there will next be room. It is in the past if there is some. */
  opensAt({ starts, heldUntil = 0 }: RateRecord, max: number): number {
    let newer = 0;
    const lastInTheWay = starts.findLast(([, count]) => (newer += count) >= max);
    return Math.max(lastInTheWay ? lastInTheWay[0] + this.perMs : 0, heldUntil);
  }

  /** When the record stops mattering. */
  endOf({ starts, heldUntil = 0 }: RateRecord): number {
    return Math.max((starts.at(-1)?.[0] ?? 0) + this.perMs, heldUntil);
  }

  withStart(record: RateRecord, at: number, now: number, cost = 1): RateRecord {
    const starts = this.recent(record, now);
    const index = this.indexOf(starts, at);
    const [latest, count] = starts[index] ?? [at, 0];
    if (index === -1) starts.splice(starts.findLastIndex(([time]) => time < at) + 1, 0, [at, cost]);
    else starts[index] = [Math.max(latest, at), count + cost];
    return { ...record, starts };
  }

  withoutStart(record: RateRecord, at: number, cost = 1): RateRecord {
    const index = this.indexOf(record.starts, at);
    if (index === -1) return record;
    const [latest, count] = record.starts[index]!;
    const rest: Bucket[] = count > cost ? [[latest, count - cost]] : [];
    return { ...record, starts: record.starts.toSpliced(index, 1, ...rest) };
  }

  private recent({ starts }: RateRecord, now: number): Bucket[] {
    return starts.filter(([at]) => at + this.perMs > now);
  }

  private indexOf(starts: readonly Bucket[], at: number): number {
    const bucket = Math.floor(at / this.bucketMs);
    return starts.findLastIndex(([time]) => Math.floor(time / this.bucketMs) === bucket);
  }
}
