// A rule as people give it: typed by hand, or pasted from a calendar with its DTSTART and EXDATE.
import { DAY, MINUTE, SECOND } from '../support/duration.js';
import { show, tidyText } from '../support/text.js';
import type { RuleSpec } from './calendar-spec.js';
import { checkNumberOfDates } from './excepted-dates.js';
import { invalidSchedule } from './invalid-schedule.js';
import { RuleRecurrence } from './rule-recurrence.js';
import { parseRule, type Rule, timesADay } from './rule-syntax.js';
import { formatDate, formatTimeOfDay } from './time-of-day.js';
import { type Period, readInstant } from './typed-dates.js';
import type { Zone } from './zone-offsets.js';
import { readTypedZone } from './zone.js';

/** What is given beside a rule. */
interface RuleSettings {
  readonly startAt: unknown;
  readonly timezone: string | undefined;
  readonly defaultTimezone: string;
  readonly now: number;
}

interface TypedRule {
  readonly recurrence: RuleSpec;
  readonly zone: Zone;
  readonly startAt: number;
  /** The dates of its EXDATE lines. */
  readonly except: string[];
}

/** A date of a DTSTART or an EXDATE line, with the zone that the line names. */
interface LineDate {
  readonly name: string;
  readonly text: string;
  readonly zone: Zone | undefined;
}

const LONGEST_RULE = 500;
/** With room for as many EXDATE lines as a schedule may have dates. */
const LONGEST_TEXT = 60_000;
const CLEAN = /^FREQ=[A-Z\d]+(?:;(?:UNTIL=[A-Z\d]+|(?!UNTIL)[A-Z\d]+=[A-Z\d,-]+))*$/;
const BEFORE_LINE = /(?:^|\s)(?=(?:DTSTART|RRULE|EXDATE) ?[;:])/gi;
const LINE = /^([A-Z-]+)((?:;[^:]*)?):(.*)$/;
const DATE = /^(\d{4})-?(\d\d)-?(\d\d)(?:T(\d\d):?(\d\d)(?::?(\d\d))?(?:\.0+)?(Z)?)?$/;

export function readRule(typed: unknown, settings: RuleSettings): TypedRule {
  const { text, dates } = splitLines(typed);
  checkLength('The rule', text, LONGEST_RULE);
  const rule = parseRule(text);
  const [dtstart, again] = dates.filter(({ name }) => name === 'DTSTART');
  if (again) throw invalidSchedule('The rule has DTSTART twice. Keep one.');
  const zone = zoneOf(dtstart, settings);
  const { first: startAt, wallTime: start = zone.wallTimeOf(startAt) } = startOf(
    dtstart,
    zone,
    settings,
  );
  const recurrence = { rrule: text, start, until: untilOf(rule, start, zone) };
  const exdates = dates.filter(({ name }) => name === 'EXDATE');
  checkNumberOfDates("The rule's EXDATE", exdates.length);
  return {
    recurrence,
    zone,
    startAt,
    except: exdates.map((date) => exceptedBy(date, rule, start, zone)),
  };
}

/** The rule in its clean form, and the dates of the other lines. */
function splitLines(typed: unknown): { text: string; dates: LineDate[] } {
  if (typeof typed !== 'string') {
    throw invalidSchedule(`The rule is ${show(typed)}. It must be text, such as FREQ=WEEKLY.`);
  }
  checkLength('The rule with its dates', typed, LONGEST_TEXT);
  if (CLEAN.test(typed)) return { text: typed, dates: [] };
  // A calendar file breaks a long line anywhere, and begins the rest with a space.
  const unfolded = typed
    .replace(/\\r|\\n/g, '\n')
    .replace(BEFORE_LINE, '\n')
    .replace(/\r?\n[ \t](?=\S)/g, '');
  const parts: string[] = [];
  const dates: LineDate[] = [];
  for (const untidy of unfolded.split(/[\r\n]+/)) {
    const line = tidyText(untidy)
      .toUpperCase()
      .replace(/ ?([;:=,]) ?/g, '$1');
    const [, name = 'RRULE', parameters = '', value = line] = LINE.exec(line) ?? [];
    if (name === 'RRULE') parts.push(...value.split(';').filter(Boolean));
    else dates.push(...datesOfLine(name, parameters, value));
  }
  const text = parts
    .join(';')
    .replace(/(?<=UNTIL=)[^;]*/, (date) => date.replace(/[-:]|\.0+/g, ''));
  return { text, dates };
}

