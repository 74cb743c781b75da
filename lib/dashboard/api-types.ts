// What the server and the page say to each other. Instants are epoch milliseconds unless a row
// of the registry carries them.
import type { JobPolicyRow } from '../jobs/collapse-reporter.js';
import type { HistoryRow, TaskRow } from '../tasks/registry/row-types.js';

export type { HistoryRow, JobPolicyRow };

/** A state that tasks are counted and filtered by. A task can be in several. */
export type Flag = 'running' | 'failing' | 'overdue' | 'paused';

export interface Cluster {
  readonly namespace: string;
  readonly store: string;
  /** On the store's clock. */
  readonly now: number;
  readonly paused: boolean;
  readonly maintenance: boolean;
  /** One message for each store that does not answer. */
  readonly outages: readonly string[];
}

/** Every view comes with the state of the cluster, so that a poll is one request. */
export type Reading<View> = View & { readonly cluster: Cluster };

export interface TaskState extends Omit<TaskRow, 'lastRun'> {
  readonly lastRun: RunMark | null;
  /** Whether it would stay paused after "resume all". */
  readonly pausedByName: boolean;
}

/** A history row without its long texts. */
export type RunMark = Pick<
  HistoryRow,
  'status' | 'scheduledAt' | 'startedAt' | 'durationMs' | 'count' | 'reason' | 'givenUp'
>;

export interface Counts extends Readonly<Record<Flag, number>> {
  readonly all: number;
  /** Whether some tasks have yet to be counted. */
  readonly isPartial: boolean;
}

export interface Page<Row> {
  readonly rows: readonly Row[];
  /** From 1. */
  readonly page: number;
  readonly pageSize: number;
  readonly matches: number;
  readonly counts: Counts;
}

export type TasksView = Page<TaskState & { readonly recent: readonly RunMark[] }>;

/** One occurrence, or several with less than a slot between them. `to` is right to the minute. */
export interface Stretch {
  readonly from: number;
  readonly to: number;
}

export interface TimelineView extends Page<TaskState & { readonly due: readonly Stretch[] }> {
  readonly start: number;
  readonly slotMs: number;
  /** For each slot, how many of the matching tasks fall due in it. */
  readonly load: readonly number[];
}

export interface TaskView {
  readonly task: TaskState;
  readonly nextRuns: readonly string[];
  readonly history: readonly HistoryRow[];
}

export interface PoliciesView {
  /** `null` while the store is down. */
  readonly policies: readonly JobPolicyRow[] | null;
}

export type ActionName = 'run' | 'pause' | 'resume' | 'release' | 'pause-all' | 'resume-all';

/** The answer to an action, and to any request that fails. */
export interface Outcome {
  readonly ok: boolean;
  readonly message: string;
}
