import { readSlotCount } from '../coordination/limits/slots.js';
import { DAY, formatDuration, parseDuration, SECOND } from '../support/duration.js';
import { SchedulingError } from '../support/errors.js';
import { checkOptions, checkValue, readFunction, readText } from '../support/options.js';

export type Mode = 'unique' | 'unique-until-processing' | 'debounce' | 'without-overlapping';

/** What a policy guards: the jobs of a processor, or the calls of a service method. */
export type Subject = 'jobs' | 'calls';

interface Common {
  /** The decorator and where it is written, for messages. */
  readonly label: string;
  readonly id: ((...args: unknown[]) => unknown) | undefined;
  readonly via: string | undefined;
  readonly job: string | undefined;
}

/** Here and below, a limit that was not set is `Infinity`. */
export interface UniquePolicy extends Common {
  readonly mode: 'unique' | 'unique-until-processing';
  readonly uniqueForMs: number;
}

export interface DebouncePolicy extends Common {
  readonly mode: 'debounce';
  readonly waitMs: number;
  readonly maxWaitMs: number;
}

interface Waiting extends Common {
  /** The name under which other queues and methods share it. */
  readonly key: string | undefined;
  /** How long a caller of a service method waits for its turn. A job waits without limit. */
  readonly waitMs: number;
}

export interface OverlapPolicy extends Waiting {
  readonly mode: 'without-overlapping';
  readonly expiresAtMs: number;
  readonly isOrdered: boolean;
  readonly pausesOnFailure: boolean;
}

/** A number, or a function from a job's data or a call's arguments to one. */
export type Size = number | ((...args: unknown[]) => unknown);

export interface ConcurrencyPolicy extends Waiting {
  readonly mode: 'max-concurrent';
  readonly size: Size;
  readonly expiresAtMs: number;
}

export interface RatePolicy extends Waiting {
  readonly mode: 'rate-limited';
  readonly size: Size;
  readonly perMs: number;
  readonly cost: ((...args: unknown[]) => unknown) | undefined;
}

export interface ThrottlePolicy extends Waiting {
  readonly mode: 'throttles-exceptions';
  readonly size: number;
  readonly pauseMs: number;
  readonly when: ((error: unknown) => unknown) | undefined;
}

/** A policy under which some dispatches never run. */
export type CollapsePolicy = UniquePolicy | DebouncePolicy;
/** A policy of which one job or call can have several. */
export type LimitPolicy = ConcurrencyPolicy | RatePolicy | ThrottlePolicy;
/** A policy under which work waits. */
export type WaitingPolicy = OverlapPolicy | LimitPolicy;
/** A policy under which a job takes a place in a line. */
export type LinePolicy = WaitingPolicy | DebouncePolicy;
export type Policy = CollapsePolicy | WaitingPolicy;

type Options = Readonly<Record<string, unknown>>;

const DEFAULT_TURN_WAIT_MS = 30 * SECOND;
const SUBJECT_OF_OPTION = {
  job: ['jobs', 'a processor'],
  ordered: ['jobs', 'a processor'],
  wait: ['calls', 'a service method'],
} as const;

/** What the records and lines of each policy are named after. */
export const KINDS = {
  debounce: 'debounce',
  'without-overlapping': 'overlap',
  'max-concurrent': 'slots',
  'rate-limited': 'rate',
  'throttles-exceptions': 'breaker',
} as const;

const LIMIT_MODES: readonly string[] = ['max-concurrent', 'rate-limited', 'throttles-exceptions'];

export function isLimit(policy: Policy): policy is LimitPolicy {
  return LIMIT_MODES.includes(policy.mode);
}

export function makesWait(policy: Policy): policy is WaitingPolicy {
  return policy.mode === 'without-overlapping' || isLimit(policy);
}

export function isOrdered(policy: Policy): boolean {
  return policy.mode === 'without-overlapping' && policy.isOrdered;
}

/** Whether a job that has its place must also ask a store. */
export function isAsked(policy: LinePolicy): policy is WaitingPolicy {
  if (policy.mode === 'debounce') return false;
  const isInStore = policy.key !== undefined || policy.via !== undefined;
  return isInStore || policy.mode === 'rate-limited' || policy.mode === 'throttles-exceptions';
}

