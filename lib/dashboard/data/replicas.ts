import type { ReplicaRow } from '../../tasks/registry/row-types.js';
import type { Scheduler } from '../../tasks/scheduler.js';
import type { ReplicaState } from '../api-types.js';

const MOST_RUNS_SHOWN = 20;

/** A replica's row without its long lists. */
export function replicaStateOf({ clusters }: Scheduler, row: ReplicaRow): ReplicaState {
  const { tasks, running, ...rest } = row;
  const member = clusters[0]!.replica.view.members.find(({ id }) => id === row.id);
  return {
    ...rest,
    taskCount: tasks.length,
    handlers: member?.profile.handlers ?? [],
    running: running.slice(0, MOST_RUNS_SHOWN),
  };
}
