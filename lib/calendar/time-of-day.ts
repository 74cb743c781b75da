import { DAY, HOUR, MINUTE, SECOND } from '../support/duration.js';
import { show, tidyText } from '../support/text.js';
import { invalidSchedule } from './invalid-schedule.js';

const TIME = /^(\d\d?)(?::([0-5]?\d)(?::([0-5]?\d))?)?\s*(?:([ap])\.?m\.?)?$/;

/** Milliseconds since midnight for `'8:05'`, `'13'`, `'17:00:30'` or `'1:30pm'`. */
export function readTimeOfDay(method: string, value: unknown): number {
  const text = typeof value === 'string' ? tidyText(value).toLowerCase() : '';
  const [, hours, minutes = 0, seconds = 0, half] = TIME.exec(text) ?? [];
  const hour = half === undefined ? Number(hours) : fromTwelveHourClock(Number(hours), half);
  if (hour < 24) return hour * HOUR + Number(minutes) * MINUTE + Number(seconds) * SECOND;
  throw invalidSchedule(
    `${method}() got ${show(value)}, which is not a time of day. ` +
      `Write one from '0:00' to '23:59', or with am or pm as in '1:30pm'.`,
  );
}

function fromTwelveHourClock(hour: number, half: string): number {
  if (hour < 1 || hour > 12) return NaN;
  return (hour % 12) + (half === 'p' ? 12 : 0);
}

/** `08:05`, or `08:05:30` when the seconds matter. */
export function formatTimeOfDay(time: number): string {
  const minutes = `${twoDigits((time / HOUR) % 24)}:${twoDigits((time / MINUTE) % 60)}`;
  return time % MINUTE < SECOND ? minutes : `${minutes}:${twoDigits((time / SECOND) % 60)}`;
}

/** Such as `2027-03-01`. */
export function formatDate(wallTime: number): string {
  const date = new Date(wallTime);
  return `${date.getUTCFullYear()}-${twoDigits(date.getUTCMonth() + 1)}-${twoDigits(date.getUTCDate())}`;
}

function twoDigits(number: number): string {
  return String(Math.floor(number)).padStart(2, '0');
}

/** The months since January 1970. */
export function monthOf(wallTime: number): number {
  const date = new Date(wallTime);
  return (date.getUTCFullYear() - 1970) * 12 + date.getUTCMonth();
}

/** The midnight at or before a wall time, which is an instant plus its zone's offset. */
export function startOfDay(wallTime: number): number {
  return Math.floor(wallTime / DAY) * DAY;
}