/** Checks a decorator's arguments. */
export function readPolicy(
  mode: Policy['mode'],
  args: readonly unknown[],
  subject: Subject,
  label: string,
): Policy {
  const readWaiting = (given: unknown, own: string[]): [Waiting, Options] => {
    const options = readOptions(given, [...own, 'key', 'wait'], subject);
    const key = options.key === undefined ? undefined : readText('key', options.key);
    const waitMs = subject === 'jobs' ? Infinity : readTurnWait(options);
    return [{ ...readCommon(options, label), key, waitMs }, options];
  };
  switch (mode) {
    case 'unique':
    case 'unique-until-processing': {
      const options = readOptions(args[0], ['uniqueFor'], subject);
      return { ...readCommon(options, label), mode, uniqueForMs: readLimit(options, 'uniqueFor') };
    }
    case 'debounce': {
      const options = readOptions(args[1], ['maxWait'], subject);
      return { ...readCommon(options, label), mode, ...readDebounceTimes(args[0], options) };
    }
    case 'without-overlapping': {
      const [waiting, options] = readWaiting(args[0], ['expiresAt', 'ordered', 'onFailure']);
      const { ordered = false, onFailure = 'continue' } = options;
      checkValue(typeof ordered === 'boolean', 'ordered', 'true or false', ordered);
      const pausesOnFailure = onFailure === 'pause' && ordered;
      const expected = `'continue', or 'pause' beside { ordered: true }`;
      checkValue(onFailure === 'continue' || pausesOnFailure, 'onFailure', expected, onFailure);
      const expiresAtMs = readLimit(options, 'expiresAt', DAY);
      return { ...waiting, mode, expiresAtMs, isOrdered: ordered, pausesOnFailure };
    }
    case 'max-concurrent': {
      const size = readSize('The limit', args[0], readSlotCount);
      const [waiting, options] = readWaiting(args[1], ['expiresAt']);
      return { ...waiting, mode, size, expiresAtMs: readLimit(options, 'expiresAt', DAY) };
    }
    case 'rate-limited': {
      const size = readSize('The number of starts', args[0], readCount);
      const perMs = parseDuration('The span', args[1]);
      const [waiting, options] = readWaiting(args[2], ['cost']);
      const cost = options.cost as RatePolicy['cost'];
      if (cost !== undefined) readFunction('cost', cost);
      return { ...waiting, mode, size, perMs, cost };
    }
    case 'throttles-exceptions': {
      const size = readCount('The number of failures', args[0]);
      const pauseMs = parseDuration('The pause', args[1]);
      const [waiting, options] = readWaiting(args[2], ['when']);
      const when = options.when as ThrottlePolicy['when'];
      if (when !== undefined) readFunction('when', when);
      return { ...waiting, mode, size, pauseMs, when };
    }
  }
}

export function readCount(what: string, value: unknown): number {
  const isCount = Number.isSafeInteger(value) && (value as number) >= 1;
  checkValue(isCount, what, 'a whole number of at least 1', value);
  return value as number;
}

function readSize(what: string, value: unknown, read: typeof readCount): Size {
  return typeof value === 'function' ? (value as Size) : read(what, value);
}

function readOptions(given: unknown = {}, own: string[], subject: Subject): Options {
  checkOptions('It', given, ['id', ...own, 'via', 'job']);
  const options = given as Options;
  for (const [name, [itsSubject, place]] of Object.entries(SUBJECT_OF_OPTION)) {
    if (options[name] === undefined || itsSubject === subject) continue;
    throw new SchedulingError(
      'INVALID_OPTION',
      `The option "${name}" has an effect only on ${place}. Remove it.`,
    );
  }
  return options;
}

function readCommon({ id, via, job }: Options, label: string): Common {
  const isJobName = job === undefined || (typeof job === 'string' && job.trim() !== '');
  checkValue(isJobName, 'job', 'the name of one job', job);
  return {
    label,
    id: id === undefined ? undefined : readFunction('id', id as Common['id']),
    via: via === undefined ? undefined : readText('via', via),
    job: (job as string | undefined)?.trim(),
  };
}

function readDebounceTimes(
  duration: unknown,
  options: Options,
): Pick<DebouncePolicy, 'waitMs' | 'maxWaitMs'> {
  const waitMs = parseDuration('The duration', duration);
  const maxWaitMs = readLimit(options, 'maxWait');
  if (maxWaitMs >= waitMs) return { waitMs, maxWaitMs };
  throw new SchedulingError(
    'INVALID_OPTION',
    `maxWait ('${String(options.maxWait)}') is shorter than the wait ('${String(duration)}'). ` +
      `Make it at least ${formatDuration(waitMs)}, or leave it out.`,
  );
}

function readTurnWait({ wait }: Options): number {
  if (wait === undefined) return DEFAULT_TURN_WAIT_MS;
  return parseDuration('wait', wait, { allowZero: true });
}

function readLimit(options: Options, name: string, otherwise = Infinity): number {
  return options[name] === undefined ? otherwise : parseDuration(name, options[name]);
}
