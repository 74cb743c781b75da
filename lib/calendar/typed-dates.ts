import { isDate } from 'node:util/types';
import { DAY, HOUR, MINUTE, parseDuration, SECOND } from '../support/duration.js';
import { SchedulingError } from '../support/errors.js';
import { show, tidyText } from '../support/text.js';
import { invalidSchedule } from './invalid-schedule.js';
import { readTimeOfDay, startOfDay } from './time-of-day.js';
import { MONTHS } from './words.js';
import type { Zone } from './zone-offsets.js';
import { readTypedZone } from './zone.js';

/** A `Date`, or text such as `'2027-03-01 9:00'`, which is read in the schedule's zone. */
export type Instant = Date | string;

/** A month, a day or an instant, by its first and last millisecond. */
export interface Period {
  readonly first: number;
  readonly last: number;
  /** The time that was typed for `first`, if the clocks skip it. */
  readonly wallTime?: number;
}

/** The start of a message about the value. It is costly, and so made only for a refusal. */
type Subject = () => string;

/** The same on the wall clock: instants plus their zone's offset. */
type WallPeriod = Period;

const MONTH_NAMES = MONTHS.map((name) => name.toLowerCase());
const LONGEST_TEXT = 200;
const LAST_INSTANT = Date.UTC(10_000, 0) - 1;

/** A date, then a time of day, then its zone if it has one. */
const WITH_TIME =
  /^(?<date>.+?)(?:(?<=\d)t|,? (?:at )?)(?<time>\d\d?(?:(?::\d\d){1,2}(?: ?[ap]m)?| ?[ap]m))(?<fraction>[.,]\d+)? ?(?<zone>\S+)?$/;

const DATE_FORMS = [
  /^(?<year>\d{4})[-/.](?<month>\d\d?)(?:[-/.](?<day>\d\d?))?$/,
  /^(?<year>\d{4})(?<month>\d\d)(?<day>\d\d)$/,
  /^(?<day>\d\d?)\. ?(?<month>\d\d?)\. ?(?<year>\d{4})$/,
  /^(?:(?<day>\d\d?)(?:st|nd|rd|th|\.)?[ -])?(?<month>[a-z]{3,})[.,]?[ -](?<year>\d{4})$/,
  /^(?<month>[a-z]{3,})\.? (?<day>\d\d?)(?:st|nd|rd|th)?,? (?<year>\d{4})$/,
];
const PLAIN =
  /^([2-9]\d{3})-(0[1-9]|1[0-2])-(\d\d)(?:[T ]([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:\.(\d{3}))?)?(Z)?)?$/;
const DAY_OR_MONTH_FIRST = /^(\d\d?)[-/](\d\d?)[-/](\d{4})$/;

/** Reads the value of an option. A date or time that names no zone of its own is in `zone`. */
export function readPeriod(option: string, typed: string, zone: Zone, now: number): Period {
  const plain = readPlain(typed, zone);
  if (plain) return plain;
  const text = tidyText(typed);
  if (/^now$/i.test(text)) return instant(now);
  if (/ ago$/i.test(text)) {
    return instant(now - parseDuration(option, text.slice(0, -' ago'.length)));
  }

  const subject = (): string => `${option} is ${show(typed)}`;
  const parts: Partial<Record<string, string>> = WITH_TIME.exec(text.toLowerCase())?.groups ?? {};
  const ownZone = parts.zone ? readTypedZone(parts.zone === 'z' ? 'UTC' : parts.zone) : zone;
  const today = startOfDay(ownZone.wallTimeOf(now));
  const { first, last } = readDate(subject, parts.date ?? text.toLowerCase(), today);
  if (parts.time === undefined) return periodOf({ first, last }, zone);
  if (last - first >= DAY) throw notADate(subject);
  const fraction = Math.floor(Number(parts.fraction?.replace(',', '.') ?? 0) * SECOND);
  return periodAt(first + readTime(subject, parts.time) + fraction, ownZone, ownZone === zone);
}

/** `readPeriod` for a part of a schedule, which may be anything. */
export function readInstant(what: string, value: unknown, zone: Zone, now: number): Period {
  const isText = typeof value === 'string' && value.length <= LONGEST_TEXT;
  const period = isText
    ? readPeriod(what, value, zone, Math.floor(now))
    : instant(isDate(value) ? value.getTime() : NaN);
  if (period.first > 0 && period.last <= LAST_INSTANT) return period;
  throw invalidSchedule(
    `${what} is ${show(value)}. It must be a date from 1970 to 9999, such as '2027-03-01 14:30'.`,
  );
}

