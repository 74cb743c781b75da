import { isDate } from 'node:util/types';
import type { CalendarPool } from '../../calendar/calendar-pool.js';
import type { RecurrenceSpec } from '../../calendar/calendar-spec.js';
import type { Calendar } from '../../calendar/calendar.js';
import { readExpression } from '../../calendar/cron-dialects.js';
import { joinCron } from '../../calendar/cron-syntax.js';
import { invalidSchedule } from '../../calendar/invalid-schedule.js';
import { type Period, readPeriod } from '../../calendar/typed-dates.js';
import { readTimezone, readZone } from '../../calendar/zone.js';
import { type Duration, parseDuration, SECOND } from '../../support/duration.js';
import { SchedulingError } from '../../support/errors.js';
import { toJson } from '../../support/json.js';
import { checkOptions } from '../../support/options.js';
import { show } from '../../support/text.js';
import { CommonCalendars } from './common-calendars.js';

/** A `Date`, or text such as `'2027-03-01 9:00'`, which is read in the schedule's zone. */
export type Instant = Date | string;

/** Any text of 1 to 200 characters, all of which count. A number stands for its digits. */
export type ScheduleId = string | number | bigint;

/** When a stored schedule is due. It has exactly one of `cron`, `every` and `at`. */
export interface ScheduleSpec<Data = unknown> {
  readonly cron?: string | null | undefined;
  /** At least a second. It counts from `startAt` or, with none, from the Unix epoch. */
  readonly every?: Duration | null | undefined;
  /** Makes it a timer, which runs once. */
  readonly at?: Instant | null | undefined;
  /** The default is the module's. */
  readonly timezone?: string | null | undefined;
  /** Up to 16 kB of JSON for the handler. */
  readonly data?: Data | undefined;
  /** No occurrence is earlier. */
  readonly startAt?: Instant | null | undefined;
  /** No occurrence is later. A date with no time includes its whole day. */
  readonly endAt?: Instant | null | undefined;
  /** The most runs, not counting those by hand. */
  readonly limit?: number | null | undefined;
}

/** What limits a calendar. Times are in epoch milliseconds. */
export interface Bounds {
  readonly startAt?: number | undefined;
  readonly endAt?: number | undefined;
  readonly limit?: number | undefined;
}

/** A spec that has been checked. */
export interface CheckedSpec extends Bounds {
  readonly calendar: Calendar;
  /** As JSON text. */
  readonly data: string | undefined;
}

