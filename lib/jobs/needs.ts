import type { Job } from 'bullmq';
import type { Admission, CallerDemand } from '../coordination/limits/admission.js';
import type { Limit, Outcome } from '../coordination/limits/limit.js';
import { Rate } from '../coordination/limits/rate.js';
import { readSlotCount } from '../coordination/limits/slots.js';
import type { Locks } from '../coordination/locks.js';
import type { Runtime } from '../coordination/runtime.js';
import { SchedulingError } from '../support/errors.js';
import { messageOf, shorten } from '../support/text.js';
import { queueKey } from './collapse-counts.js';
import { identityKey, idOfCall, idOfJob, keyPart, overlapKeys } from './identity.js';
import { ticketOf } from './lines/tickets.js';
import {
  type CollapsePolicy,
  type DebouncePolicy,
  type LimitPolicy,
  readCount,
  type ThrottlePolicy,
  type WaitingPolicy,
} from './policy.js';
import type { Policies } from './policy-table.js';
import { isRetryAfter } from './retry-after.js';
import { stampOf } from './stamp.js';
import { rankOf } from './workers/stand-down.js';

/** What one policy asks for before a job or call may start. */
export interface Need extends CallerDemand {
  readonly policy: WaitingPolicy | DebouncePolicy;
  readonly id: string;
}

/** Everything that one job needs, and the line in which it waits for that. */
export interface JobNeeds {
  readonly all: readonly Need[];
  /** Those that jobs of other lines, or callers, can have too. */
  readonly shared: readonly Need[];
  /** Jobs with the same needs share a line, and ordered jobs have one for their identity. */
  readonly line: string;
  readonly queue: string;
  readonly via: string | undefined;
  readonly isOrdered: boolean;
}

/** The identity and size of some work under one policy. */
interface Claim {
  readonly id: string;
  readonly size: number;
}

const KINDS = {
  'without-overlapping': 'overlap',
  'max-concurrent': 'slots',
  'rate-limited': 'rate',
  'throttles-exceptions': 'breaker',
} as const;

/** Calls the policy's functions. A size of `Infinity` means that the limit does not apply. */
export function claimOf(policy: WaitingPolicy, args: readonly unknown[]): Claim {
  const id = idOfCall(policy, args);
  return { id, size: policy.mode === 'without-overlapping' ? 1 : sizeOf(policy, args) };
}

export function needsOfCall(
  runtime: Runtime,
  method: string,
  { overlap, limits }: Policies,
  args: readonly unknown[],
): Need[] {
  const named = [...(overlap ? [[overlap, ''] as const] : []), ...limits];
  return named.flatMap(([policy, limitName]) => {
    const claim = claimOf(policy, args);
    const name = identityKey(method, claim.id);
    const key = runtime.key(
      `call-${KINDS[policy.mode]}`,
      limitName ? `${name}/${limitName}` : name,
    );
    return claim.size === Infinity ? [] : needOf(runtime, policy, claim, { name, key });
  });
}

/** It is `undefined` for a job that never waits. */
export function needsOfJob(runtime: Runtime, job: Job, policies: Policies): JobNeeds | undefined {
  const { collapse, overlap } = policies;
  const locks = overlapNeeds(runtime, job, policies);
  const others = limitNeeds(runtime, job, policies);
  if (collapse?.mode === 'debounce') others.unshift(debounceNeed(runtime, job, collapse));
  // The second lock of an overlap policy only repeats the first for older workers.
  const distinct = [...locks.slice(0, 1), ...others];
  if (distinct.length === 0) return undefined;
  const isOrdered = overlap?.isOrdered ?? false;
  const ofLine = isOrdered ? distinct.slice(0, 1) : distinct;
  const own = ofLine.length === 1 && !hasKey(ofLine[0]!) ? ofLine[0] : undefined;
  const names = ofLine.map((need) => nameInLine(need, job)).join('+');
  return {
    all: [...locks, ...others],
    shared: distinct.filter((need) => need !== own),
    line: queueKey('line', `${job.queueQualifiedName}/${names}`),
    queue: job.queueName,
    via: distinct[0]!.policy.via,
    isOrdered,
  };
}

/** Whether callers can want it too. */
export function hasKey({ policy }: Need): boolean {
  return policy.mode !== 'debounce' && policy.key !== undefined;
}

/** Whether every job of a line has it with the same size. */
export function hasFixedSize({ policy }: Need): boolean {
  return !('size' in policy) || typeof policy.size === 'number';
}

/** Tells the limits how the work ended, and frees them. It never rejects. */
export function settle(admission: Admission<Need>, outcome: Outcome): Promise<void> {
  const error = outcome.status === 'failed' ? outcome.error : undefined;
  return isRetryAfter(error) ? holdBack(admission, error.delayMs) : admission.end(outcome);
}

async function holdBack(admission: Admission<Need>, delayMs: number): Promise<void> {
  const rates = admission.demands.filter(({ limit }) => limit instanceof Rate);
  // One customer's refusal must not hold back the rate that all of them share.
  const narrow = rates.filter(({ policy }) => policy.id);
  const held = narrow.length > 0 ? narrow : rates;
  await Promise.all(held.map(({ limit }) => (limit as Rate).holdBack(delayMs)));
  await admission.end({ status: 'put-off' });
}

