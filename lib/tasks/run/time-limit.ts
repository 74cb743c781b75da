import { type Clock, settlesWithin } from '../../support/clock.js';
import { isThenable } from '../../support/contain.js';
import { formatDuration } from '../../support/duration.js';
import { SchedulingError } from '../../support/errors.js';

/** What a filter or a hook comes to. It rejects if that takes too long, though the code goes on. */
export async function withinLimit(clock: Clock, limitMs: number, work: unknown): Promise<unknown> {
  if (!isThenable(work) || limitMs === Infinity) return work;
  const settling = Promise.resolve(work);
  if (await settlesWithin(clock, limitMs, settling)) return settling;
  throw new SchedulingError('TASK_TIMEOUT', `It gave no answer within ${formatDuration(limitMs)}.`);
}
