import { MINUTE } from '../../support/duration.js';
import { accountedThrough } from '../state/due.js';
import { timelineOf } from '../state/schedule.js';
import {
  type Conditions,
  holdOn,
  holdsLock,
  type TaskState,
  waitsToResume,
} from '../state/task-state.js';

/** How long work must have been due, with no replica taking it up, to be late. */
export const LATE_MS = MINUTE;

/** The first occurrence that has gone without a success. One whose run is yet to end still may succeed. */
export function failingSince(state: TaskState | undefined, open = state?.open): number | undefined {
  const since = state?.noSuccessSince;
  if (!state || since === undefined || state.health === 'overdue') return since;
  const isUnderWay = open?.some(
    (run) => holdsLock(run) && run.trigger !== 'backfill' && run.scheduledAt <= since,
  );
  const hasLostOne = state.gaps?.some(
    ({ reason, to }) => to >= since && ['overlap', 'no-room', 'missed'].includes(reason),
  );
  const isPending = isUnderWay || state.queued?.scheduledAt === since;
  return isPending && !hasLostOne ? undefined : since;
}

/**
 * When the work fell due that no replica has taken up. A stored schedule's `wakeAt` includes its
 * jitter, which only the replicas with its handler know.
 */
export function lateSince(
  state: TaskState & { readonly wakeAt?: number | undefined },
  conditions: Conditions,
): number | undefined {
  if (holdOn(state, conditions)) return undefined;
  const run = state.open.find((open) => waitsToResume(open, state, conditions));
  const dueAt = run
    ? Math.max(run.scheduledAt, run.handedOverAt ?? run.until)
    : timelineOf(state, conditions).nextAfter(accountedThrough(state, conditions));
  const startAt = Math.max(dueAt, state.wakeAt ?? dueAt + conditions.rules.jitterMs);
  return startAt <= conditions.now - LATE_MS ? dueAt : undefined;
}
