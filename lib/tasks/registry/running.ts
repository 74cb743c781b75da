import type { TaskSubject } from '../../support/event-types.js';
import { iso } from '../reports.js';
import { type OpenRun, runIdOf } from '../state/task-state.js';
import type { ReplicaRun } from './row-types.js';

/** What a replica says of its work in each heartbeat: its runs of stored schedules, and its queue jobs. */
export interface Activity {
  readonly count: number;
  readonly oldest: readonly ReplicaRun[];
  readonly jobs?: number;
}

type Running = { readonly holder: OpenRun; readonly task: { readonly subject: TaskSubject } };

/** Every replica reads every heartbeat. */
const MOST_LISTED = 20;

export function activityOf(running: readonly Running[], jobs: number): Activity | undefined {
  const runs = running
    .filter(({ task }) => task.subject.id !== undefined)
    .sort((one, other) => one.holder.startedAt - other.holder.startedAt);
  const oldest = runs
    .slice(0, MOST_LISTED)
    .map(({ task, holder }) => describeRun(holder, task.subject));
  return runs.length + jobs > 0 ? { count: runs.length, oldest, jobs } : undefined;
}

export function describeRun(run: OpenRun, subject: TaskSubject): ReplicaRun {
  const { trigger, scheduledAt, startedAt } = run;
  const times = { scheduledAt: iso(scheduledAt), startedAt: iso(startedAt) };
  return { ...subject, runId: runIdOf(run), trigger, ...times };
}
