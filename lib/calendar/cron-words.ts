// The words come from the values that the fields allow, never from how they were written. A step
// starts over with its field, so `*/45` is not "every 45 minutes".
import { HOUR, MINUTE, SECOND } from '../support/duration.js';
import type { CronDays, NamedDates, NthWeekday } from './cron-days.js';
import { formatTimeOfDay } from './time-of-day.js';
import {
  every,
  joinWithAnd,
  list,
  listMonths,
  listWeekdays,
  position,
  runsOf,
  WEEKDAYS,
} from './words.js';

type Values = readonly number[];

/** What the three time fields allow, each in order. */
interface Times {
  readonly hours: Values;
  readonly minutes: Values;
  readonly seconds: Values;
}

const LONGEST_LIST = 6;

/** Clauses such as `only on Monday`. There are none if every day is allowed. */
export function describeDays({ dates, months }: CronDays): string[] {
  const clauses = dates ? [describeDates(dates)] : [];
  if (months.length < 12) clauses.push(`only in ${listMonths(months)}`);
  return clauses;
}

/** Such as `at 02:30`, or `every 5 minutes` and `between 09:00 and 17:55`. */
export function timeClauses(times: Times): string[] {
  const { hours, minutes, seconds } = times;
  if (seconds.length === 1 && hours.length * minutes.length <= LONGEST_LIST) {
    const all: string[] = [];
    for (const hour of hours) {
      for (const minute of minutes) all.push(clock(hour, minute, seconds[0]!));
    }
    return [`at ${joinWithAnd(all)}`];
  }
  const hourStep = stepOf(hours, 24);
  if (isZero(seconds) && isZero(minutes)) {
    return hourStep ? [every(hourStep, 'hour')] : ['every hour', describeHours(times)];
  }
  return [...describeHour(times), ...(hourStep === 1 ? [] : [describeHours(times)])];
}

/** What happens within each allowed hour. */
function describeHour({ hours, minutes, seconds }: Times): string[] {
  const ofHour = hours.length === 24 ? 'of every hour' : 'of the hour';
  const minuteWords = `${numbered('minute', minutes)} ${ofHour}`;
  if (isZero(seconds)) {
    const step = stepOf(minutes, 60);
    return [step ? every(step, 'minute') : `at ${minuteWords}`];
  }
  const step = stepOf(seconds, 60);
  const secondWords = `at ${numbered('second', seconds)}`;
  if (minutes.length === 60) {
    return [step ? every(step, 'second') : `${secondWords} of every minute`];
  }
  return [step ? every(step, 'second') : secondWords, `during ${minuteWords}`];
}

function describeHours({ hours, minutes, seconds }: Times): string {
  if (runsOf(hours).length > 1) return `during ${numbered('hour', hours)}`;
  const [first, last] = [0, -1].map((at) => clock(hours.at(at)!, minutes.at(at)!, seconds.at(at)!));
  return `between ${first} and ${last}`;
}

function describeDates(dates: NamedDates): string {
  const ofMonth = [
    ...(dates.days.length > 0 ? [numbered('day', dates.days)] : []),
    ...dates.nearestWeekdays.map((day) => `the weekday nearest day ${day}`),
    ...(dates.lastDay ? ['the last day'] : []),
    ...(dates.lastWeekday ? ['the last weekday'] : []),
    ...new Set(dates.nthWeekdays.map(describeNth)),
  ].map((words) => `on ${words} of the month`);
  if (dates.weekdays.length === 0) return ofMonth.join(' and ');

  const fromMonday = dates.weekdays.map((weekday) => weekday || 7).sort();
  const weekdays = listWeekdays(dates.weekdays);
  if (ofMonth.length > 0) return `${ofMonth.join(' and ')} and also on every ${weekdays}`;
  return fromMonday.length > 2 && runsOf(fromMonday).length === 1
    ? weekdays
    : `only on ${weekdays}`;
}

function describeNth({ weekday, nth }: NthWeekday): string {
  return `the ${position(nth)} ${WEEKDAYS[weekday]}`;
}

/** `minute 5`, `minutes 0 and 45`, or `minutes 0, 7, 14, ..., 56`. */
function numbered(unit: string, values: Values): string {
  if (values.length === 1) return `${unit} ${values[0]}`;
  const step = values[1]! - values[0]!;
  const isSeries = step > 1 && values.every((value, index) => value === values[0]! + index * step);
  if (!isSeries || values.length <= LONGEST_LIST) return `${unit}s ${list(values, String)}`;
  return `${unit}s ${values.slice(0, 3).join(', ')}, ..., ${values.at(-1)}`;
}

/** The gap between values that start at 0 and divide `size` evenly, if they do. */
function stepOf(values: Values, size: number): number | undefined {
  const step = size / values.length;
  return values.length > 1 && values.every((value, i) => value === i * step) ? step : undefined;
}

function isZero(values: Values): boolean {
  return values.length === 1 && values[0] === 0;
}

function clock(hour: number, minute: number, second: number): string {
  return formatTimeOfDay(hour * HOUR + minute * MINUTE + second * SECOND);
}
