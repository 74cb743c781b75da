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

export interface OverlapPolicy extends Common {
  readonly mode: 'without-overlapping';
  readonly expiresAtMs: number;
  /** How long a caller of a service method waits for its turn. A job waits without limit. */
  readonly waitMs: number;
}

/** A policy under which some dispatches never run. */
export type CollapsePolicy = UniquePolicy | DebouncePolicy;
export type Policy = CollapsePolicy | OverlapPolicy;

type Options = Readonly<Record<string, unknown>>;

const DEFAULT_TURN_WAIT_MS = 30 * SECOND;
const SUBJECT_OF_OPTION = {
  job: ['jobs', 'a processor'],
  wait: ['calls', 'a service method'],
} as const;

/** Checks a decorator's arguments. */
export function readPolicy(
  mode: Mode,
  args: readonly unknown[],
  subject: Subject,
  label: string,
): Policy {
  if (mode === 'debounce') {
    const options = readOptions(args[1], ['maxWait'], subject);
    return { ...readCommon(options, label), mode, ...readDebounceTimes(args[0], options) };
  }
  if (mode === 'without-overlapping') {
    const options = readOptions(args[0], ['expiresAt', 'wait'], subject);
    const expiresAtMs = readLimit(options, 'expiresAt', DAY);
    const waitMs = subject === 'jobs' ? Infinity : readTurnWait(options);
    return { ...readCommon(options, label), mode, expiresAtMs, waitMs };
  }
  const options = readOptions(args[0], ['uniqueFor'], subject);
  return { ...readCommon(options, label), mode, uniqueForMs: readLimit(options, 'uniqueFor') };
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