function datesOfLine(name: string, parameters: string, value: string): LineDate[] {
  if (name !== 'DTSTART' && name !== 'EXDATE') {
    throw invalidSchedule(
      `The rule has the line ${show(name)}. Only DTSTART, RRULE and EXDATE lines are taken.`,
    );
  }
  const [, tzid] = /;TZID="?([^;"]*)/.exec(parameters) ?? [];
  const zone = tzid === undefined ? undefined : readTypedZone(tzid);
  const texts = value.split(',').filter((text, index) => text || index === 0);
  return texts.map((text) => ({ name, text, zone }));
}

function zoneOf(dtstart: LineDate | undefined, { timezone, defaultTimezone }: RuleSettings): Zone {
  if (timezone === undefined && dtstart?.zone) return dtstart.zone;
  const zone = readTypedZone(timezone ?? (dtstart?.text.endsWith('Z') ? 'UTC' : defaultTimezone));
  if (!dtstart?.zone || dtstart.zone.canonicalName === zone.canonicalName) return zone;
  throw invalidSchedule(
    `The rule's DTSTART is in ${dtstart.zone.name}, but the timezone is ${zone.name}. Keep one.`,
  );
}

function startOf(
  dtstart: LineDate | undefined,
  zone: Zone,
  { startAt, now }: RuleSettings,
): Period {
  const own = dtstart && readDate('DTSTART', dtstart.text, zone);
  const given = startAt === undefined ? own : readInstant('"startAt"', startAt, zone, now);
  if (!given) {
    throw invalidSchedule(`A rule needs "startAt", such as '2027-03-01 9:00', or a DTSTART line.`);
  }
  if (!own || own.first === given.first) return given;
  throw invalidSchedule(
    `The rule's DTSTART is ${dtstart.text}, but "startAt" is ${show(startAt)}. Keep one.`,
  );
}

/** The last wall time that COUNT or UNTIL allows, so that no later search has to count. */
function untilOf(rule: Rule, start: number, zone: Zone): number | undefined {
  if (rule.UNTIL !== undefined) return lastWallTime(rule.UNTIL, zone);
  if (rule.COUNT === undefined) return undefined;
  const recurrence = new RuleRecurrence(rule, start);
  let last = start - 1;
  for (let count = 0; count < rule.COUNT; count++) {
    const next = recurrence.firstFrom(last + 1, 0);
    if (next === Infinity) return undefined;
    last = next;
  }
  return last;
}

function lastWallTime(text: string, zone: Zone): number {
  const instant = readDate('UNTIL', text, zone).last;
  const { before, changeAt, after } = zone.offsetsAround(instant);
  // Once the clocks have gone back, the first pass of the repeated times lies behind.
  const last =
    instant < changeAt ? instant + before : Math.max(instant + after, changeAt + before - 1);
  return Math.floor(last / SECOND) * SECOND + SECOND - 1;
}

/** A whole day is left out, which is what a time means only if it is the rule's one time of day. */
function exceptedBy({ text, zone: own }: LineDate, rule: Rule, start: number, zone: Zone): string {
  const isWholeDay = !text.includes('T');
  const { first, wallTime = zone.wallTimeOf(first) } = readDate(
    'EXDATE',
    text,
    isWholeDay ? zone : (own ?? zone),
  );
  const date = new Date(start);
  const [hour = date.getUTCHours()] = rule.BYHOUR ?? [];
  const [minute = date.getUTCMinutes()] = rule.BYMINUTE ?? [];
  const isItsTime = Math.floor((wallTime % DAY) / MINUTE) === hour * 60 + minute;
  if (isWholeDay || (isItsTime && timesADay(rule) === 1)) return formatDate(wallTime);
  throw invalidSchedule(
    `The rule's EXDATE ${text} is ${formatTimeOfDay(wallTime)} in ${zone.name}, which is not its one ` +
      `time of day. Only whole days can be left out, so give the date alone.`,
  );
}

function readDate(name: string, text: string, zone: Zone): Period {
  const [, year, month, day, hour, minute, second = '00', utc = ''] = DATE.exec(text) ?? [];
  if (year === undefined) {
    throw invalidSchedule(
      `The rule's ${name} is ${show(text)}. Write a date as 20270301, or with a time as 20270301T090000.`,
    );
  }
  const time = hour === undefined ? '' : `T${hour}:${minute}:${second}${utc}`;
  return readInstant(`The rule's ${name}`, `${year}-${month}-${day}${time}`, zone, 0);
}

function checkLength(what: string, text: string, most: number): void {
  if (text.length <= most) return;
  throw invalidSchedule(`${what} has ${text.length} characters, and the most is ${most}.`);
}
