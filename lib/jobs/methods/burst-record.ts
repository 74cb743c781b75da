import type { Versioned } from '../../coordination/record-format.js';
import type { Decision, RecordKind } from '../../coordination/stored-record.js';
import { HOUR } from '../../support/duration.js';
import { type BurstTiming, timeBurst } from '../burst-timing.js';
import type { DebouncePolicy } from '../policy.js';

/** The cluster's last call of one debounced identity. Times are on the store's clock. */
export interface BurstRecord extends Versioned<1>, BurstTiming {
  readonly last: string;
  /** The last call of the burst before, which was due when this burst began. */
  readonly previous?: string | undefined;
}

export const burstKind: RecordKind<BurstRecord> = {
  version: 1,
  ttlMs: ({ dueAt }, now) => Math.ceil(Math.max(dueAt - now, 0)) + HOUR,
};

/** The record with `call` as the last one. */
export function register(
  record: BurstRecord | undefined,
  now: number,
  policy: DebouncePolicy,
  call: string,
): BurstRecord {
  const open = record && record.dueAt > now ? record : undefined;
  const previous = open ? open.previous : record?.last;
  const { dueAt, deadline } = timeBurst(policy, Math.floor(now), open);
  return { ...record, v: 1, last: call, previous, dueAt, deadline };
}

/** Whether `call` is the newest of those that are due. With no record, running loses nothing. */
export function shouldRun(record: BurstRecord | undefined, now: number, call: string): boolean {
  return !record || record.last === call || (record.previous === call && record.dueAt > now);
}

/** Closes the burst of a call that is about to run, which at shutdown is before its time. */
export function start(
  record: BurstRecord | undefined,
  now: number,
  call: string,
): Decision<BurstRecord, boolean> {
  if (record?.last !== call) return { result: shouldRun(record, now, call) };
  const dueAt = Math.min(record.dueAt, Math.floor(now));
  return { next: { ...record, dueAt, previous: undefined }, result: true };
}
