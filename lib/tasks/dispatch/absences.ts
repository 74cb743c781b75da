import { SECOND } from '../../support/duration.js';
import type { Absence } from '../state/task-state.js';
import { type Declared, firstRunner } from './assignment.js';

/** How long after an occurrence a replica may first try the store, if only for its heartbeat. */
const NOTICE_MS = 4 * SECOND;
/** How long a replica needs to get going, once it has joined or the store is back. */
const RECOVERY_MS = 2 * SECOND;

/** What this process knows of the times in which the task could not start, the surest first. */
export function absencesOf(task: Declared): Absence[] {
  const { jitterMs } = task.declaration.rules;
  const outages = task.cluster.session.outageTimes.latest.map(({ from, to }): Absence => {
    const widened = { from: from - jitterMs - NOTICE_MS, to: to + RECOVERY_MS };
    return { cause: 'store-unavailable', ...widened };
  });
  const since = firstRunner(task)?.since ?? Infinity;
  return [...outages, { cause: 'no-replica', from: 0, to: since + RECOVERY_MS }];
}
