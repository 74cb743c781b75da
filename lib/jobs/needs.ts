import type { Admission, CallerDemand } from '../coordination/limits/admission.js';
import type { Limit, Outcome } from '../coordination/limits/limit.js';
import { Rate } from '../coordination/limits/rate.js';
import type { Locks } from '../coordination/locks.js';
import type { Runtime } from '../coordination/runtime.js';
import { formatDuration } from '../support/duration.js';
import { messageOf } from '../support/text.js';
import { queueKey } from './collapse-counts.js';
import { identityKey, idOfCall, type JobFacts } from './identity.js';
import { KINDS, type ThrottlePolicy, type WaitingPolicy } from './policy.js';
import type { Policies } from './policy-table.js';
import { isRetryAfter } from './retry-after.js';
import { costOf } from './sizes.js';

/** What one policy asks of a store before a job or call may start. */
export interface Need extends CallerDemand {
  readonly policy: WaitingPolicy;
  readonly id: string;
}

/** One job or call under one policy. */
interface Work {
  readonly policy: WaitingPolicy;
  readonly args: readonly unknown[];
  readonly size: number;
  readonly queue?: string;
}

/** Where a limit is kept, and what messages call it. */
interface Address {
  readonly name: string;
  readonly key: string;
}

export function needOfCall(
  runtime: Runtime,
  method: string,
  { limits }: Policies,
  work: Work,
): Need {
  const { policy } = work;
  return needOf(runtime, work, (id) => {
    const name = identityKey(method, id);
    const identity = policy.mode === 'without-overlapping' ? name : `${name}/${limits.get(policy)}`;
    return { name, key: runtime.key(`call-${KINDS[policy.mode]}`, identity) };
  });
}

/** `scope` tells the job's queue from all others. */
export function needOfJob(
  runtime: Runtime,
  { scope, name: jobName }: Pick<JobFacts, 'name'> & { scope: string },
  { limits }: Policies,
  work: Work,
): Need {
  const { policy } = work;
  return needOf(runtime, work, (id) => {
    const ofLock = policy.id && policy.job === undefined ? '*' : jobName;
    const owner = policy.mode === 'without-overlapping' ? ofLock : limits.get(policy)!;
    const name = `${scope}/${identityKey(owner, id)}`;
    return { name, key: queueKey(KINDS[policy.mode], name) };
  });
}

/** Tells the limits how the work ended, and frees them. It never rejects. */
export async function settle(admission: Admission<Need>, outcome: Outcome): Promise<void> {
  const error = outcome.status === 'failed' ? outcome.error : undefined;
  if (!isRetryAfter(error)) return admission.end(outcome);
  const rates = admission.demands.filter(({ limit }) => error.holdsRate && limit instanceof Rate);
  // One customer's refusal must not hold back the rate that all of them share.
  const narrow = rates.filter(({ policy }) => policy.id);
  const held = narrow.length > 0 ? narrow : rates;
  await Promise.all(held.map(({ limit }) => (limit as Rate).holdBack(error.delayMs)));
  await admission.end({ status: 'put-off' });
}

function needOf(runtime: Runtime, work: Work, ownAddress: (id: string) => Address): Need {
  const { policy, args, size } = work;
  const id = idOfCall(policy, args);
  const { name, key } =
    policy.key === undefined ? ownAddress(id) : sharedAddress(runtime, policy, id);
  const capMs = 'expiresAtMs' in policy ? policy.expiresAtMs : undefined;
  const terms = runtime.leaseTerms(name, { capMs });
  const limit = limitOf(runtime.backend(policy.via).locks, policy, key);
  const need = { policy, id, limit, size, terms, waitMs: policy.waitMs };
  if (policy.mode === 'rate-limited') return { ...need, cost: costOf(policy, args, size) };
  if (policy.mode !== 'throttles-exceptions') return need;
  const onChange = announcer(runtime, policy, { queue: work.queue, policy: policy.label, id });
  return { ...need, counts: countsBy(runtime, policy), onChange };
}

function sharedAddress(runtime: Runtime, policy: WaitingPolicy, id: string): Address {
  const name = policy.id ? `${policy.key}:${id}` : policy.key!;
  if (policy.mode === 'rate-limited') {
    return { name, key: runtime.key('rate', `${policy.perMs}/${name}`) };
  }
  const kind = policy.mode === 'throttles-exceptions' ? 'breaker' : 'lock';
  return { name, key: runtime.key(kind, name) };
}

function limitOf(locks: Locks, policy: WaitingPolicy, key: string): Limit {
  if (policy.mode === 'rate-limited') return locks.rate(key, policy.perMs);
  if (policy.mode === 'throttles-exceptions') return locks.breaker(key, policy.pauseMs);
  return locks.slots(key);
}

function countsBy(runtime: Runtime, { when, label }: ThrottlePolicy): Need['counts'] {
  return (error) => {
    try {
      return !when || Boolean(when(error));
    } catch (mistake) {
      runtime.log.warn(
        `The "when" of ${label} threw, so the failure counts: ${messageOf(mistake)}`,
      );
      return true;
    }
  };
}

function announcer(
  { log, events }: Runtime,
  { label, pauseMs }: ThrottlePolicy,
  subject: { queue: string | undefined; policy: string; id: string },
): Need['onChange'] {
  return (pausedUntil) => {
    if (pausedUntil === undefined) {
      log.log(`${label} lets "${subject.id}" go on, since a trial succeeded.`);
      events.emit('BreakerClosed', () => subject);
    } else {
      log.warn(
        `${label} pauses "${subject.id}" for ${formatDuration(pauseMs)} after its failures.`,
      );
      events.emit('BreakerOpened', () => ({ ...subject, until: new Date(pausedUntil) }));
    }
  };
}
