import { Cache } from '../../calendar/cache.js';
import { readCalendarInterval } from '../../calendar/calendar-interval.js';
import type { CalendarPool } from '../../calendar/calendar-pool.js';
import type { CalendarSpec, RecurrenceSpec } from '../../calendar/calendar-spec.js';
import type { Calendar } from '../../calendar/calendar.js';
import { readExpression } from '../../calendar/cron-dialects.js';
import { joinCron } from '../../calendar/cron-syntax.js';
import { formatDays, readExcept } from '../../calendar/excepted-dates.js';
import { invalidSchedule } from '../../calendar/invalid-schedule.js';
import { readRule } from '../../calendar/rule-input.js';
import { type Instant, type Period, readInstant } from '../../calendar/typed-dates.js';
import type { Zone } from '../../calendar/zone-offsets.js';
import { readTypedZone, readZone } from '../../calendar/zone.js';
import { DAY, type Duration, HOUR, parseDuration, SECOND } from '../../support/duration.js';
import { SchedulingError } from '../../support/errors.js';
import { toJson } from '../../support/json.js';
import { checkOptions } from '../../support/options.js';
import { show } from '../../support/text.js';

/** Any text of 1 to 200 characters, all of which count. A number stands for its digits. */
export type ScheduleId = string | number | bigint;

