import ms from 'ms';
import { SchedulingError } from './errors.js';
import { checkValue } from './options.js';
import { show } from './text.js';

/** A length of time with its unit, such as `'500ms'`, `'30s'`, `'2 hours'` or `'1h 30m'`. */
export type Duration = string;

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const SHORTEST_LEASE_MS = 100;
const BETWEEN_PARTS = /(?<=[a-z])\s*(?=\d)/i;
const AMOUNT_AND_UNIT = /^[\d.].*[a-z]$/is;
const MONTHS = /(?<![\d.])([\d.]+)\s*(M|[Mm][Oo][A-Za-z]*)(?![A-Za-z])/;
const MINUTES_AFTER_HOURS = /^\s*[\d.]+\s*h[a-z]*\s*[\d.]+\s*m(\s*[\d.]+\s*s[a-z]*)?\s*$/i;

/** Whole milliseconds. `what` names the setting in the error. */
export function parseDuration(what: string, value: unknown, { allowZero = false } = {}): number {
  if (isBareNumber(value)) {
    const amount = String(value).trim();
    throw new SchedulingError(
      'INVALID_DURATION',
      `${what} is the bare number ${amount}, which has no unit. ` +
        `Write '${amount}ms', '${amount}s' or '${amount}m'.`,
    );
  }
  if (typeof value === 'string') checkHasNoMonths(what, value);
  const total = typeof value === 'string' ? Math.round(sumOfParts(value)) : NaN;
  if (!Number.isSafeInteger(total) || total < (allowZero ? 0 : 1)) {
    throw new SchedulingError(
      'INVALID_DURATION',
      `${what} is ${show(value)}, which is not a positive duration. ` +
        `Write a number and a unit, such as '500ms', '30s', '5m', '2h' or '1d'.`,
    );
  }
  return total;
}

/** A lease needs time for a round trip or two between its renewals. */
export function parseLease(what: string, value: unknown): number {
  const leaseMs = parseDuration(what, value);
  checkValue(leaseMs >= SHORTEST_LEASE_MS, what, `at least ${SHORTEST_LEASE_MS}ms`, value);
  return leaseMs;
}

/** A rounded, short form for people to read, such as `2h`. */
export function formatDuration(milliseconds: number): string {
  return ms(Math.round(milliseconds));
}

function isBareNumber(value: unknown): boolean {
  return typeof value === 'number' || (typeof value === 'string' && /^\s*[\d.]+\s*$/.test(value));
}

function checkHasNoMonths(what: string, text: string): void {
  const [, amount, unit] = MONTHS.exec(text) ?? [];
  if (unit === undefined || (unit === 'M' && MINUTES_AFTER_HOURS.test(text))) return;
  const cause =
    unit === 'M'
      ? `where M could mean minutes or months. Write '${amount}m' for minutes.`
      : 'but months differ in length.';
  throw new SchedulingError(
    'INVALID_DURATION',
    `${what} is ${show(text)}, ${cause} For months, write days, such as '30d'. ` +
      'Or schedule with monthly().',
  );
}

function sumOfParts(text: string): number {
  return text
    .trim()
    .replace(/\s+/g, ' ')
    .split(BETWEEN_PARTS)
    .map((part) => (AMOUNT_AND_UNIT.test(part) ? ms(part as ms.StringValue) : NaN))
    .reduce((sum, part) => sum + part, 0);
}
