import stringify from 'safe-stable-stringify';
import { digest } from '../coordination/keys.js';
import { SchedulingError } from '../support/errors.js';
import { isPlainObject } from '../support/json.js';
import { messageOf, shorten, show } from '../support/text.js';
import { makesWait, type CollapsePolicy, type Policy } from './policy.js';
import { snapshot } from './snapshot.js';
import type { StampedOptions } from './stamp.js';

/** Printable ASCII, without our own `/` and `~` and the braces that Redis Cluster reads. */
const PLAIN = /^[ -.0-z]{1,80}$/;
/** The id of a policy that covers a whole job name or method. */
const EVERYTHING = '*';

const stableJson = stringify.configure({ circularValue: TypeError });

/** What a job's identities are worked out from. One that is being dispatched has no id yet. */
export interface JobFacts {
  readonly id?: string | undefined;
  readonly name: string;
  readonly data: unknown;
  readonly opts: StampedOptions;
}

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

/** A job still runs when its data no longer yields an id. */
export function idOrJobId(policy: CollapsePolicy, job: JobFacts): string {
  try {
    return idOfJob(policy, job.data);
  } catch {
    return job.id!;
  }
}

export function debounceKey(policy: CollapsePolicy, job: JobFacts): string {
  return job.opts.scheduling?.key ?? identityKey(job.name, idOrJobId(policy, job));
}

function keyPart(text: string): string {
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
