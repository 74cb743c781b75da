import { SchedulingError } from '../support/errors.js';
import type { CollapsePolicy, Policy, WaitingPolicy } from './policy.js';

/** Refuses policies of one job name or method that make no sense together. */
export function checkMix(waiting: readonly WaitingPolicy[], collapse?: CollapsePolicy): void {
  const overlap = waiting.find((policy) => policy.mode === 'without-overlapping');
  for (const [index, policy] of waiting.entries()) {
    const twin = waiting.slice(index + 1).find((other) => isSameRecord(policy, other));
    if (twin) {
      throw refusal(policy, twin, `use the key "${policy.key}" for the same work. Remove one.`);
    }
  }
  const idle = overlap && waiting.find((limit) => isHiddenBy(limit, overlap));
  if (idle) {
    const why = 'have the same id, and the first already allows only one at a time. Remove one.';
    throw refusal(overlap, idle, why);
  }
  if (!overlap?.isOrdered || collapse?.mode !== 'debounce') return;
  const coversTheLine = !overlap.id || overlap.job !== undefined || collapse.job === undefined;
  if (coversTheLine && collapse.maxWaitMs === Infinity) return;
  throw refusal(
    overlap,
    collapse,
    'conflict, because a later job could fall due first. Debounce all of the ordered jobs alike ' +
      'and without maxWait, or remove { ordered }.',
  );
}

/** Refuses policies anywhere in an app that share a `key` and disagree on what it allows. */
export function checkSharedKeys(policies: readonly WaitingPolicy[]): void {
  const keyed = policies.filter(({ key }) => key !== undefined);
  for (const [index, policy] of keyed.entries()) {
    for (const other of keyed.slice(index + 1)) {
      const difference = isSameRecord(policy, other) && differenceOf(policy, other);
      if (!difference) continue;
      const why = `share the key "${policy.key}" but differ in ${difference}. Make them agree.`;
      throw refusal(policy, other, why);
    }
  }
}

function isSameRecord(first: WaitingPolicy, second: WaitingPolicy): boolean {
  return first.key !== undefined && first.key === second.key && kindOf(first) === kindOf(second);
}

function kindOf(policy: WaitingPolicy): string {
  const scope = policy.id ? 'each' : 'all';
  if (policy.mode === 'rate-limited') return `${scope} rate ${policy.perMs}`;
  return `${scope} ${policy.mode === 'throttles-exceptions' ? 'breaker' : 'slots'}`;
}

function differenceOf(first: WaitingPolicy, second: WaitingPolicy): string | undefined {
  if (first.via !== second.via) return 'their store';
  const sizes = [first, second].map((policy) => ('size' in policy ? policy.size : 1));
  const areNumbers = sizes.every((size) => typeof size === 'number');
  if (areNumbers && sizes[0] !== sizes[1]) return `their limit (${sizes.join(' and ')})`;
  const pauses = [first, second].map((policy) => ('pauseMs' in policy ? policy.pauseMs : 0));
  return pauses[0] === pauses[1] ? undefined : 'their pause';
}

/** Whether `limit` counts the very work of which `overlap` allows one at a time. */
function isHiddenBy(limit: WaitingPolicy, overlap: WaitingPolicy): boolean {
  if (limit.mode !== 'max-concurrent' || limit.key !== undefined) return false;
  if (limit.job !== overlap.job) return false;
  // Without an id and a job, a lock is for each name of a queue and a limit for all of them.
  const isOneName = limit.job !== undefined || limit.waitMs !== Infinity;
  return limit.id ? isSameFunction(limit.id, overlap.id) : !overlap.id && isOneName;
}

// Equal text is not enough, since two closures can read different fields.
function isSameFunction(first: object, second: object | undefined): boolean {
  const readsOneField = /^\(?(\w+)\)?\s*=>\s*\1(\.\w+)*$/.test(String(first));
  return first === second || (readsOneField && String(first) === String(second));
}

function refusal(first: Policy, second: Policy, why: string): SchedulingError {
  return new SchedulingError('INVALID_DECORATOR', `${first.label} and ${second.label} ${why}`);
}
