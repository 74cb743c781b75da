import type { Job } from 'bullmq';
import stringify from 'safe-stable-stringify';
import { digest } from '../coordination/keys.js';
import { SchedulingError } from '../support/errors.js';
import { isPlainObject } from '../support/json.js';
import { messageOf, shorten, show } from '../support/text.js';
import { makesWait, type OverlapPolicy, type Policy } from './policy.js';
import { snapshot } from './snapshot.js';
import type { Stamp, StampedOptions } from './stamp.js';

/** Printable ASCII, without our own `/` and `~` and the braces that Redis Cluster reads. */
const PLAIN = /^[ -.0-z]{1,80}$/;
/** The id of a policy that covers a whole job name or method. */
const EVERYTHING = '*';

const stableJson = stringify.configure({ circularValue: TypeError });

/** The id of a job within its name. */
export function idOfJob(policy: Policy, data: unknown): string {
  if (policy.id) return readId(policy, [data]);
  if (makesWait(policy)) return EVERYTHING;
  return digest(stableJson(snapshot(data)) ?? '{}');
}

/** The id of a call within its method. */
export function idOfCall(policy: Policy, args: readonly unknown[]): string {
  if (policy.id) return readId(policy, args);
  if (makesWait(policy)) return EVERYTHING;
  try {
    return digest(stableJson(args, comparable)!);
  } catch (cause) {
    throw new SchedulingError(
      'INVALID_JOB_ID',
      `${policy.label} cannot compare the arguments ${show(args)}, because they are not plain ` +
        `data. Give it an { id } function.`,
      { cause },
    );
  }
}

/** Short, safe text that differs for every name and id. */
export function identityKey(name: string, id: string): string {
  return `${keyPart(name)}/${keyPart(id)}`;
}

/** Each occurrence that a schedule catches up on is work of its own, so it has its own identity. */
export function collapseKey(name: string, id: string, options: StampedOptions): string {
  const key = identityKey(name, id);
  const isOwed = options.isCatchUp === true && typeof options.scheduledAt === 'number';
  return isOwed ? `${key}/${options.scheduledAt}` : key;
}

/**
 * The locks that a job needs under `@WithoutOverlapping`. An `id` with no `job` excludes across
 * names. Such a job also takes the lock of its own name, which is the only one that a worker of
 * release 0.1 knows, so a rolling deploy never runs two jobs of one name and id together.
 */
export function overlapKeys(policy: OverlapPolicy, job: Job, stamp: Stamp | undefined): string[] {
  const key = stamp?.overlap ?? identityKey(job.name, idOfJob(policy, job.data));
  const spansNames = policy.id !== undefined && policy.job === undefined;
  return spansNames ? [key.slice(key.indexOf('/') + 1), key] : [key];
}

export function keyPart(text: string): string {
  return PLAIN.test(text) ? text : `~${digest(String(text))}`;
}

function readId(policy: Policy, args: readonly unknown[]): string {
  const id = callId(policy, args);
  if (typeof id === 'string') return id;
  const isNumber = typeof id === 'bigint' || (typeof id === 'number' && !Number.isNaN(id));
  if (isNumber || typeof id === 'boolean') return String(id);
  throw new SchedulingError(
    'INVALID_JOB_ID',
    `The id of ${policy.label} returned ${show(id)}, which would merge unrelated work. ` +
      `Make it return a string or a number.`,
  );
}

function callId(policy: Policy, args: readonly unknown[]): unknown {
  try {
    return policy.id!(...args);
  } catch (cause) {
    const message = `The id of ${policy.label} threw: ${shorten(messageOf(cause))}`;
    throw new SchedulingError('INVALID_JOB_ID', message, { cause });
  }
}

// JSON writes a Map, a function or an object with only private fields as nothing, and several
// values as null. Calls that differ in those must not be taken for the same call.
function comparable(_key: string, value: unknown): unknown {
  if (typeof value === 'string') return `"${value}`;
  if (typeof value === 'bigint' || typeof value === 'number') return String(value);
  if (value === undefined || value === null || typeof value === 'boolean') return value;
  if (Array.isArray(value) || showsItsState(value)) return value;
  throw new TypeError(`${show(value)} has no JSON form.`);
}

function showsItsState(value: unknown): boolean {
  if (Object.prototype.toString.call(value) !== '[object Object]') return false;
  return isPlainObject(value) || Object.keys(value as object).length > 0;
}
