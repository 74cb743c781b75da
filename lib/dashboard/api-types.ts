// What the server and the page say to each other. Instants are epoch milliseconds unless a row
// of the registry carries them.
import type { JobPolicyRow } from '../jobs/collapse-reporter.js';
import type { OutboxBacklog } from '../outbox/table.js';
import type { LinePage, LineRow } from '../steering/line-row.js';
import type {
  BackfillRow,
  HistoryRow,
  ReplicaRow,
  TaskRow,
  TaskStatus,
} from '../tasks/registry/row-types.js';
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
export type Reading<View> = View & { readonly cluster: Cluster; readonly hasOutbox?: boolean };

/** Why no live replica starts a task on its schedule. */
export type Unscheduled = 'stopped' | 'environment' | 'no-scheduler';

/** How a task or a stored schedule stands. */
export interface Standing extends Omit<TaskStatus, 'lastRun'> {
  readonly nextRunAt: string | null;
  readonly lastRun: RunMark | null;
  readonly unscheduled: Unscheduled | null;
}

export type TaskState = Omit<TaskRow, 'lastRun'> & Standing;

/** A history row without its long texts. */
export type RunMark = Pick<
  HistoryRow,
  'status' | 'scheduledAt' | 'startedAt' | 'durationMs' | 'count' | 'reason' | 'givenUp'
>;

export interface Counts extends Readonly<Record<Flag, number>> {
  readonly all: number;
  /** How many tasks the store could not tell of. */
  readonly unknown: number;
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

export interface HistoryView {
  readonly history: readonly HistoryRow[];
  readonly failures: readonly RunMark[];
  /** That of the schedule, in which its page shows and reads every time. */
  readonly zone: string;
}

export interface TaskView extends HistoryView {
  readonly task: TaskState;
  readonly nextRuns: readonly string[];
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
  /** A count is `null` while it is being taken, if that takes long. */
  readonly all: number | null;
  readonly failing: number | null;
  readonly late: number | null;
  /** Whether there are so many that the counts can be up to a minute old. */
  readonly isApproximate: boolean;
}

export interface HandlersView extends Paging {
  readonly rows: readonly HandlerState[];
  /** False if the store cannot hold stored schedules. */
  readonly hasIndex: boolean;
}

/** A list leaves its `data` out. */
export type ScheduleState = Omit<StoredRow, 'lastRun'> & Standing;

export interface SchedulesView {
  readonly handler: HandlerState;
  readonly rows: readonly ScheduleState[];
  /** The `after` of the next page, if there is one. */
  readonly next: string | undefined;
}

export interface ScheduleView extends HistoryView {
  /** `null` if there is none with that id. */
  readonly schedule: ScheduleState | null;
}

export interface PoliciesView {
  readonly policies: readonly JobPolicyRow[];
}

export interface QueueLines extends LinePage {
  readonly name: string;
  /** All of its jobs that are due and not running, in a line or not. */
  readonly backlog: number;
}

export interface LimitsView {
  readonly queues: readonly QueueLines[];
}

export interface LineView {
  readonly rows: readonly LineRow[];
  readonly canPurge: boolean;
}

export interface OutboxView {
  readonly backlog: readonly OutboxBacklog[];
}

/** In place of a view that has nothing to show while the store is down. */
export interface Unavailable {
  readonly isUnavailable: true;
}

export type LineActionName =
  'pause-line' | 'resume-line' | 'reset-line' | 'purge-line' | 'skip-job';

export type ActionName =
  | LineActionName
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
  | 'release-stored'
  | 'delete-stored';

/** The answer to an action, and to any request that fails. */
export interface Outcome {
  readonly ok: boolean;
  readonly message: string;
}