/** The midnight that begins one date, as a wall time. An instant is refused: its date depends on the zone. */
export function readDay(what: string, value: unknown, today: number): number {
  const subject = (): string => `${what} is ${show(value)}`;
  const isText = typeof value === 'string' && value.length <= LONGEST_TEXT;
  const text = isText ? tidyText(value).toLowerCase() : '';
  const date = text && !WITH_TIME.test(text) && readDate(subject, text, startOfDay(today));
  if (date && date.first >= 0 && date.last - date.first < DAY) return date.first;
  throw invalidSchedule(`${subject()}. Write one day as text with no time, such as '2027-12-24'.`);
}

/** From the start of one period to the end of another. One that is under way counts as far as it has got. */
export function rangeOver(start: Period, end: Period, now: number): { from: Date; to: Date } {
  const to = end.first <= now ? Math.min(end.last, now) : end.last;
  return { from: new Date(start.first), to: new Date(to) };
}

/** Such as `2027-03-01 02:00:00`. */
export function formatInZone(at: number, zone: Zone): string {
  return new Date(zone.wallTimeOf(at)).toISOString().slice(0, 19).replace('T', ' ');
}

/** The usual forms, `2027-03-01 9:00` and ISO 8601 in UTC, in a fraction of the time that the others take. */
function readPlain(text: string, zone: Zone): Period | undefined {
  const [, year, month, day, hour, minute, second = 0, ms = 0, utc] = PLAIN.exec(text) ?? [];
  const date = Date.UTC(Number(year), Number(month) - 1, Number(day));
  if (new Date(date).getUTCDate() !== Number(day)) return undefined;
  if (hour === undefined) return periodOf(wholeDay(date), zone);
  const time = Number(hour) * HOUR + Number(minute) * MINUTE + Number(second) * SECOND + Number(ms);
  return utc ? instant(date + time) : periodAt(date + time, zone);
}

function readDate(subject: Subject, text: string, today: number): WallPeriod {
  if (text === 'today') return wholeDay(today);
  if (text === 'yesterday') return wholeDay(today - DAY);
  const fields = DATE_FORMS.find((form) => form.test(text))?.exec(text)?.groups;
  const { year, month = '', day } = fields ?? readEitherOrder(subject, text);
  const monthIndex = /^\d/.test(month)
    ? Number(month) - 1
    : MONTH_NAMES.findIndex((name) => name.startsWith(month));
  const first = Date.UTC(Number(year), monthIndex, Number(day ?? 1));
  // `Date` turns 30 February into a day of March, and the year 27 into 1927.
  const found = new Date(first);
  if (found.getUTCMonth() !== monthIndex || found.getUTCFullYear() !== Number(year)) {
    throw notADate(subject);
  }
  return day ? wholeDay(first) : { first, last: Date.UTC(Number(year), monthIndex + 1) - 1 };
}

/** Takes `25/03/2027` and `03/25/2027`, which each have one meaning. */
function readEitherOrder(subject: Subject, text: string): Partial<Record<string, string>> {
  const [, one, other, year] = DAY_OR_MONTH_FIRST.exec(text) ?? [];
  if (!one || !other) throw notADate(subject);
  if (Number(one) > 12) return { year, month: other, day: one };
  if (Number(other) > 12 || Number(one) === Number(other)) return { year, month: one, day: other };
  const [a, b] = [one.padStart(2, '0'), other.padStart(2, '0')];
  throw new SchedulingError(
    'INVALID_OPTION',
    `${subject()}, where the day or the month could come first. ` +
      `Write ${year}-${b}-${a} or ${year}-${a}-${b}.`,
  );
}

function readTime(subject: Subject, text: string): number {
  try {
    return readTimeOfDay('', text);
  } catch {
    throw notADate(subject);
  }
}

/** As for a schedule, a time that the clocks skip is when they change, and one that they repeat is the first. */
function instantOf(wallTime: number, zone: Zone): number {
  const estimate = wallTime - zone.offsetsAround(wallTime).before;
  // The offsets hold for a day back, so this covers a change on either side of the estimate.
  const { before, changeAt, after } = zone.offsetsAround(estimate + 12 * HOUR);
  return wallTime - before < changeAt ? wallTime - before : Math.max(wallTime - after, changeAt);
}

function periodOf({ first, last }: WallPeriod, zone: Zone): Period {
  return Object.assign(periodAt(first, zone), { last: instantOf(last + 1, zone) - 1 });
}

function periodAt(wallTime: number, zone: Zone, isOwnZone = true): Period {
  const at = instantOf(wallTime, zone);
  const isSkipped = isOwnZone && zone.wallTimeOf(at) !== wallTime;
  return isSkipped ? { first: at, last: at, wallTime } : instant(at);
}

function instant(at: number): Period {
  return { first: at, last: at };
}

function wholeDay(first: number): WallPeriod {
  return { first, last: first + DAY - 1 };
}

function notADate(subject: Subject): SchedulingError {
  return new SchedulingError(
    'INVALID_OPTION',
    `${subject()}, which is not a date. Write one such as 2027-03-01, '2027-03-01 14:30', ` +
      `'1 March 2027', yesterday or '3 days ago'.`,
  );
}
