// Schedulers disagree on what some expressions mean. Those are refused, with the spelling for each
// meaning, because a task that runs at the wrong time fails in silence.
import { show } from '../support/text.js';
import {
  checkCron,
  type CronFields,
  DAY_NAMES,
  FIELD_NAMES,
  FIELDS,
  joinCron,
  partsOf,
  splitCron,
  valuesOf,
} from './cron-syntax.js';
import { invalidSchedule } from './invalid-schedule.js';

const ANY = /^[*?]$/;
const YEAR = /^\d{4}\b/;
/** A number in the day of the week that is not a step, or the week of a `#`. */
const WEEKDAY_NUMBER = /(?<![/#\d])\d+/g;
const JENKINS_HASH = /(?<![A-Z])H(?![A-Z])(?:\((\d+)-(\d+)\))?(\/)?/g;

/** The fields of an expression that a user wrote. Throws unless it has one clear meaning. */
export function readExpression(expression: unknown): CronFields {
  const refuse = (problem: string | undefined): void => {
    if (problem) {
      throw invalidSchedule(`The cron expression ${show(expression)} is refused. ${problem}`);
    }
  };
  const parts = partsOf(expression);
  const text = typeof expression === 'string' ? expression.trim() : '';
  refuse(otherNotation(text) ?? eventBridge(parts) ?? extraParts(parts));

  const hasYear = parts.length === 7;
  const fields = splitCron(hasYear ? parts.slice(0, 6).join(' ') : expression);
  refuse(jenkinsHash(fields) ?? misplacedQuestionMark(fields));
  checkCron(fields);
  // Quartz always has a second, so five fields are a crontab's even with a `?`.
  if (hasYear || (fields.day === '?' && fields.second !== undefined)) {
    refuse(numberedWeekdays(fields));
  }
  refuse(bothDayFields(fields));
  return fields;
}

/** Text that other schedulers take in place of plain fields. */
function otherNotation(text: string): string | undefined {
  const [, zone, rest] = /^(?:CRON_)?TZ=(\S+)\s+(.*)/is.exec(text) ?? [];
  if (zone) {
    return `The zone is not part of the expression, as it is in Go. Write ${show(rest)} with the timezone ${show(zone)}.`;
  }
  const [, period] = /^@every\s(.*)/is.exec(text) ?? /^rate\((.*)\)$/is.exec(text) ?? [];
  if (period) {
    return `That is an interval of Go or EventBridge. Write (s) => s.every(${show(period.trim())}).`;
  }
  const [, inner] = /^cron\((.*)\)$/is.exec(text) ?? [];
  if (inner) return eventBridge(partsOf(inner)) ?? `Write only the fields: ${show(inner)}.`;
  if (!/^@reboot$/i.test(text)) return undefined;
  return `It names no time. To run at each start, call the method from Nest's onApplicationBootstrap().`;
}

/** EventBridge has six fields too, but the minute first, the year last and `?` in a day field. */
function eventBridge(parts: readonly string[]): string | undefined {
  const [minute, hour, day, month, dayOfWeek = '', year = ''] = parts;
  const isEventBridge = parts.length === 6 && (day === '?') !== (dayOfWeek === '?');
  if (!isEventBridge || !(year === '*' || YEAR.test(year))) return undefined;
  const fields = [minute, hour, day, month, withDayNames(dayOfWeek, 1)];
  return (
    `That is EventBridge's order, with the year last. Here six fields start with the second, ` +
    `and ? belongs in a day field only. Write ${show(fields.join(' ').replace('?', '*'))}, ` +
    `with the timezone 'UTC' unless the rule had another.${year === '*' ? '' : ` ${noYears(year)}`}`
  );
}

/** What follows the day of the week: a year, or the command of a crontab line. */
function extraParts(parts: readonly string[]): string | undefined {
  if (parts.length < 6) return undefined;
  const last = parts.at(-1)!;
  if (parts.length <= 7 && YEAR.test(last)) return noYears(last);
  if (parts.length === 6 || (parts.length === 7 && ANY.test(last))) return undefined;
  return (
    'It has too many fields. Write five, or six with the second first, ' +
    'and leave out any year, command or comment.'
  );
}

function noYears(year: string): string {
  return `A schedule cannot be limited to years (${year}). Leave that field out. Test the year in when().`;
}

function jenkinsHash(fields: CronFields): string | undefined {
  const example = { ...fields };
  for (const name of FIELD_NAMES) {
    example[name] &&= example[name].replace(JENKINS_HASH, (_, from, to, slash) => {
      if (slash) return from ? `${from}-${to}/` : '*/';
      return String(from ?? FIELDS[name].first);
    });
  }
  if (joinCron(example) === joinCron(fields)) return undefined;
  return (
    `H is Jenkins's way to spread the load. Choose the values, as in ${show(joinCron(example))}. ` +
    'Add jitter() to spread the starts.'
  );
}

/** Some schedulers read such a `?` as the time at which they started. */
function misplacedQuestionMark(fields: CronFields): string | undefined {
  const { second, minute, hour, month } = fields;
  if (![second, minute, hour, month].join().includes('?')) return undefined;
  return 'A ? belongs in a day field only. Write * for every value, or a number for one.';
}

/** A `?` or a year marks Quartz, where Sunday is 1. Spring and Go take `?` too, but Monday is 1. */
function numberedWeekdays(fields: CronFields): string | undefined {
  const { dayOfWeek } = fields;
  const numbers = dayOfWeek.match(WEEKDAY_NUMBER)?.map(Number) ?? [];
  if (numbers.length === 0 || numbers.includes(0)) return undefined;
  if (valuesOf('dayOfWeek', dayOfWeek).length === 7) return undefined;
  const [quartz, spring] = [1, 0].map((sunday) =>
    show(joinCron({ ...fields, dayOfWeek: withDayNames(dayOfWeek, sunday) })),
  );
  return (
    `Day 1 is Sunday in Quartz, and Monday in Spring and crontabs. Write the days by name: ` +
    `${quartz} for Quartz's meaning, or ${spring} for Spring's.`
  );
}

function withDayNames(dayOfWeek: string, sunday: number): string {
  return dayOfWeek.replace(WEEKDAY_NUMBER, (day) => DAY_NAMES[(Number(day) - sunday) % 7] ?? day);
}

/** Here a date need match only one day field. Some schedulers read these forms as asking for both. */
function bothDayFields(fields: CronFields): string | undefined {
  const { day, dayOfWeek } = fields;
  if (ANY.test(day) || ANY.test(dayOfWeek)) return undefined;
  const reason = whyBothMightApply(fields);
  if (reason === undefined) return undefined;
  const byWeekday = (text: string): string =>
    show(joinCron({ ...fields, day: '*', dayOfWeek: text }));
  const byDate = show(joinCron({ ...fields, dayOfWeek: '*' }));
  if (valuesOf('day', day).length === 31) return `${reason} Write ${byWeekday(dayOfWeek)}.`;
  if (valuesOf('dayOfWeek', dayOfWeek).length === 7) return `${reason} Write ${byDate}.`;
  const nth = asNthWeekdays(fields);
  const [days, weekdays] = [day.replace(/^[*?]/, '1-31'), dayOfWeek.replace(/^[*?]/, '0-7')];
  const either =
    fields.second === undefined
      ? show(joinCron({ ...fields, day: days, dayOfWeek: weekdays }))
      : `cron(${byDate}).days(${show(dayOfWeek)})`;
  return (
    `${reason} Use only one of the two. For dates that match both, write ` +
    `${nth ? byWeekday(nth) : `${byWeekday(dayOfWeek)} and test the date in when()`}. ` +
    `For dates that match either, write ${either}.`
  );
}

function whyBothMightApply({ second, day, dayOfWeek }: CronFields): string | undefined {
  if (/^[*?]/.test(day) || /^[*?]/.test(dayOfWeek)) {
    return 'When a day field starts with *, a crontab runs on dates that match both day fields, and other schedulers on dates that match either.';
  }
  if (second === undefined) return undefined;
  return 'Spring runs on dates that match both day fields, and other schedulers on dates that match either.';
}

/** `MON#2` for the Monday among days 8 to 14. */
function asNthWeekdays({ day, dayOfWeek }: CronFields): string | undefined {
  const nth = ((firstDayOfSeven(day) ?? NaN) + 6) / 7;
  const weekdays = valuesOf('dayOfWeek', dayOfWeek);
  if (!Number.isInteger(nth) || /[L#]/.test(dayOfWeek)) return undefined;
  return weekdays.map((weekday) => `${DAY_NAMES[weekday]}#${nth}`).join();
}

/** Where the field begins, if it is seven days in a row. */
function firstDayOfSeven(day: string): number | undefined {
  const days = valuesOf('day', day);
  return days.length === 7 && days[6] === days[0]! + 6 ? days[0] : undefined;
}
