import { SECOND } from '../../support/duration.js';
import { MergingRecord } from '../merging-record.js';
import type { Versioned } from '../record-format.js';
import type { StoreSession } from '../store-session.js';
import type { RecordKind } from '../stored-record.js';

type Booking = readonly [name: string, until: number];

interface BookingRecord extends Versioned<1> {
  readonly booked: readonly Booking[];
}

/** Work that was called and never comes keeps its place this long. */
const BOOKING_MS = 5 * SECOND;
/** It keeps the record small under a limit with thousands of places. */
const MOST_BOOKED = 256;

const bookingKind: RecordKind<BookingRecord> = { version: 1, ttlMs: () => BOOKING_MS };

/**
 * The places of a limit that are promised to work on its way, so that one free place is not promised
 * twice. It only saves wasted starts: the limit itself decides who runs.
 */
export class Bookings {
  private readonly record: MergingRecord<BookingRecord>;

  constructor(session: StoreSession, key: string) {
    this.record = new MergingRecord(session, key, bookingKind);
  }

  refresh(): Promise<void> {
    return this.record.refresh();
  }

  /** How many were last seen, besides those of `names`. */
  countOthers(names: readonly string[]): number {
    return others(this.record.value, names, this.record.session.now()).length;
  }

  /** Books as many of `names` as fit in `room`, in order, and resolves to their number. */
  book(names: readonly string[], room: number): Promise<number> {
    return this.record.merge((record, now) => {
      const kept = others(record, names, now);
      const fitting = names.slice(0, Math.max(Math.min(room, MOST_BOOKED) - kept.length, 0));
      if (fitting.length === 0) return { result: 0 };
      const added = fitting.map((name): Booking => [name, Math.floor(now) + BOOKING_MS]);
      return { next: { ...record, v: 1, booked: [...kept, ...added] }, result: fitting.length };
    });
  }

  cancel(names: readonly string[]): Promise<void> {
    return this.record.merge((record, now) => {
      const isBooked = record?.booked.some(([name]) => names.includes(name));
      const next = isBooked ? { ...record!, booked: others(record, names, now) } : undefined;
      return { next, result: undefined };
    });
  }
}

function others(
  record: BookingRecord | undefined,
  names: readonly string[],
  now: number,
): Booking[] {
  return record?.booked.filter(([name, until]) => until > now && !names.includes(name)) ?? [];
}
