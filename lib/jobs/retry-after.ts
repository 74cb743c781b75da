import {
  DAY,
  type Duration,
  formatDuration,
  MINUTE,
  parseDuration,
  SECOND,
} from '../support/duration.js';

// An app can load both the ESM and the CommonJS build, so the class alone would not tell.
const PUT_OFF = Symbol.for('nestjs-scheduling:retry-after');

const SECONDS = /^-?\d+(\.\d+)?$/;
/** The three forms of an HTTP date, and ISO's. The oldest has no zone, and means GMT. */
const DATE = /^([a-z]{3,9},? |\d{4}-).*\d\d:\d\d:\d\d/i;
/** A server's answer is not ours to refuse, however far off. */
const LONGEST_MS = 365 * DAY;

/**
 * Throw it from a job to have it run again later, at no cost in attempts. Its `@RateLimited` identity
 * starts nothing for as long, unless `holdRate` is false. From a service method it reaches the caller.
 */
export class RetryAfter extends Error {
  override readonly name = 'RetryAfter';
  readonly delayMs: number;
  readonly holdsRate: boolean;

  /** `when` is a duration, a `Date`, or what an HTTP `Retry-After` holds. With none it is a minute. */
  constructor(
    when: Duration | (string & {}) | Date | null | undefined,
    options?: { cause?: unknown; holdRate?: boolean },
  ) {
    const delayMs = delayOf(typeof when === 'string' ? when.trim() : when);
    super(`Try again in ${formatDuration(delayMs)}.`, options);
    this.delayMs = delayMs;
    this.holdsRate = options?.holdRate ?? true;
    Object.defineProperty(this, PUT_OFF, { value: true });
  }
}

export function isRetryAfter(error: unknown): error is RetryAfter {
  return typeof error === 'object' && error !== null && PUT_OFF in error;
}

function delayOf(when: string | Date | null | undefined): number {
  if (when === null || when === undefined || when === '') return MINUTE;
  const delayMs = typeof when === 'string' ? headerMs(when) : when.getTime?.() - Date.now();
  if (!Number.isNaN(delayMs)) return Math.min(Math.max(Math.ceil(delayMs), 0), LONGEST_MS);
  return parseDuration('The duration of RetryAfter', when, { allowZero: true });
}

function headerMs(text: string): number {
  if (SECONDS.test(text)) return Number(text) * SECOND;
  return DATE.test(text)
    ? Date.parse(/:\d\d \d{4}$/.test(text) ? `${text} GMT` : text) - Date.now()
    : NaN;
}
