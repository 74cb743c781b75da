import { types } from 'node:util';
import { cleanStart } from './clean-text.js';
import { messageOf } from './text.js';

/** One error, as clean text. A cut is marked. */
export interface ErrorDetails {
  /** Its class, or for a value that is no error its type, such as `string`. */
  readonly name: string;
  readonly message: string;
  readonly code?: string;
  /** The `at …` lines of its stack. */
  readonly stack?: string;
}

/** What a run or a filter threw. It is safe to send as JSON. */
export interface Failure extends ErrorDetails {
  /** Each `cause` in turn, and the members of an `AggregateError`. */
  readonly causes?: ErrorDetails[];
  /** How many more causes there were. */
  readonly causesLeftOut?: number;
  /** The end of what a failed program wrote to stderr. */
  readonly stderr?: string;
}

/** What an error may have. Its other properties stay out, since they can hold a request's secrets. */
type Thrown = Partial<Record<'code' | 'stack' | 'cause' | 'errors' | 'stderr', unknown>>;

const LONGEST_NAME = 100;
const LONGEST_MESSAGE = 2000;
const LONGEST_STACK = 4000;
/** A cause gets this share of those lengths. */
const SHARE_OF_CAUSE = 1 / 2;
const MOST_CAUSES = 5;
const MOST_COUNTED_CAUSES = 1000;

/** Never throws, whatever the getters of `error` do. */
export function describeFailure(error: unknown): Failure {
  try {
    const causes = causesOf(error);
    const { code, stderr } = fieldsOf(error);
    return {
      ...detailsOf(error),
      ...(causes.length > 0 && {
        causes: causes.slice(0, MOST_CAUSES).map((cause) => detailsOf(cause, SHARE_OF_CAUSE)),
      }),
      ...(causes.length > MOST_CAUSES && { causesLeftOut: causes.length - MOST_CAUSES }),
      ...(code === 'PROCESS_FAILED' && typeof stderr === 'string' && { stderr }),
    };
  } catch {
    return { name: typeof error, message: 'What was thrown cannot be read.' };
  }
}

/** A failure in full, for a log or a terminal. */
export function formatFailure(failure: Failure): string {
  const { causes = [], causesLeftOut, stderr } = failure;
  const lines = [
    formatError(failure),
    ...causes.map((cause) => `Caused by ${formatError(cause)}`),
    causesLeftOut && `[${causesLeftOut} more causes are left out]`,
    stderr && `The program wrote:\n${stderr.trimEnd()}`,
  ];
  return lines.filter(Boolean).join('\n');
}

/** The name of an error's class, or nothing for a value that is no error. */
export function classOf(error: unknown): string | undefined {
  if (!(error instanceof Error || types.isNativeError(error))) return undefined;
  // A subclass that sets no name inherits "Error".
  return error.name === 'Error' ? error.constructor.name || 'Error' : String(error.name);
}

function formatError({ name, code, message, stack }: ErrorDetails): string {
  return `${name}${code ? ` [${code}]` : ''}: ${message}${stack ? `\n${stack}` : ''}`;
}

function detailsOf(error: unknown, share = 1): ErrorDetails {
  const { code, stack } = fieldsOf(error);
  const message = messageOf(error);
  const frames = typeof stack === 'string' ? framesOf(stack, message) : '';
  const hasCode = typeof code === 'string' || typeof code === 'number';
  return {
    name: cleanStart(classOf(error) ?? typeof error, LONGEST_NAME),
    message: cleanStart(message, LONGEST_MESSAGE * share),
    ...(hasCode && { code: cleanStart(String(code), LONGEST_NAME) }),
    ...(frames && { stack: cleanStart(frames, LONGEST_STACK * share) }),
  };
}

/** A stack begins with the message, which may quote the frames of another error. */
function framesOf(stack: string, message: string): string {
  const [messageAt, firstFrameAt] = [stack.indexOf(message), stack.search(/^ +at /m)];
  const isInHead = messageAt !== -1 && messageAt < firstFrameAt;
  const rest = isInHead ? stack.slice(messageAt + message.length) : stack;
  return /^ +at [^]*/m.exec(rest)?.[0] ?? '';
}

/** Nearest first, and each once, since causes can form a circle. */
function causesOf(error: unknown): unknown[] {
  const found = new Set([error]);
  for (const each of found) {
    const { cause, errors } = fieldsOf(each);
    const members: unknown[] = Array.isArray(errors) ? errors.filter(classOf) : [];
    for (const next of [cause, ...members]) {
      if (next !== undefined && next !== null && found.size <= MOST_COUNTED_CAUSES) found.add(next);
    }
  }
  return [...found].slice(1);
}

function fieldsOf(error: unknown): Thrown {
  return Object(error) as Thrown;
}