/** When a stored schedule is due. It has exactly one of `cron`, `rrule`, `every` and `at`. */
export interface ScheduleSpec<Data = unknown> {
  readonly cron?: string | null | undefined;
  /** A recurrence rule of RFC 5545. `startAt` is its DTSTART. */
  readonly rrule?: string | null | undefined;
  /**
   * At least a second. It counts from `startAt`, and then days, weeks, months and years are those
   * of the calendar. With no `startAt` it is a fixed period since the Unix epoch.
   */
  readonly every?: Duration | null | undefined;
  /** Makes it a timer, which runs once. */
  readonly at?: Instant | null | undefined;
  /** Dates of its zone on which it does not run, such as `['2027-12-24']`. */
  readonly except?: readonly string[] | null | undefined;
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

/** A spec as it is stored. It is safe to send as JSON, and means the same wherever it is set again. */
export interface PlainSpec {
  /** One of these four is set. */
  readonly cron: string | null;
  readonly rrule: string | null;
  readonly every: Duration | null;
  readonly at: string | null;
  readonly except: string[] | null;
  readonly timezone: string;
  readonly startAt: string | null;
  readonly endAt: string | null;
  readonly limit: number | null;
}

/** The part of a spec that says when, apart from its end. */
interface Times {
  readonly recurrence: RecurrenceSpec;
  readonly zone: Zone;
  readonly startAt: number | undefined;
  readonly except?: readonly string[];
}

const KINDS = ['cron', 'rrule', 'every', 'at'] as const;
const RECURRING_ONLY = ['except', 'startAt', 'endAt', 'limit'] as const;
export const SPEC_FIELDS = [...KINDS, 'timezone', 'data', ...RECURRING_ONLY];
/** It is stored again with each claim, and with each renewal of a lease. */
const LARGEST_DATA_BYTES = 16_000;
const LONGEST_TEXT = 200;
const MONTHS = /[Mm][Oo]|^[\d\s]*M\s*$/;
const BUILDER_CALL = /\b(when|jitter|monthly|onApplicationBootstrap)\(\)|\.(every|days)\(/;

/** Spares parsing, since most tenants choose among the same few times. */
const expressions = new Cache<string>();

/** Checks specs, which may be anybody's input. Each refusal is worded for whoever typed it. */
export class SpecReader {
  constructor(
    private readonly defaultTimezone: string,
    private readonly calendars: CalendarPool,
  ) {}

  read(spec: ScheduleSpec, now: number): CheckedSpec {
    try {
      checkOptions('A schedule', spec, SPEC_FIELDS);
      checkFieldsFit(spec);
      const times = this.timesOf(spec, now);
      const endAt = isGiven(spec.endAt)
        ? readInstant('"endAt"', spec.endAt, times.zone, now)
        : undefined;
      return {
        calendar: this.calendars.fromSpec(calendarSpecOf(times, spec.except, now)),
        startAt: times.startAt,
        endAt: endAt?.last,
        limit: readLimit(spec.limit),
        data: readData(spec.data),
      };
    } catch (error) {
      // Callers tell a tenant's mistake from an outage by this one code.
      throw error instanceof SchedulingError
        ? invalidSchedule(withoutCodeAdvice(error.message))
        : error;
    }
  }

  private timesOf(spec: ScheduleSpec, now: number): Times {
    const { defaultTimezone } = this;
    const timezone = isGiven(spec.timezone) ? spec.timezone : undefined;
    const startAt = isGiven(spec.startAt) ? spec.startAt : undefined;
    if (isGiven(spec.rrule)) {
      return readRule(spec.rrule, { startAt, timezone, defaultTimezone, now });
    }

    const zone = readTypedZone(timezone ?? defaultTimezone);
    const start = startAt === undefined ? undefined : readInstant('"startAt"', startAt, zone, now);
    return { recurrence: readRecurrence(spec, zone, start, now), zone, startAt: start?.first };
  }
}

export function plainSpec(calendar: Calendar, { startAt, endAt, limit }: Bounds): PlainSpec {
  const { spec, expression, timezone } = calendar;
  return {
    cron: 'cron' in spec ? expression : null,
    rrule: 'rrule' in spec ? expression : null,
    every: periodOf(calendar, startAt),
    at: 'at' in spec ? expression : null,
    except: spec.except ? formatDays(spec.except) : null,
    timezone,
    startAt: startAt === undefined ? null : formatStart(spec, startAt),
    endAt: endAt === undefined ? null : new Date(endAt).toISOString(),
    limit: limit ?? null,
  };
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
  if (typeof value === 'string') return value.trim() !== '';
  return value !== undefined && value !== null && !(Array.isArray(value) && value.length === 0);
}

function checkFieldsFit(spec: ScheduleSpec): void {
  const kinds = KINDS.filter((field) => isGiven(spec[field]));
  if (kinds.length !== 1) {
    const found = kinds.map((field) => `"${field}"`).join(' and ') || 'none';
    throw invalidSchedule(
      `A schedule needs one of "cron", "rrule", "every" and "at", but has ${found}.`,
    );
  }
  const extra = isGiven(spec.at) && RECURRING_ONLY.find((field) => isGiven(spec[field]));
  if (extra) throw invalidSchedule(`A schedule with "at" runs once, so it takes no "${extra}".`);
  for (const field of ['cron', 'every', 'timezone'] as const) checkLength(field, spec[field]);
}

function checkLength(field: string, value: unknown): void {
  if (typeof value !== 'string' || value.length <= LONGEST_TEXT) return;
  throw invalidSchedule(
    `"${field}" has ${value.length} characters, and the most is ${LONGEST_TEXT}.`,
  );
}

function readRecurrence(
  { cron, every, at }: ScheduleSpec,
  zone: Zone,
  start: Period | undefined,
  now: number,
): RecurrenceSpec {
  if (isGiven(at)) return { at: readInstant('"at"', at, zone, now).first };
  if (isGiven(every)) return readInterval(every, zone, start);
  const read = (): string => joinCron(readExpression(cron));
  return { cron: typeof cron === 'string' ? expressions.get(cron, read) : read() };
}

function readInterval(value: unknown, zone: Zone, start: Period | undefined): RecurrenceSpec {
  const onCalendar = typeof value === 'string' ? readCalendarInterval(value) : undefined;
  if (onCalendar && start) {
    return { ...onCalendar, start: start.wallTime ?? zone.wallTimeOf(start.first) };
  }
  if (typeof value === 'string' && MONTHS.test(value)) {
    throw invalidSchedule(
      `"every" is ${show(value)}. For months, give a "startAt" and a whole number, as in '3 months'. ` +
        `For minutes, write '3m'.`,
    );
  }
  const every = parseDuration('"every"', value);
  if (every < SECOND) {
    throw invalidSchedule(`"every" is ${show(value)}, and the shortest period is a second.`);
  }
  return start ? { every, offset: start.first % every, inHours: every % DAY === 0 } : { every };
}

function calendarSpecOf(times: Times, dates: unknown, now: number): CalendarSpec {
  const { recurrence, zone, except: own = [] } = times;
  const spec = Object.assign(recurrence, { timezone: zone.name });
  if (!isGiven(dates) && own.length === 0) return spec;
  const lists = isGiven(dates) ? [own, dates] : [own];
  return { ...spec, except: readExcept('"except"', lists, zone.wallTimeOf(now)) };
}

/** With a start, days would be read as those of the calendar. So a fixed period is given in hours. */
function periodOf({ spec, expression }: Calendar, startAt: number | undefined): Duration | null {
  const isFixedDays = 'every' in spec && spec.every % DAY === 0 && startAt !== undefined;
  if (isFixedDays) return `${spec.every / HOUR}h`;
  return 'every' in spec || 'unit' in spec ? expression.slice('every '.length) : null;
}

/** A start that the clocks skip is given in local time, since no instant has its time of day. */
function formatStart(spec: CalendarSpec, startAt: number): string {
  const isSkipped = 'start' in spec && readZone(spec.timezone).wallTimeOf(startAt) !== spec.start;
  return isSkipped
    ? new Date(spec.start).toISOString().slice(0, -1)
    : new Date(startAt).toISOString();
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
