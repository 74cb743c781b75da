import { SchedulingError } from './errors.js';
import { didYouMean, show } from './text.js';

/** Refuses anything but an object whose keys are all `known`, so that a typo cannot go unnoticed. */
export function checkOptions(owner: string, options: unknown, known: readonly string[]): void {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw new SchedulingError(
      'INVALID_OPTION',
      `${owner} takes an object of options, not ${show(options)}. ${choicesOf(known)}`,
    );
  }
  const unknown = Object.keys(options).find((key) => !known.includes(key));
  if (unknown !== undefined) {
    throw new SchedulingError(
      'INVALID_OPTION',
      `${owner} has no option "${unknown}".${didYouMean(unknown, known)} ${choicesOf(known)}`,
    );
  }
}

function choicesOf(known: readonly string[]): string {
  return `The options are: ${known.join(', ')}.`;
}

/** Throws unless `isValid`, in the form "`what` must be `expected`, not `value`". */
export function checkValue(
  isValid: boolean,
  what: string,
  expected: string,
  value: unknown,
): asserts isValid {
  if (isValid) return;
  throw new SchedulingError('INVALID_OPTION', `${what} must be ${expected}, not ${show(value)}.`);
}

/** Trimmed text that is not empty. */
export function readText(what: string, value: unknown): string {
  checkValue(typeof value === 'string' && value.trim() !== '', what, 'some text', value);
  return (value as string).trim();
}

export function readFunction<T>(what: string, value: T): T {
  checkValue(typeof value === 'function', what, 'a function', value);
  return value;
}

/** In epoch milliseconds. */
export function readInstant(what: string, date: Date): number {
  const instant = date === null ? NaN : new Date(date).getTime();
  checkValue(!Number.isNaN(instant), what, 'a valid Date', date);
  return instant;
}
