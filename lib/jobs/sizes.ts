// Calls the functions that say how much a limit allows, and how much some work takes of it.
import { readSlotCount } from '../coordination/limits/slots.js';
import { type Clock, settlesWithin } from '../support/clock.js';
import { ignore } from '../support/contain.js';
import { formatDuration, SECOND } from '../support/duration.js';
import { SchedulingError } from '../support/errors.js';
import { checkValue } from '../support/options.js';
import { messageOf, shorten } from '../support/text.js';
import { type LinePolicy, type RatePolicy, readCount } from './policy.js';

const ANSWER_WITHIN_MS = 10 * SECOND;

/** The limit functions that have turned out to be async. */
const asyncLimits = new WeakSet<object>();

export function hasLimitFunction(policy: LinePolicy): boolean {
  return 'size' in policy && typeof policy.size === 'function';
}

/** The policy's number, or the unchecked answer of its function. It rejects if that throws or hangs. */
export async function askLimit(
  policy: LinePolicy,
  args: readonly unknown[],
  clock: Clock,
): Promise<unknown> {
  const answer = callLimit(policy, args);
  if (!(answer instanceof Promise) || (await settlesWithin(clock, ANSWER_WITHIN_MS, answer))) {
    return answer;
  }
  const message = `The limit of ${policy.label} gave no answer within ${formatDuration(ANSWER_WITHIN_MS)}.`;
  throw new SchedulingError('INVALID_OPTION', message);
}

/** `Infinity` means that the limit does not apply. */
export function readSize({ mode, label }: LinePolicy, answer: unknown): number {
  if (answer === Infinity) return answer;
  const read = mode === 'max-concurrent' ? readSlotCount : readCount;
  return read(`What the limit function of ${label} returns`, answer);
}

/** Refuses a dispatch that its limit is sure to. Only a worker can wait for one, or give it the processor. */
export function checkLimit(policy: LinePolicy, data: unknown): void {
  const size = 'size' in policy ? policy.size : 1;
  if (typeof size === 'number' || size.length > 1 || asyncLimits.has(size)) return;
  const answer = callLimit(policy, [data]);
  if (!(answer instanceof Promise)) return void readSize(policy, answer);
  asyncLimits.add(size);
  answer.catch(ignore);
}

export function costOf({ cost, label }: RatePolicy, args: readonly unknown[], max: number): number {
  if (!cost) return 1;
  const value = cost(...args) as number;
  checkValue(
    Number.isFinite(value) && value >= 0,
    `The cost under ${label}`,
    'a number from 0 up',
    value,
  );
  if (value <= max) return Math.ceil(value);
  throw new SchedulingError(
    'INVALID_OPTION',
    `This work costs ${value}, and ${label} allows ${max} in a span, so it could never start. ` +
      `Split the work, or raise the limit.`,
  );
}

function callLimit(policy: LinePolicy, args: readonly unknown[]): unknown {
  const size = 'size' in policy ? policy.size : 1;
  const fail = (cause: unknown): never => {
    const message = `The limit of ${policy.label} threw: ${shorten(messageOf(cause))}`;
    throw new SchedulingError('INVALID_OPTION', message, { cause });
  };
  try {
    const answer = typeof size === 'number' ? size : size(...args);
    return typeof answer === 'object' && answer ? Promise.resolve(answer).catch(fail) : answer;
  } catch (cause) {
    return fail(cause);
  }
}
