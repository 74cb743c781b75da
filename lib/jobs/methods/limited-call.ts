import { Admission, admitCaller } from '../../coordination/limits/admission.js';
import type { Outcome } from '../../coordination/limits/limit.js';
import { formatDuration } from '../../support/duration.js';
import { hasCode, SchedulingError } from '../../support/errors.js';
import type { HandlerLocks } from '../handler-locks.js';
import { type Need, settle } from '../needs.js';
import type { GuardedMethod, Proceed } from './guarded-method.js';
import { checkReentry, holding } from './reentry.js';

/** One call of a method. */
export interface Call {
  readonly method: GuardedMethod;
  readonly needs: readonly Need[];
  readonly locks: HandlerLocks;
  readonly body: Proceed;
}

/** Waits until every limit lets the call in, then for `onAdmitted`, and then makes it. */
export async function callWithinLimits(
  call: Call,
  onAdmitted?: () => Promise<void>,
): Promise<unknown> {
  const { method, needs } = call;
  checkReentry(method.name, needs);
  const arrivedAt = method.runtime.clock.monotonic();
  for (;;) {
    const admission = new Admission(needs);
    const refused = await admitCaller(admission, arrivedAt);
    if (refused) throw timedOut(method, refused);
    if (onAdmitted) await onAdmitted();
    if (!admission.isStale) return callAdmitted(call, admission);
    await admission.cancel();
  }
}

async function callAdmitted(
  { needs, locks, body }: Call,
  admission: Admission<Need>,
): Promise<unknown> {
  const start = (): unknown => {
    admission.start();
    return body();
  };
  locks.addFirst(admission.locks);
  let outcome: Outcome = { status: 'succeeded' };
  try {
    return await holding(needs, () => locks.run(start));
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
