import { hash } from 'node:crypto';
import { DAY } from '../support/duration.js';
import type { CalendarSpec } from './calendar-spec.js';
import { type DailyWindow, DailyWindows, describeWindow } from './daily-windows.js';
import { describeExcept } from './excepted-dates.js';
import { RecentAnswers } from './recent-answers.js';
import { type Recurrence, SEARCH_LIMIT } from './recurrence.js';
import { SingleDate } from './single-date.js';
import { startOfDay } from './time-of-day.js';
import { endOfBlock, type Offsets, type Zone } from './zone-offsets.js';

const END_OF_TIME = Date.UTC(200_000, 0);

/** The instants at which a schedule falls due: a recurrence, in a zone, less some hours and dates. */
export class Calendar {
  private readonly openHours: DailyWindows | undefined;
  private readonly answers = new RecentAnswers();
  private words: string | undefined;
  private knownSpec: CalendarSpec | undefined;
  private knownIdentity: string | undefined;
  private knownHash: string | undefined;

  constructor(
    private readonly recurrence: Recurrence,
    private readonly zone: Zone,
    private readonly windows: readonly DailyWindow[] = [],
    private readonly except: readonly number[] = [],
  ) {
    this.openHours = windows.length > 0 ? new DailyWindows(windows) : undefined;
  }

  /**
   * Equal for equal schedules, however they were written. Stores keep a hash of it, so its format
   * must not change. It is built on each read.
   */
  get key(): string {
    const { recurrence, zone, openHours, except } = this;
    return [recurrence.key, zone.name, openHours?.edges ?? 0, ...except].join(' ');
  }

  /** The hash of `key` that stores keep. */
  get keyHash(): string {
    this.knownHash ??= hash('sha256', Buffer.from(this.key, 'utf16le'), 'base64url').slice(0, 8);
    return this.knownHash;
  }

  /**
   * Equal for two spellings of the same instants, such as `0 9 * * MON` in `Asia/Calcutta` and
   * `0 9 * * 1` in `Asia/Kolkata`, or every minute in any two zones.
   */
  get identity(): string {
    const { recurrence, zone, openHours, except } = this;
    return (this.knownIdentity ??= [
      recurrence.identityIn(zone),
      ...(openHours ? [openHours.edges, zone.canonicalName] : []),
      ...(except.length > 0 ? ['except', except, zone.canonicalName] : []),
    ].join(' '));
  }

  /** The calendar as JSON, from which `CalendarPool.fromSpec` makes it again. */
  get spec(): CalendarSpec {
    const { recurrence, timezone, windows, except } = this;
    return (this.knownSpec ??= Object.assign(
      {},
      recurrence.spec,
      { timezone },
      windows.length > 0 ? { windows } : undefined,
      except.length > 0 ? { except } : undefined,
    ));
  }

  /** Whether it names times of day, rather than repeating through the hours. */
  get isFixedTime(): boolean {
    return this.recurrence.isFixedTime;
  }

  /** Whether it is due at one instant only. */
  get isOnce(): boolean {
    return this.recurrence instanceof SingleDate;
  }

  /** Five or six cron fields, a recurrence rule, or an interval such as `every 90s`. */
  get expression(): string {
    return this.recurrence.expression;
  }

  /** An IANA name, or a fixed offset such as `+05:30`. */
  get timezone(): string {
    return this.zone.name;
  }

  /** The first occurrence strictly after `instant`, in epoch milliseconds, or `Infinity`. */
  nextAfter(instant: number): number {
    return (
      this.answers.find(instant) ??
      this.answers.add(instant, this.firstFrom(Math.floor(instant) + 1))
    );
  }

  /** Whether `instant` satisfies every `between` and `unlessBetween`. */
  allows(instant: number): boolean {
    if (this.openHours === undefined) return true;
    const wallTime = this.zone.wallTimeOf(instant);
    return this.openHours.firstFrom(wallTime) === wallTime;
  }

  /** The schedule in words, such as `At 02:30, only on Monday`. */
  describe(): string {
    const { recurrence, zone, windows, except } = this;
    return (this.words ??= [
      recurrence.describe(zone),
      ...windows.map(describeWindow),
      ...(except.length > 0 ? [describeExcept(except)] : []),
    ].join(', '));
  }

  /** Tells it from another in a message, as `0 2 * * * (Europe/Berlin)` does. */
  get label(): string {
    const needsWords = 'start' in this.spec || this.except.length > 0;
    return `${needsWords ? this.describe() : this.expression} (${this.timezone})`;
  }

  /** Walks through stretches of time in which the zone's offset is constant. */
  private firstFrom(start: number): number {
    if (this.isOnce && !this.openHours) return this.recurrence.firstFrom(start, 0);
    const limit = Math.min(start + SEARCH_LIMIT, END_OF_TIME);
    let from = start;
    while (from < limit) {
      const offsets = this.zone.offsetsAround(from);
      const hasChanged = from >= offsets.changeAt;
      const offset = hasChanged ? offsets.after : offsets.before;
      const end = hasChanged ? endOfBlock(from) : offsets.changeAt;
      const due =
        hasChanged && this.recurrence.isFixedTime
          ? this.firstFixedTime(from, offsets)
          : this.recurrence.firstFrom(from, offset);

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
    const onOpenDay = this.recurrence.firstOpenTime?.(wallTime) ?? wallTime;
    if (this.except.includes(Math.floor(onOpenDay / DAY))) return startOfDay(onOpenDay) + DAY;
    return this.openHours?.firstFrom(onOpenDay) ?? onOpenDay;
  }

  /** A time that the clocks skip runs as they change. One that they repeat does not run again. */
  private firstFixedTime(from: number, { before, changeAt, after }: Offsets): number {
    const firstNewTime = changeAt + before - after;
    const searchFrom = from === changeAt ? firstNewTime : Math.max(from, firstNewTime);
    return Math.max(this.recurrence.firstFrom(searchFrom, after), changeAt);
  }

  /**
   * Where to go on when nothing is due from `from` to `end`. Another offset moves a time of day by
   * less than two days, and cannot turn the clocks back behind `from` once a day has passed.
   */
  private skipTowards(due: number, from: number, end: number): number {
    return end - from >= DAY ? Math.max(end, due - 2 * DAY) : end;
  }
}
