import { SchedulingError, type SchedulingErrorCode } from './errors.js';
import { messageOf, show } from './text.js';

export interface JsonTerms {
  readonly code: SchedulingErrorCode;
  /** The start of a sentence about the value. */
  readonly what: string;
  readonly mostBytes: number;
  /** What to do about a value that is too large. */
  readonly advice: string;
}

/** The value as JSON text. It refuses what would not come back as it went in, such as a `Date`. */
export function toJson(value: unknown, { code, what, mostBytes, advice }: JsonTerms): string {
  let text: string;
  let values = 0;
  // Each value takes a byte at least, so the rest of one that is far too large need not be looked at.
  function check(this: Record<string, unknown>, key: string, converted: unknown): unknown {
    if (converted !== undefined && ++values > mostBytes) throw new RangeError();
    return refuseLoss.call(this, key, converted);
  }
  const tooLarge = (bytes: string | number): SchedulingError =>
    new SchedulingError(
      code,
      `${what} has ${bytes} bytes as JSON, and the most is ${mostBytes}. ${advice}`,
    );
  try {
    if (value === undefined) throw new TypeError('it is undefined');
    text = JSON.stringify(value, check);
  } catch (cause) {
    if (values > mostBytes) throw tooLarge('too many');
    throw new SchedulingError(
      code,
      `${what} is not JSON: ${messageOf(cause).split('\n', 1)[0]}. Use only text, finite numbers, ` +
        `booleans, null, arrays and plain objects.`,
    );
  }
  const bytes = Buffer.byteLength(text);
  if (bytes <= mostBytes) return text;
  throw tooLarge(bytes);
}

// `this[key]` is the value from before its `toJSON` was called.
function refuseLoss(this: Record<string, unknown>, key: string, converted: unknown): unknown {
  const value = this[key];
  const isOmitted = value === undefined && !Array.isArray(this);
  if (isOmitted || (value === converted && survives(value))) return value;
  const kind = typeof value === 'object' ? `a ${value?.constructor.name}` : show(value);
  throw new TypeError(key === '' ? `it is ${kind}` : `"${key.slice(0, 80)}" is ${kind}`);
}

function survives(value: unknown): boolean {
  if (typeof value === 'number') return Number.isFinite(value);
  if (typeof value !== 'object') return typeof value === 'string' || typeof value === 'boolean';
  return value === null || Array.isArray(value) || isPlainObject(value);
}

/** Objects from another realm, as under Jest, count too, although their `Object.prototype` differs. */
export function isPlainObject(value: unknown): value is object {
  if (typeof value !== 'object' || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}
