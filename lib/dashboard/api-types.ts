// What the server and the page say to each other. Instants are epoch milliseconds unless a row
// of the registry carries them.
import type { JobPolicyRow } from '../jobs/collapse-reporter.js';
import type { LineRow, WaitingRow } from '../jobs/lines/line-report.js';
import type { BackfillRow, HistoryRow, ReplicaRow, TaskRow } from '../tasks/registry/row-types.js';
import type { StoredRow } from '../tasks/stored/stored-rows.js';

export type { BackfillRow, HistoryRow, JobPolicyRow, LineRow };

/** A state that tasks are counted and filtered by. A task can be in several. */
export type Flag = 'running' | 'failing' | 'overdue' | 'paused';

export interface Cluster {
  readonly namespace: string;
  readonly store: string;
  /** On the store's clock. */
  readonly now: number;
  readonly paused: boolean;
  readonly maintenance: boolean;
  /** Whether every store answers, and no live replica starts a task or stored schedule. */
  readonly isIdle: boolean;
  /** One message for each store that does not answer. */
  readonly outages: readonly string[];
}

/** Every view comes with the state of the cluster, so that a poll is one request. */
export type Reading<View> = View & { readonly cluster: Cluster };

/** Why no live replica starts a task on its schedule. */
export type Unscheduled = 'stopped' | 'environment' | 'no-scheduler';

export interface TaskState extends Omit<TaskRow, 'lastRun'> {
  readonly lastRun: RunMark | null;
  /** Whether it would stay paused after "resume all". */
  readonly pausedByName: boolean;
  readonly unscheduled: Unscheduled | null;
}

/** A history row without its long texts. */
export type RunMark = Pick<
  HistoryRow,
  'status' | 'scheduledAt' | 'startedAt' | 'durationMs' | 'count' | 'reason' | 'givenUp'
>;

export interface Counts extends Readonly<Record<Flag, number>> {
  readonly all: number;
  /** Whether some tasks have yet to be read. */
  readonly isPartial: boolean;
  /** How many tasks the store could not tell of. */
  readonly unknown: number;
  /** The age of the oldest reading that the counts rest on. */
  readonly ageMs: number;
}

export interface Paging {
  /** From 1. */
  readonly page: number;
  readonly pageSize: number;
  readonly matches: number;
}

export interface Page<Row> extends Paging {
  readonly rows: readonly Row[];
  readonly counts: Counts;
}

/** `recent` is `null` if the history could not be read. */
export type TasksView = Page<TaskState & { readonly recent: readonly RunMark[] | null }>;

/** One occurrence, or several with less than a slot between them. `to` is right to the minute. */
export interface Stretch {
  readonly from: number;
  readonly to: number;
}

export interface TimelineView extends Page<TaskState & { readonly due: readonly Stretch[] }> {
  readonly start: number;
  readonly slotMs: number;
  /** For each slot, how many of the matching tasks fall due in what is left of it. */
  readonly load: readonly number[];
}

export interface TaskView {
  readonly task: TaskState;
  readonly nextRuns: readonly string[];
  readonly history: readonly HistoryRow[];
  readonly canBackfill: boolean;
}

/** What a backfill of a typed range would run. */
export type BackfillPlan = Pick<BackfillRow, 'from' | 'to' | 'total'>;

export interface ReplicaState extends Omit<ReplicaRow, 'tasks'> {
  readonly taskCount: number;
  /** The stored schedules that it would run. */
  readonly handlers: readonly string[];
}

export interface ReplicasView {
  readonly replicas: readonly ReplicaState[];
}

export interface HandlerState {
  readonly name: string;
  /** Whether a live replica starts its schedules. */
  readonly isScheduled: boolean;
  readonly all: number;
  /** Whether `all` is so large that it is counted only now and then. */
  readonly isApproximate: boolean;
  readonly failing: number;
  readonly late: number;
}

export interface HandlersView extends Paging {
  readonly rows: readonly HandlerState[];
  /** False if the store cannot hold stored schedules. */
  readonly hasIndex: boolean;
}

export interface ScheduleState extends Omit<StoredRow, 'lastRun' | 'data'> {
  /** A list leaves it out. */
  readonly data?: unknown;
  readonly lastRun: RunMark | null;
  /** Whether it would stay paused after "resume all". */
  readonly pausedByName: boolean;
  readonly unscheduled: Unscheduled | null;
}

export interface SchedulesView {
  readonly handler: HandlerState;
  readonly rows: readonly ScheduleState[];
  /** The `after` of the next page, if there is one. */
  readonly next: string | undefined;
}

export interface ScheduleView {
  /** `null` if there is none with that id. */
  readonly schedule: ScheduleState | null;
  readonly history: readonly HistoryRow[];
}

export interface PoliciesView {
  readonly policies: readonly JobPolicyRow[];
}

export interface LimitsView {
  readonly lines: readonly LineRow[];
  readonly queues: readonly WaitingRow[];
}

/** In place of a view that has nothing to show while the store is down. */
export interface Unavailable {
  readonly isUnavailable: true;
}

export type ActionName =
  | 'run'
  | 'pause'
  | 'resume'
  | 'release'
  | 'backfill'
  | 'cancel-backfill'
  | 'pause-all'
  | 'resume-all'
  | 'run-stored'
  | 'pause-stored'
  | 'resume-stored'
  | 'delete-stored';

/** The answer to an action, and to any request that fails. */
export interface Outcome {
  readonly ok: boolean;
  readonly message: string;
}
