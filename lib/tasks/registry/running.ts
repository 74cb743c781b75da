import type { TaskSubject } from '../../support/event-types.js';
import type { Cluster } from '../cluster.js';
import { iso } from '../reports.js';
import { type OpenRun, runIdOf } from '../state/task-state.js';
import type { ReplicaRun } from './row-types.js';

/** The runs of stored schedules that one replica has under way. */
export interface StoredRuns {
  readonly count: number;
  readonly oldest: readonly ReplicaRun[];
}

/** They travel in a heartbeat, which every replica reads. */
const MOST_LISTED = 20;

/** Those of this process, or nothing if it has none. */
export function storedRunsOf({ leases }: Cluster): StoredRuns | undefined {
  const runs = leases
    .all()
    .filter(({ task }) => task.subject.id !== undefined)
    .sort((one, other) => one.holder.startedAt - other.holder.startedAt);
  if (runs.length === 0) return undefined;
  const oldest = runs
    .slice(0, MOST_LISTED)
    .map(({ task, holder }) => describeRun(holder, task.subject));
  return { count: runs.length, oldest };
}

export function describeRun(run: OpenRun, subject: TaskSubject): ReplicaRun {
  const { trigger, scheduledAt, startedAt } = run;
  const times = { scheduledAt: iso(scheduledAt), startedAt: iso(startedAt) };
  return { ...subject, runId: runIdOf(run), trigger, ...times };
}
