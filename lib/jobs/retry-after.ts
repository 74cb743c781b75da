import { type Duration, formatDuration, parseDuration } from '../support/duration.js';

// An app can load both the ESM and the CommonJS build, so the class alone would not tell.
const PUT_OFF = Symbol.for('nestjs-scheduling:retry-after');

/**
 * Throw it from a job to have it run again after `duration`, at no cost in attempts. Its
 * `@RateLimited` identity starts nothing for as long. From a service method it reaches the caller.
 */
export class RetryAfter extends Error {
  override readonly name = 'RetryAfter';
  readonly delayMs: number;

  constructor(duration: Duration, options?: { cause?: unknown }) {
    const delayMs = parseDuration('The duration of RetryAfter', duration, { allowZero: true });
    super(`Try again in ${formatDuration(delayMs)}.`, options);
    this.delayMs = delayMs;
    Object.defineProperty(this, PUT_OFF, { value: true });
  }
}

export function isRetryAfter(error: unknown): error is RetryAfter {
  return typeof error === 'object' && error !== null && PUT_OFF in error;
}
