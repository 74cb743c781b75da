import { Admission, admitCaller } from '../../coordination/limits/admission.js';
import type { Outcome } from '../../coordination/limits/limit.js';
import { formatDuration } from '../../support/duration.js';
import { hasCode, SchedulingError } from '../../support/errors.js';
import type { HandlerLocks } from '../handler-locks.js';
import { type Need, settle } from '../needs.js';
import type { GuardedMethod } from './guarded-method.js';
import { checkReentry, holding } from './reentry.js';

/** Waits until every limit lets the call in. `proceed` starts the admission with the method. */
export async function callWithinLimits(
  method: GuardedMethod,
  needs: readonly Need[],
  locks: HandlerLocks,
  proceed: (admission: Admission) => unknown,
): Promise<unknown> {
  checkReentry(method.name, needs);
  const admission = new Admission(needs);
  const refused = await admitCaller(admission);
  if (refused) throw timedOut(method, refused);
  locks.addFirst(admission.locks);
  let outcome: Outcome = { status: 'succeeded' };
  try {
    return await holding(needs, () => proceed(admission));
  } catch (error) {
    const isInterrupted = hasCode(error, 'SHUTTING_DOWN') || hasCode(error, 'LOCK_LOST');
    outcome = isInterrupted ? { status: 'put-off' } : { status: 'failed', error };
    throw error;
  } finally {
    await (locks.hasStarted ? settle(admission, outcome) : admission.cancel());
  }
}

function timedOut(method: GuardedMethod, { id, waitMs, policy }: Need): SchedulingError {
  return new SchedulingError(
    'LOCK_TIMEOUT',
    `${method.label(id)} did not get its turn within ${formatDuration(waitMs)}. ` +
      `Give ${policy.label.split(' ', 1)[0]} a longer { wait } if that is usual.`,
  );
}
