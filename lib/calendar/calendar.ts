import { DAY } from '../support/duration.js';
import { SEARCH_LIMIT } from './cron-days.js';
import { type DailyWindow, DailyWindows, describeWindow } from './daily-windows.js';
import type { Rhythm } from './rhythm.js';
import { endOfBlock, type Offsets, type Zone } from './zone-offsets.js';

const END_OF_TIME = Date.UTC(200_000, 0);

/** The instants at which a schedule falls due: a rhythm, in a zone, within daily windows. */
export class Calendar {
  private readonly openHours: DailyWindows | undefined;
  private lastFrom = Infinity;
  private lastAnswer = Infinity;
  private words: string | undefined;

  constructor(
    private readonly rhythm: Rhythm,
    private readonly zone: Zone,
    private readonly windows: readonly DailyWindow[],
  ) {
    this.openHours = windows.length > 0 ? new DailyWindows(windows) : undefined;
  }

  /**
   * Equal for equal schedules, however they were written. Stores keep a hash of it, so its format
   * must not change. It is built on each read.
   */
  get key(): string {
    return [this.rhythm.key, this.zone.name, this.openHours?.edges ?? 0].join(' ');
  }

  /** Five or six cron fields, or an interval such as `every 90s`. */
  get expression(): string {
    return this.rhythm.expression;
  }

  /** An IANA name, or a fixed offset such as `+05:30`. */
  get timezone(): string {
    return this.zone.name;
  }

  /** The first occurrence strictly after `instant`, in epoch milliseconds, or `Infinity`. */
  nextAfter(instant: number): number {
    if (!(instant >= this.lastFrom && instant < this.lastAnswer)) {
      this.lastAnswer = this.firstFrom(Math.floor(instant) + 1);
      this.lastFrom = instant;
    }
    return this.lastAnswer;
  }

  /** The schedule in words, such as `At 02:30, only on Monday`. */
  describe(): string {
    this.words ??= [this.rhythm.describe(), ...this.windows.map(describeWindow)].join(', ');
    return this.words;
  }

  /** Walks through stretches of time in which the zone's offset is constant. */
  private firstFrom(start: number): number {
    const limit = Math.min(start + SEARCH_LIMIT, END_OF_TIME);
    let from = start;
    while (from < limit) {
      const offsets = this.zone.offsetsAround(from);
      const hasChanged = from >= offsets.changeAt;
      const offset = hasChanged ? offsets.after : offsets.before;
      const end = hasChanged ? endOfBlock(from) : offsets.changeAt;
      const due =
        hasChanged && this.rhythm.isFixedTime
          ? this.firstFixedTime(from, offsets)
          : this.rhythm.firstFrom(from, offset);

      if (due < end) {
        const opensAt = this.firstOpenTime(due + offset) - offset;
        if (opensAt === due) return due;
        from = Math.min(opensAt, end);
      } else {
        from = this.skipTowards(due, from, end);
      }
    }
    return Infinity;
  }

  /** `wallTime` itself if the schedule is open then, or a later time before which it is closed. */
  private firstOpenTime(wallTime: number): number {
    const onOpenDay = this.rhythm.firstOpenTime?.(wallTime) ?? wallTime;
    return this.openHours?.firstFrom(onOpenDay) ?? onOpenDay;
  }

  /** A time that the clocks skip runs as they change. One that they repeat does not run again. */
  private firstFixedTime(from: number, { before, changeAt, after }: Offsets): number {
    const firstNewTime = changeAt + before - after;
    const searchFrom = from === changeAt ? firstNewTime : Math.max(from, firstNewTime);
    return Math.max(this.rhythm.firstFrom(searchFrom, after), changeAt);
  }

  /**
   * Where to go on when nothing is due from `from` to `end`. Another offset moves a time of day by
   * less than two days, and cannot turn the clocks back behind `from` once a day has passed.
   */
  private skipTowards(due: number, from: number, end: number): number {
    return end - from >= DAY ? Math.max(end, due - 2 * DAY) : end;
  }
}
