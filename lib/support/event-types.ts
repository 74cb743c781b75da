/** Why an occurrence or a manual run did not start on this process, was replaced, or dispatched no job. */
export type SkipReason =
  | 'overlap'
  | 'no-room'
  | 'already-claimed'
  | 'paused'
  | 'maintenance'
  | 'environment'
  | 'filter'
  | 'filter-error'
  | 'job-dropped'
  | 'replaced'
  | 'no-replica'
  | 'store-unavailable'
  | 'shutting-down';

/**
 * Why occurrences passed unstarted: the store was out of reach, no replica was alive, replicas were
 * alive but `late`, or the store lost the data that would say whether they ran.
 */
export type MissCause = 'store-unavailable' | 'no-replica' | 'late' | 'data-loss';

/** Where a run came from. A catch-up run makes later occurrences wait instead of skipping them. */
export type Trigger = 'schedule' | 'catch-up' | 'backfill' | 'manual';

/** Why a resumable run was cut short: its process `died` or went into `shutdown`, or it lost its lock. */
export type InterruptionCause = 'died' | 'shutdown' | 'lock-lost';

/** Who holds a task's lock. Times are ISO 8601, on the store's clock. */
export interface LockHolder {
  readonly runId: string;
  readonly host: string;
  readonly pid: number;
  readonly since: string;
  readonly ageMs: number;
  /** When the lock frees unless its holder renews it. */
  readonly expiresAt: string;
}

/** The task that an event is about. */
export interface TaskSubject {
  /** For a stored schedule, its handler's. */
  readonly name: string;
  /** For a stored schedule, its id. */
  readonly id?: string;
}

/** One run of a task. */
export interface TaskRunEvent extends TaskSubject {
  readonly runId: string;
  readonly scheduledAt: Date;
}

/** One job of a queue, or one call of a service method. */
export interface JobEvent {
  /** The queue's name. A service method has none. */
  readonly queue?: string | undefined;
  /** The job's name, or `Class.method`. */
  readonly name: string;
  /** The identity within that name. */
  readonly id: string;
  /** The job that was dropped or superseded, where it had an id. */
  readonly jobId?: string | undefined;
}

/** One identity under one job policy. */
interface LineEvent {
  /** The queue's name. A service method has none. */
  readonly queue?: string | undefined;
  /** The decorator and where it is written, such as `@RateLimited on Webhooks.deliver`. */
  readonly policy: string;
  readonly id: string;
}

/** Each event's payload. An event fires on the process where the thing happened. */
export interface SchedulingEventMap {
  /** It fires again each time that a run is resumed, and `resumed` counts those. */
  TaskStarted: TaskRunEvent & {
    readonly trigger: Trigger;
    readonly latenessMs: number;
    readonly resumed: number;
  };
  TaskSucceeded: TaskRunEvent & { readonly durationMs: number };
  TaskFailed: TaskRunEvent & { readonly durationMs: number; readonly error: unknown };
  /** A run's lease ended without a result. Fires once across the cluster. */
  TaskAbandoned: TaskRunEvent & { readonly host: string };
  /** A resumable run was cut short, and will go on. Fires once across the cluster. */
  TaskInterrupted: TaskRunEvent & { readonly host: string; readonly cause: InterruptionCause };
  TaskSkipped: TaskSubject & {
    readonly scheduledAt: Date;
    readonly reason: SkipReason;
    /** For an overlap, the run that was in the way. */
    readonly holder?: LockHolder | undefined;
    /** The run that ends with this event, if `TaskStarted` has announced one. */
    readonly runId?: string | undefined;
  };
  /** Occurrences from `from` to `to` passed unstarted. Fires once across the cluster. */
  TaskMissed: TaskSubject & {
    /** Exact up to 20,000, and beyond that worked out from the pace of those. */
    readonly count: number;
    readonly from: Date;
    readonly to: Date;
    readonly cause: MissCause;
  };
  /** Nothing has succeeded since `dueAt`. Fires once across the cluster, until a run succeeds. */
  TaskOverdue: TaskSubject & { readonly dueAt: Date };
  /** A holder can no longer be sure that it is alone. Its signal has aborted. */
  LockLost: { readonly name: string; readonly fencingToken: number; readonly reason: string };
  UniqueJobSkipped: JobEvent;
  JobDebounced: JobEvent;
  /** `@ThrottlesExceptions` has begun a pause, after too many failures or a trial that failed. */
  BreakerOpened: LineEvent & { readonly until: Date };
  BreakerClosed: LineEvent;
  /** `jobId` is the job whose failure paused it, under `onFailure: 'pause'`. */
  LinePaused: LineEvent & { readonly jobId?: string | undefined };
  LineResumed: LineEvent;
}

/** The names that `SchedulingEvents.on` takes. */
export type SchedulingEventName = keyof SchedulingEventMap;
