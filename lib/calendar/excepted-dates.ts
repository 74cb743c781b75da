import { DAY } from '../support/duration.js';
import { show } from '../support/text.js';
import { invalidSchedule } from './invalid-schedule.js';
import { formatDate } from './time-of-day.js';
import { readDay } from './typed-dates.js';
import { joinWithAnd } from './words.js';

/** They are stored again with each claim. */
const MOST_DATES = 1000;
const MOST_NAMED = 3;

/** Reads lists of dates, as days since 1970 in order. `today` is a wall time. */
export function readExcept(what: string, lists: readonly unknown[], today: number): number[] {
  let count = 0;
  for (const dates of lists) {
    if (!Array.isArray(dates)) {
      throw invalidSchedule(
        `${what} is ${show(dates)}. It must be a list, such as ['2027-12-24'].`,
      );
    }
    count += dates.length;
  }
  checkNumberOfDates(what, count);
  // A form sends a row that was left empty.
  const given = lists.flat().filter((date) => typeof date !== 'string' || /\S/.test(date));
  const days = given.map((date) => readDay(`A date in ${what}`, date, today) / DAY);
  return [...new Set(days)].sort((a, b) => a - b);
}

export function checkNumberOfDates(what: string, count: number): void {
  if (count <= MOST_DATES) return;
  throw invalidSchedule(`${what} has ${count} dates, and the most is ${MOST_DATES}.`);
}

export function formatDays(days: readonly number[]): string[] {
  return days.map((day) => formatDate(day * DAY));
}

export function describeExcept(days: readonly number[]): string {
  if (days.length <= MOST_NAMED) return `except on ${joinWithAnd(formatDays(days))}`;
  const [first, last] = formatDays([days[0]!, days.at(-1)!]);
  return `except on ${days.length} dates from ${first} to ${last}`;
}
