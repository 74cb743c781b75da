// What the outbox needs of a bound queue.
import type { JobsOptions, Queue } from 'bullmq';
import type { Policies } from '../policy-table.js';

/** Throws what `add` would refuse, and otherwise gives the job's policies. It sends nothing. */
type Check = (job: Parameters<Queue['addBulk']>[0][number]) => Policies | undefined;

/** How the id of every dispatch through the outbox begins. */
export const RELAYED_PREFIX = 'outbox-';

const CHECK = Symbol.for('nestjs-scheduling:check-job');

export function offerCheck(queue: Queue, check: Check): void {
  Object.defineProperty(queue, CHECK, { value: check, configurable: true });
}

/** A queue with no policies has none. */
export function checkOf(queue: Queue): Check | undefined {
  return Reflect.get(queue, CHECK) as Check | undefined;
}

/** Whether `deduplication` only drops a second copy of this very job, which no policy minds. */
export function isReplayGuard({ deduplication }: JobsOptions): boolean {
  return deduplication?.id?.startsWith(RELAYED_PREFIX) ?? false;
}
