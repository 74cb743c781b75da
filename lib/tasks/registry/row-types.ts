import type {
  InterruptionCause,
  LockHolder,
  MissCause,
  SkipReason,
} from '../../support/event-types.js';
import type { Failure } from '../../support/failure.js';
import type { TaskKind } from '../definition/task-definition.js';
import type { Trigger } from '../state/task-state.js';

/** How a task or a stored schedule stands across the cluster. Times are ISO 8601. */
export interface TaskStatus {
  /** Whether a live replica starts it when it is due, by its timer or from the crontab. */
  readonly scheduled: boolean;
  /** Whether it is paused, by name or along with all others. */
  readonly paused: boolean;
  /** Whether it would stay paused after `resumeAll()`. */
  readonly pausedByName: boolean;
  /** Whether maintenance mode holds it back. */
  readonly inMaintenance: boolean;
  readonly running: boolean;
  /** The oldest run under way. */
  readonly holder: LockHolder | null;
  /** The runs under way, oldest first. Of many under `allowOverlapping()`, the oldest and the newest. */
  readonly holders: LockHolder[];
  /** The first occurrence since the last success that failed, died, was missed or met an overlap. */
  readonly failingSince: string | null;
  /** When work fell due that no replica has taken up for over a minute. */
  readonly lateSince: string | null;
  /** The occurrence that it has owed a success for too long. */
  readonly overdueSince: string | null;
  /** The latest run that has ended, or the first one while it is still running. */
  readonly lastRun: HistoryRow | null;
  /** The occurrence that waits for the lock, or for room on some replica. */
  readonly queuedAt: string | null;
  /** Why the store could not tell its status. The fields above are then empty. */
  readonly storeError?: string;
}

/** A task and its status. It is safe to send as JSON. */
export interface TaskRow extends TaskStatus {
  readonly name: string;
  readonly kind: TaskKind;
  readonly description: string | null;
  readonly expression: string;
  /** The schedule in words. */
  readonly schedule: string;
  readonly timezone: string;
  /** The next occurrence on the calendar, even if the task is paused, but not unless it is `scheduled`. */
  readonly nextRunAt: string | null;
  /** The unfinished backfills and the last five that ended, in order of request. */
  readonly backfills: BackfillRow[];
}

/** The progress of one backfill. It is safe to send as JSON. */
export interface BackfillRow {
  readonly id: string;
  readonly status: 'waiting' | 'running' | 'finished' | 'cancelled';
  /** Its first and last occurrence. */
  readonly from: string;
  readonly to: string;
  readonly total: number;
  /** How many occurrences are over, including those that a filter `skipped` and those that `failed`. */
  readonly done: number;
  readonly skipped: number;
  readonly failed: number;
}

/** A later start of a resumable run. */
export interface Resumption {
  /** What cut the start before this one short. */
  readonly cause: InterruptionCause;
  readonly startedAt: string;
  readonly host: string;
  readonly pid: number;
  /** The checkpoint that it went on from, as JSON text of up to 500 characters. */
  readonly checkpoint?: string;
}

/** A run, a stretch of occurrences that did not run, or a change of schedule. It is safe to send as JSON. */
export interface HistoryRow {
  readonly status:
    | 'running'
    | 'interrupted'
    | 'succeeded'
    | 'failed'
    | 'abandoned'
    | 'skipped'
    | 'missed'
    | 'rescheduled';
  /** The occurrence. For a stretch, its latest one, and for a change of schedule, when it was made. */
  readonly scheduledAt: string;

  readonly runId?: string;
  readonly trigger?: Trigger;
  /** With `host` and `pid`, the run's first start. A stretch has those two if it is one server's. */
  readonly startedAt?: string;
  /** From its first start to its end, resumptions included. */
  readonly durationMs?: number | undefined;
  readonly host?: string;
  readonly pid?: number;
  /** The message of what the run or a filter threw, or why the run was abandoned. */
  readonly error?: string | undefined;
  /** What was thrown, with its class, stack and causes. */
  readonly failure?: Failure | undefined;
  /** Set on a failure that is older than the latest runs. What ran around it is no longer kept. */
  readonly afterGap?: true;
  /** The end of the run's output, if the task asked with `storeOutput()`. */
  readonly output?: string | undefined;

  /** How often the run has been started again, and where. */
  readonly resumed?: number | undefined;
  readonly resumptions?: Resumption[] | undefined;
  /** Set if it was cut short once more than the `max` of `resumable()` allows. */
  readonly givenUp?: boolean | undefined;
  /** What an unfinished run has last saved. */
  readonly checkpoint?: unknown;

  /** Why the occurrences were skipped. */
  readonly reason?: SkipReason | undefined;
  /** Why they were missed. */
  readonly cause?: MissCause | undefined;
  /** How many occurrences the row stands for, from `firstScheduledAt` on. */
  readonly count?: number;
  readonly firstScheduledAt?: string;
  /** For an overlap, the run that was in the way, with its age at the time. */
  readonly holder?: LockHolder | undefined;
  /** Set if that run's process had died, and only its lock was left. */
  readonly holderDied?: true | undefined;

  /** For a change of schedule, the expression and zone that it had and that it got. */
  readonly previousSchedule?: string | undefined;
  readonly schedule?: string | undefined;
}

/** A live process that shares this one's store and namespace. It is safe to send as JSON. */
export interface ReplicaRow {
  readonly id: string;
  readonly host: string;
  readonly pid: number;
  readonly environment: string;
  /** An `observer` has its timers off. A `crontab` stands for a host that runs the `run` command. */
  readonly role: 'scheduler' | 'crontab' | 'observer';
  /** An `idle` one has its timers on and nothing to start. A `silent` one has missed a heartbeat. */
  readonly status: 'scheduling' | 'idle' | 'timers-off' | 'silent';
  readonly startedAt: string;
  /** Its latest heartbeat. */
  readonly seenAt: string;
  /** The names of the tasks that it declares. */
  readonly tasks: string[];
  /** The names of the `@Leader` methods that it leads. */
  readonly leads: string[];
  /** Its runs under way, oldest first. Of stored schedules, the first 20 at its latest heartbeat. */
  readonly running: ReplicaRun[];
  /** How many runs it has under way, listed or not. */
  readonly runningCount: number;
  /** How many queue jobs its workers had active at its latest heartbeat. */
  readonly activeJobs: number;
  /** Where it differs from the other replicas, in up to 50 points. */
  readonly disagreements: Disagreement[];
  /** Whether it is the process that was asked. */
  readonly isSelf: boolean;
}

/** A run that is under way on a replica. */
export interface ReplicaRun {
  readonly name: string;
  /** The stored schedule, whose handler is the `name`. */
  readonly id?: string;
  readonly runId: string;
  readonly trigger: Trigger;
  readonly scheduledAt: string;
  /** When it started on this replica. */
  readonly startedAt: string;
}

/** One point in which a replica differs from the others. Each is usual for the length of a deploy. */
export interface Disagreement {
  /**
   * It declares another `schedule` for a task, other `settings` or other `code`, is `missing` a task
   * that others with its entry file have, or leaves its tasks to production over its `environment`.
   */
  readonly kind: 'schedule' | 'missing' | 'settings' | 'environment' | 'code';
  readonly task: string | null;
  readonly message: string;
}
