/** A stable name for each kind of failure, to branch on instead of the message. */
export type SchedulingErrorCode =
  | 'INVALID_OPTION'
  | 'INVALID_DURATION'
  | 'INVALID_SCHEDULE'
  | 'INVALID_DECORATOR'
  | 'DUPLICATE_TASK_NAME'
  | 'UNKNOWN_TASK'
  | 'UNKNOWN_QUEUE'
  | 'UNHANDLED_SCHEDULE'
  | 'TASK_TIMEOUT'
  | 'RUN_ABANDONED'
  | 'RUN_ORPHANED'
  | 'RUN_REPLACED'
  | 'INVALID_CHECKPOINT'
  | 'PROCESS_FAILED'
  | 'OUTPUT_FAILED'
  | 'NOTIFICATION_FAILED'
  | 'INVALID_JOB_ID'
  | 'INVALID_DISPATCH'
  | 'LOCK_LOST'
  | 'LOCK_TIMEOUT'
  | 'LOCK_REENTRY'
  | 'SHUTTING_DOWN'
  | 'STORE_REQUIRED'
  | 'STORE_UNAVAILABLE'
  | 'STORE_UNSUPPORTED'
  | 'STORE_DATA_LOST'
  | 'NAMESPACE_CONFLICT'
  | 'UNSUPPORTED_VERSION'
  | 'UNREADABLE_RECORD';

/** Every error that this library raises. The message names the culprit and the fix. */
export class SchedulingError extends Error {
  override readonly name: string = 'SchedulingError';

  constructor(
    readonly code: SchedulingErrorCode,
    message: string,
    options?: { cause?: unknown },
  ) {
    super(message, options);
  }

  /** In a Nest app an `UnknownTaskError` descends from `NotFoundException`, and is still ours. */
  static override [Symbol.hasInstance](value: unknown): boolean {
    if (this === SchedulingError && value instanceof UnknownTaskError) return true;
    return Function.prototype[Symbol.hasInstance].call(this, value);
  }
}

/** No task has that name. It is also Nest's `NotFoundException`, so a controller answers 404. */
export class UnknownTaskError extends SchedulingError {
  override readonly name: string = 'UnknownTaskError';
  readonly status = 404;
  readonly statusCode = 404;
  readonly response: { statusCode: number; message: string; error: string };

  constructor(message: string) {
    super('UNKNOWN_TASK', message);
    this.response = { statusCode: this.status, message, error: 'Not Found' };
  }

  /** The HTTP status, for an exception filter. */
  getStatus(): number {
    return this.status;
  }

  /** The body of the HTTP response, for an exception filter. */
  getResponse(): object {
    return this.response;
  }
}

export function hasCode(error: unknown, code: SchedulingErrorCode): error is SchedulingError {
  return error instanceof SchedulingError && error.code === code;
}

/** Whether the store could not be asked, which has been logged already. */
export function isOutage(error: unknown): boolean {
  return hasCode(error, 'STORE_UNAVAILABLE') || hasCode(error, 'SHUTTING_DOWN');
}

/** Runs `define`, and puts `subject` in front of any mistake that it reports. */
export function naming<T>(subject: string, define: () => T): T {
  try {
    return define();
  } catch (error) {
    if (!(error instanceof SchedulingError)) throw error;
    throw new SchedulingError(error.code, `${subject}: ${error.message}`, { cause: error.cause });
  }
}

export function shuttingDown(): SchedulingError {
  return new SchedulingError('SHUTTING_DOWN', 'The application is shutting down.');
}
