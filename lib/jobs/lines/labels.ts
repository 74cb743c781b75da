// A job's label lists its lines: the signature of the queue's policies, and then for each line a
// space, a letter, a number, a colon and the line's name. See docs/internals/job-formats.md.
import { digest } from '../../coordination/keys.js';
import { debounceKey, idOfJob, type JobFacts } from '../identity.js';
import { isOrdered, type LinePolicy } from '../policy.js';
import type { PolicyTable } from '../policy-table.js';

/** So many jobs of one line may be on their way to ask a rate or a breaker. */
export const MOST_ASKING = 200;
const LONGEST_ID = 400;

export function labelOf(table: PolicyTable, job: JobFacts): string {
  let label = table.signature;
  for (const [policy, key] of table.toRun(job.name)?.lines ?? []) {
    label += ` ${termsOf(policy, job)}:${lineName(key, idOf(policy, job))}`;
  }
  return label;
}

/** For a worker. A job whose data yields no id gets no lines, and fails with the reason at its start. */
export function labelOrNone(table: PolicyTable, job: JobFacts): string {
  try {
    return labelOf(table, job);
  } catch {
    return table.signature;
  }
}

/** The names of the lines in a label, in the order of the job's policies. */
export function namesIn(label: string): string[] {
  const items = label.split(' ').slice(1);
  return items.map((item) => item.slice(item.indexOf(':') + 1));
}

/** The line of `id` under the policy with this key. It needs no escape in JSON, Lua or a Redis key. */
export function lineName(policyKey: string, id: string): string {
  const whole = escaped(id);
  if (whole.length <= LONGEST_ID) return `${escaped(policyKey)}:${whole}`;
  const start = whole.slice(0, LONGEST_ID - 44).replace(/%\w*$/, '');
  return `${escaped(policyKey)}:${start}~${digest(whole)}`;
}

/** The reverse of `lineName`. An id of hundreds of characters ends in a hash, and names the same line. */
export function readLineName(name: string): { policyKey: string; id: string } {
  const character = (_: string, code: string): string => String.fromCharCode(parseInt(code, 16));
  const [policyKey, id] = name.split(':').map((part) => part.replace(/%(\w+);/g, character));
  return { policyKey: policyKey!, id: id! };
}

/** Whether a policy's line has a size of its own, which a grant then tells. */
export function hasSize(policy: LinePolicy): boolean {
  return policy.mode !== 'debounce' && !isOrdered(policy);
}

function escaped(text: string): string {
  return text.replace(/[^\w.*@~-]/g, (character) => `%${character.charCodeAt(0).toString(16)};`);
}

function idOf(policy: LinePolicy, job: JobFacts): string {
  if (policy.mode === 'debounce') return debounceKey(policy, job);
  const isForEachName = policy.mode === 'without-overlapping' && !policy.id;
  return isForEachName ? String(job.name) : idOfJob(policy, job.data);
}

/** An order has the job's delay. Any other line has the size that it begins with. */
function termsOf(policy: LinePolicy, { opts }: JobFacts): string {
  if (policy.mode === 'debounce') return 'd1';
  if (policy.mode === 'throttles-exceptions') return `n${MOST_ASKING}`;
  if (policy.mode === 'without-overlapping') {
    return policy.isOrdered ? `o${Math.ceil(opts.scheduling?.delay ?? 0)}` : 'n1';
  }
  // The first job to start asks a limit function, and makes room for the others.
  if (typeof policy.size !== 'number') return 'n1';
  return `n${policy.mode === 'rate-limited' ? Math.min(policy.size, MOST_ASKING) : policy.size}`;
}
