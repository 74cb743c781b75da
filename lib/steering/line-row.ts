/**
 * What holds up the first job of a line. `limit-function` is a `limit` or `max` that threw or hung,
 * and `store` an outage of the store that keeps a rate, a breaker or a shared lock.
 */
export type WaitsFor =
  | 'running-job'
  | 'delay'
  | 'retry'
  | 'rate'
  | 'breaker'
  | 'limit-function'
  | 'store'
  | 'paused'
  | 'queue-paused'
  | 'worker';

/** The jobs of one id under one policy. It is safe to send as JSON. What is not known is absent. */
export interface LineRow {
  /** What the policy's `id` returned. Without one it is `*`, or the job's name under a lock. */
  readonly id: string;
  /** The decorator and where it is written, such as `@RateLimited on Webhooks.deliver`. */
  readonly policy: string;
  /** The jobs that a worker has put in this line, and that are not running. */
  readonly waiting: number;
  /** A rate or a breaker does not know it. */
  readonly running?: number;
  readonly paused: boolean;
  /** When the first job was added, in ISO 8601. */
  readonly since?: string;
  readonly waitsFor?: WaitsFor;
  /** When the delay, retry, rate or breaker ends, in ISO 8601. */
  readonly until?: string;
  /** The line that `waitsFor` is about, if that is another one of the first job's. */
  readonly blockedBy?: { readonly id: string; readonly policy: string };
  readonly first?: FirstJob;
  /**
   * Up to 20 lines of other ids in which this id's jobs wait, such as a customer's endpoints. A line
   * with no job of its own has the `first` of the first of them. Only `get` gives them.
   */
  readonly otherLines?: LineRow[];
}

/** The job at the front of a line. Of one that was removed as it failed, only the id is left. */
export interface FirstJob {
  readonly jobId: string;
  /** It is `failed` if its failure has paused the line. */
  readonly state: 'waiting' | 'running' | 'failed';
  readonly name?: string;
  readonly attemptsMade?: number;
  /** How many attempts it may make. */
  readonly attempts?: number;
  readonly failedReason?: string;
}

/** Some of a queue's lines, longest first. */
export interface LinePage {
  readonly rows: LineRow[];
  /** The `after` of the next page, if there is one. */
  readonly next?: string;
}
