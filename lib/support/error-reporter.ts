import { cleanText } from './clean-text.js';
import { outsideContext } from './context.js';
import { describeFailure, formatFailure } from './failure.js';
import type { Log } from './log.js';
import { notify } from './notify.js';
import { messageOf, show } from './text.js';

/** Where a contained error came from. */
export interface ErrorOrigin {
  /** The task, job, method, leader or lock that it belongs to. */
  readonly name: string;
  /** For a stored schedule, its id. */
  readonly id?: string | undefined;
  /** The run that it belongs to, if one had started. */
  readonly runId?: string | undefined;
  readonly source:
    'task' | 'filter' | 'hook' | 'listener' | 'job' | 'leader' | 'store' | 'outbox' | 'cluster';
}

/** Receives every error that the library contains. It may be async, and it may throw. */
export type ErrorHandler = (error: unknown, origin: ErrorOrigin) => unknown;

export type ReportError = (error: unknown, origin: ErrorOrigin) => void;

const SUBJECTS: Record<Exclude<ErrorOrigin['source'], 'cluster'>, string> = {
  task: 'Task',
  filter: 'A filter of',
  hook: 'A hook of',
  listener: 'A listener for',
  job: 'Job',
  leader: 'Leader',
  store: 'The store record of',
  outbox: "The outbox's dispatch to",
};

/** Sends errors to the log and to the app's handler. The result never throws. */
export function errorReporter(log: Log, onError?: ErrorHandler): ReportError {
  const write = (subject: string, error: unknown): void => {
    const failure = describeFailure(error);
    const details = failure.stack || failure.causes ? formatFailure(failure) : undefined;
    log.error(`${subject} failed: ${cleanText(messageOf(error))}`, details);
  };
  return (error, origin) => {
    const { source, name, id } = origin;
    const which = id === undefined ? '' : ` for ${show(id)}`;
    // Trouble between replicas is nobody's failure, and its message says it all.
    if (source === 'cluster') outsideContext(() => log.error(messageOf(error)));
    else outsideContext(() => write(`${SUBJECTS[source]} "${name}"${which}`, error));
    notify(
      () => onError?.(error, origin),
      (failure) => write(`onError for "${origin.name}"`, failure),
    );
  };
}
