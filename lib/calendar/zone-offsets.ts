import { DAY, HOUR, MINUTE, SECOND } from '../support/duration.js';

/** A zone's offsets from UTC around an instant, in milliseconds. */
export interface Offsets {
  readonly before: number;
  /** The first instant with the offset `after`, or `-Infinity` if the clocks do not change. */
  readonly changeAt: number;
  readonly after: number;
}

/**
 * Offsets are looked up for a block of days at once. No zone changes its clocks twice within six
 * days, so a block and the day before it hold at most one change.
 */
const BLOCK = 4 * DAY;
const MAX_REMEMBERED_BLOCKS = 10_000;
/** A year in the past, on which all recent versions of the time zone database agree. */
const TYPICAL_YEAR = Date.UTC(2024, 0);
const TRAILING_OFFSET = /([+-])(\d\d):(\d\d)(?::(\d\d))?$/;

/** The first instant for which the answer of `offsetsAround(instant)` no longer holds. */
export function endOfBlock(instant: number): number {
  return (Math.floor(instant / BLOCK) + 1) * BLOCK;
}

/** Reads the `+05:30` that `text` ends in. A plain `GMT` is zero. */
export function parseOffset(text: string): number {
  const [, sign, hours = 0, minutes = 0, seconds = 0] = TRAILING_OFFSET.exec(text) ?? [];
  const size = Number(hours) * HOUR + Number(minutes) * MINUTE + Number(seconds) * SECOND;
  return sign === '-' ? -size : size;
}

/** A time zone that remembers its offsets, because asking `Intl` costs more than all the rest. */
export class Zone {
  private readonly blocks = new Map<number, Offsets>();
  private steady: Offsets | undefined;
  private year: Offsets[] | undefined;

  constructor(
    readonly name: string,
    private readonly offsetAt: (instant: number) => number,
    /** The same for every name of the zone. */
    readonly canonicalName = name,
  ) {}

  /** The zone's offsets and clock changes in one year, which stands for all years. */
  get typicalYear(): readonly Offsets[] {
    if (this.year === undefined) {
      const days = Array.from({ length: 366 }, (_, day) => TYPICAL_YEAR + day * DAY);
      this.year = [...new Set(days.map((day) => this.offsetsAround(day)))];
    }
    return this.year;
  }

  /** The instant plus the zone's offset at that instant. */
  wallTimeOf(instant: number): number {
    const { before, changeAt, after } = this.offsetsAround(instant);
    return instant + (instant >= changeAt ? after : before);
  }

  /** Holds from a day before `instant` until `endOfBlock(instant)`. */
  offsetsAround(instant: number): Offsets {
    const block = Math.floor(instant / BLOCK);
    let offsets = this.blocks.get(block);
    if (offsets === undefined) {
      if (this.blocks.size >= MAX_REMEMBERED_BLOCKS) this.blocks.clear();
      offsets = this.measure(block * BLOCK - DAY, (block + 1) * BLOCK);
      this.blocks.set(block, offsets);
    }
    return offsets;
  }

  private measure(start: number, end: number): Offsets {
    const before = this.offsetAt(start);
    const after = this.offsetAt(end);
    if (before !== after) return { before, changeAt: this.findChange(start, end, before), after };
    if (this.steady?.after !== after) this.steady = { before, changeAt: -Infinity, after };
    return this.steady;
  }

  private findChange(start: number, end: number, before: number): number {
    while (end - start > SECOND) {
      const middle = start + Math.floor((end - start) / SECOND / 2) * SECOND;
      if (this.offsetAt(middle) === before) start = middle;
      else end = middle;
    }
    return end;
  }
}