export const SPEC_FIELDS = ['cron', 'every', 'at', 'timezone', 'data', 'startAt', 'endAt', 'limit'];
/** It is stored again with each claim, and with each renewal of a lease. */
const LARGEST_DATA_BYTES = 16_000;
const LONGEST_TEXT = 200;
const LAST_INSTANT = Date.UTC(10_000, 0) - 1;
const BUILDER_CALL = /\b(when|jitter|monthly|onApplicationBootstrap)\(\)|\.(every|days)\(/;

/** Checks specs, which may be anybody's input. Each refusal is worded for whoever typed it. */
export class SpecReader {
  private readonly common = new CommonCalendars();

  constructor(
    private readonly defaultTimezone: string,
    private readonly calendars: CalendarPool,
  ) {}

  read(spec: ScheduleSpec, now: number): CheckedSpec {
    try {
      checkOptions('A schedule', spec, SPEC_FIELDS);
      const timezone = isGiven(spec.timezone) ? spec.timezone : this.defaultTimezone;
      const periodOf = (field: 'at' | 'startAt' | 'endAt'): Period | undefined =>
        isGiven(spec[field]) ? readInstant(field, spec[field], timezone, now) : undefined;
      const [startAt, endAt] = [periodOf('startAt')?.first, periodOf('endAt')?.last];
      checkFieldsFit(spec);
      const calendar = this.calendarOf(spec, timezone, periodOf('at')?.first, startAt);
      return { calendar, startAt, endAt, limit: readLimit(spec.limit), data: readData(spec.data) };
    } catch (error) {
      // Callers tell a tenant's mistake from an outage by this one code.
      throw error instanceof SchedulingError
        ? invalidSchedule(withoutCodeAdvice(error.message))
        : error;
    }
  }

  private calendarOf(spec: ScheduleSpec, timezone: string, at?: number, startAt = 0): Calendar {
    const make = (recurrence: RecurrenceSpec): Calendar =>
      this.calendars.fromSpec({ ...recurrence, timezone: readTimezone(timezone) });
    if (at !== undefined) return make({ at });
    if (isGiven(spec.every)) return make(readInterval(spec.every, startAt));

    const { cron } = spec;
    return this.common.get({ cron, timezone }, () =>
      make({ cron: joinCron(readExpression(cron)) }),
    );
  }
}

export function readId(value: unknown): string {
  const id = Number.isSafeInteger(value) || typeof value === 'bigint' ? String(value) : value;
  const isText = typeof id === 'string' && id.length > 0 && id.length <= LONGEST_TEXT;
  // Half of a surrogate pair has no form in UTF-8, so a store could not tell two such ids apart.
  if (isText && !/\p{Cs}/u.test(id)) return id;
  throw invalidSchedule(
    `The id of a schedule must be text of 1 to ${LONGEST_TEXT} characters, not ${show(value)}.`,
  );
}

/** Drops the sentences that name a method of the builder, which a tenant has no way to call. */
function withoutCodeAdvice(message: string): string {
  const sentences = message.split(/(?<=\.) (?=[A-Z])/);
  return sentences.filter((sentence) => !BUILDER_CALL.test(sentence)).join(' ');
}

/** A form sends a field that was left empty, and a database row has it as null. */
function isGiven<T>(value: T | null | undefined): value is T {
  return value !== undefined && value !== null && (typeof value !== 'string' || /\S/.test(value));
}

function checkFieldsFit(spec: ScheduleSpec): void {
  const given = (fields: (keyof ScheduleSpec)[]): string[] =>
    fields.filter((field) => isGiven(spec[field])).map((field) => `"${field}"`);
  const kinds = given(['cron', 'every', 'at']);
  if (kinds.length !== 1) {
    const found = kinds.length === 0 ? 'none' : kinds.join(' and ');
    throw invalidSchedule(`A schedule needs one of "cron", "every" and "at", but has ${found}.`);
  }
  const [bound] = isGiven(spec.at) ? given(['startAt', 'endAt', 'limit']) : [];
  if (bound) throw invalidSchedule(`A schedule with "at" runs once, so it takes no ${bound}.`);
  for (const field of ['cron', 'every', 'timezone'] as const) checkLength(field, spec[field]);
}

function checkLength(field: string, value: unknown): void {
  if (typeof value !== 'string' || value.length <= LONGEST_TEXT) return;
  throw invalidSchedule(
    `"${field}" has ${value.length} characters, and the most is ${LONGEST_TEXT}.`,
  );
}

function readInterval(value: unknown, startAt: number): RecurrenceSpec {
  const every = parseDuration('"every"', value);
  if (every >= SECOND) return { every, offset: startAt % every };
  throw invalidSchedule(`"every" is ${show(value)}, and the shortest period is a second.`);
}

export function readInstant(field: string, value: unknown, timezone: string, now: number): Period {
  checkLength(field, value);
  const time = isDate(value) ? value.getTime() : NaN;
  const period =
    typeof value === 'string'
      ? readPeriod(`"${field}"`, value, readZone(readTimezone(timezone)), Math.floor(now))
      : { first: time, last: time };
  if (period.first > 0 && period.last <= LAST_INSTANT) return period;
  throw invalidSchedule(
    `"${field}" is ${show(value)}. It must be a date from 1970 to 9999, such as '2027-03-01 14:30'.`,
  );
}

function readLimit(value: unknown): number | undefined {
  if (!isGiven(value)) return undefined;
  const limit = typeof value === 'string' ? Number(value) : value;
  if (Number.isSafeInteger(limit) && (limit as number) >= 1) return limit as number;
  throw invalidSchedule(`"limit" is ${show(value)}. It must be a whole number of runs, 1 or more.`);
}

function readData(data: unknown): string | undefined {
  if (data === undefined) return undefined;
  return toJson(data, {
    code: 'INVALID_SCHEDULE',
    what: 'The "data" of a schedule',
    mostBytes: LARGEST_DATA_BYTES,
    advice: 'Store an id, and keep the rest in your database.',
  });
}