/** A job still runs when its data no longer yields an id. */
export function idOrJobId(policy: CollapsePolicy, job: Job): string {
  try {
    return idOfJob(policy, job.data);
  } catch {
    return job.id!;
  }
}

export function debounceKey(policy: DebouncePolicy, job: Job): string {
  return stampOf(job)?.key ?? identityKey(job.name, idOrJobId(policy, job));
}

function overlapNeeds(runtime: Runtime, job: Job, { overlap }: Policies): Need[] {
  if (!overlap) return [];
  const keys = overlapKeys(overlap, job, stampOf(job));
  const own = (identity: string, policy: WaitingPolicy, id: string): Need =>
    needOf(runtime, policy, { id, size: 1 }, placeOf(job, 'overlap', identity));
  const id = keys[0]!.slice(keys[0]!.indexOf('/') + 1);
  if (overlap.key === undefined) return keys.map((identity) => own(identity, overlap, id));
  // Workers from before the policy had a key still take the lock of the job's name.
  const ofName = own(keys.at(-1)!, { ...overlap, key: undefined }, id);
  return [own(keys[0]!, overlap, idOfJob(overlap, job.data)), ofName];
}

function limitNeeds(runtime: Runtime, job: Job, { limits }: Policies): Need[] {
  const needs: Need[] = [];
  for (const [policy, name] of limits) {
    const claim = claimOf(policy, [job.data]);
    if (claim.size === Infinity) continue;
    const place = placeOf(job, KINDS[policy.mode], identityKey(name, claim.id));
    const tag = policy.mode === 'max-concurrent' ? `${job.queueName}/${ticketOf(job)}` : undefined;
    needs.push(needOf(runtime, policy, claim, place, tag));
  }
  return needs;
}

function debounceNeed(runtime: Runtime, job: Job, policy: DebouncePolicy): Need {
  const identity = debounceKey(policy, job);
  const { name, key, isNeverAwaited } = placeOf(job, 'debounce', identity);
  const burst = stampOf(job)?.burst;
  const terms = runtime.leaseTerms(name, { rank: burst && rankOf(burst), isNeverAwaited });
  const limit = runtime.backend(policy.via).locks.slots(key);
  return { policy, id: identity, limit, size: 1, terms, waitMs: Infinity };
}

/** Where a limit is kept unless it has a `key`, and what messages call it. */
interface Place {
  readonly name: string;
  readonly key: string;
  /** Set if only jobs take it, since they wait in lines of their own. */
  readonly isNeverAwaited?: boolean;
}

function placeOf(job: Job, kind: string, identity: string): Place {
  const name = `${job.queueQualifiedName}/${identity}`;
  return { name, key: queueKey(kind, name), isNeverAwaited: true };
}

function sharedPlace(runtime: Runtime, policy: WaitingPolicy, id: string): Place {
  const name = policy.id ? `${policy.key}:${id}` : policy.key!;
  if (policy.mode === 'rate-limited') {
    return { name, key: runtime.key('rate', `${policy.perMs}/${name}`) };
  }
  return {
    name,
    key: runtime.key(policy.mode === 'throttles-exceptions' ? 'breaker' : 'lock', name),
  };
}

function needOf(
  runtime: Runtime,
  policy: WaitingPolicy,
  { id, size }: Claim,
  ownPlace: Place,
  tag?: string,
): Need {
  const place = policy.key === undefined ? ownPlace : sharedPlace(runtime, policy, id);
  const { name, key, isNeverAwaited } = place;
  const capMs = 'expiresAtMs' in policy ? policy.expiresAtMs : undefined;
  const usual = runtime.leaseTerms(name, { capMs, isNeverAwaited });
  const terms = tag === undefined ? usual : { ...usual, tag };
  const limit = limitOf(runtime.backend(policy.via).locks, policy, key);
  const counts = 'when' in policy ? countsBy(runtime, policy) : undefined;
  return { policy, id, limit, size, terms, waitMs: policy.waitMs, counts };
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

function nameInLine({ policy, terms }: Need, job: Job): string {
  const prefix = `${job.queueQualifiedName}/`;
  const isOwn = terms.name.startsWith(prefix);
  const span = policy.mode === 'rate-limited' && !isOwn ? policy.perMs : '';
  const kind = policy.mode === 'debounce' ? policy.mode : KINDS[policy.mode];
  return `${kind}${span}/${isOwn ? terms.name.slice(prefix.length) : keyPart(terms.name)}`;
}

function sizeOf({ size, mode, label }: LimitPolicy, args: readonly unknown[]): number {
  if (typeof size === 'number') return size;
  let value: unknown;
  try {
    value = size(...args);
  } catch (cause) {
    const message = `The limit of ${label} threw: ${shorten(messageOf(cause))}`;
    throw new SchedulingError('INVALID_OPTION', message, { cause });
  }
  if (value === Infinity) return value;
  const read = mode === 'max-concurrent' ? readSlotCount : readCount;
  return read(`What the limit function of ${label} returns`, value);
}
