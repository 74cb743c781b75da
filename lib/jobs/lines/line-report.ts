import { decodeRecord, type Versioned } from '../../coordination/record-format.js';
import type { Runtime } from '../../coordination/runtime.js';
import { type RecordKind, StoredRecord } from '../../coordination/stored-record.js';
import { DAY, SECOND } from '../../support/duration.js';
import { shorten } from '../../support/text.js';
import { queueKey } from '../collapse-counts.js';
import type { Need } from '../needs.js';
import type { FoundLine } from './census.js';
import { isParked, remainingDelay } from './parked.js';
import type { QueueLines } from './queue-lines.js';
import { findRoom } from './room.js';
import { jobIdOf } from './tickets.js';

/** One long line of jobs, as a worker saw it a few seconds ago. It is safe to send as JSON. */
export interface LineRow {
  readonly queue: string;
  /** The policy that holds the line up, such as `@RateLimited on Webhooks.deliver`. */
  readonly policy: string;
  /** The identity under that policy, or `*` if it has no `id`. */
  readonly id: string;
  /** How many jobs are in the line. An ordered job counts until it has finished. */
  readonly length: number;
  /**
   * What its first job waits for: a running job to end, the rate, the pause after failures, its own
   * delay or next attempt, or only a free worker.
   */
  readonly waitsFor: 'slot' | 'rate' | 'pause' | 'delay' | 'worker';
  readonly firstJobId: string;
  /** When its first job was added. This and the other times are epoch milliseconds. */
  readonly waitingSince: number;
  /** When the rate or pause lets the next job start. */
  readonly opensAt: number | null;
  readonly seenAt: number;
}

/** All the lines of one queue together. */
export interface WaitingRow {
  readonly queue: string;
  readonly jobs: number;
  /** The earliest of its longest lines. */
  readonly waitingSince: number | null;
}

/** Whose turn it is to sweep a queue, and what the last sweep found. */
export interface SweepRecord extends Versioned<1> {
  readonly nextAt: number;
  readonly gapMs: number;
  readonly lines: readonly LineRow[];
  readonly waiting?: WaitingRow;
}

/** The queues of an app that have had lines lately, each with the time until which it is listed. */
interface QueueList extends Versioned<1> {
  readonly queues: readonly (readonly [qualifiedName: string, until: number])[];
}

const MOST_DESCRIBED = 100;
const ROWS_PER_POLICY = 10;
const LISTED_MS = DAY;
/** A report is dropped once its sweep has not been repeated for this long after it was due. */
const OVERDUE_MS = 6 * SECOND;
const WAITS_FOR = { slots: 'slot', rate: 'rate', breaker: 'pause' } as const;

export const sweepKind: RecordKind<SweepRecord> = {
  version: 1,
  ttlMs: ({ nextAt }, now) => Math.ceil(Math.max(nextAt - now, 0)) + OVERDUE_MS,
};
const listKind: RecordKind<QueueList> = { version: 1, ttlMs: () => LISTED_MS };

export function sweepKey(qualifiedName: string): string {
  return queueKey('sweep', qualifiedName);
}

/** The longest lines of each policy of the app, longest first. It costs two reads of the store. */
export async function readLines(runtime: Runtime): Promise<LineRow[]> {
  const rows = (await readSweeps(runtime)).flatMap(({ lines }) => lines);
  return rows.sort((first, second) => second.length - first.length);
}

/** How many jobs are in line on each queue of the app that has any. It costs two reads too. */
export async function readWaiting(runtime: Runtime): Promise<WaitingRow[]> {
  return (await readSweeps(runtime)).flatMap(({ waiting }) => waiting ?? []);
}

export function totalOf(
  queue: string,
  found: readonly FoundLine[],
  rows: readonly LineRow[],
): WaitingRow {
  const jobs = found.reduce((sum, { line }) => sum + line.length, 0);
  const times = rows.map(({ waitingSince }) => waitingSince);
  return { queue, jobs, waitingSince: times.length === 0 ? null : Math.min(...times) };
}

async function readSweeps(runtime: Runtime): Promise<SweepRecord[]> {
  const list = await queueList(runtime).read();
  if (!list) return [];
  const keys = list.queues.map(([name]) => sweepKey(name));
  const { values, now } = await runtime.backend().session.read(keys);
  return values.flatMap((text, index) =>
    text === undefined ? [] : decodeRecord(sweepKind, keys[index]!, text, now),
  );
}

/** Lets a process that does not know the queue find its report. */
export function listQueue(runtime: Runtime, qualifiedName: string): Promise<void> {
  const withQueue = (list: QueueList | undefined, now: number): QueueList | undefined => {
    const listed = list?.queues.filter(([, until]) => until > now) ?? [];
    const others = listed.filter(([name]) => name !== qualifiedName);
    const until = listed.find(([name]) => name === qualifiedName)?.[1] ?? 0;
    if (until - now > LISTED_MS / 2) return undefined;
    return { ...list, v: 1, queues: [...others, [qualifiedName, Math.floor(now) + LISTED_MS]] };
  };
  return queueList(runtime).change(withQueue, { readsFirst: true });
}

export async function describeLines(
  lines: QueueLines,
  found: readonly FoundLine[],
): Promise<LineRow[]> {
  const longest = found.toSorted((first, second) => second.line.length - first.line.length);
  // Each policy gets its turn, however long the lines of another are.
  const policyOf = ({ needs }: FoundLine): string =>
    needs.all.map(({ policy }) => policy.label).join();
  const described = firstOfEach(longest, policyOf, MOST_DESCRIBED / 4).slice(0, MOST_DESCRIBED);
  const rows = await Promise.all(described.map((each) => describe(lines, each)));
  const known = rows.filter((row) => row !== undefined);
  return firstOfEach(known, ({ policy }) => policy, ROWS_PER_POLICY);
}

async function describe(lines: QueueLines, { line }: FoundLine): Promise<LineRow | undefined> {
  const [ticket] = line.front(1);
  const job = ticket === undefined ? undefined : await lines.queue.getJob(jobIdOf(ticket));
  const needs = job && lines.needsOf(job);
  if (!job || !needs) return undefined;
  const { count, scarcest } = await findRoom(needs, { ahead: [], front: line.front() });
  const isDelayed = remainingDelay(job) > 0 || (job.delay > 0 && !isParked(job));
  const need: Need = count === 0 && !isDelayed ? scarcest : needs.all[0]!;
  const otherwise = count === 0 ? WAITS_FOR[need.limit.kind] : 'worker';
  return {
    queue: lines.queue.name,
    policy: need.policy.label,
    id: shorten(need.id),
    length: line.length,
    waitsFor: isDelayed ? 'delay' : otherwise,
    firstJobId: shorten(job.id!),
    waitingSince: job.timestamp,
    opensAt: need.limit.opensAt(need) ?? null,
    seenAt: Math.floor(need.limit.session.now()),
  };
}

function firstOfEach<T>(items: readonly T[], groupOf: (item: T) => string, most: number): T[] {
  const counts = new Map<string, number>();
  return items.filter((item) => {
    const count = (counts.get(groupOf(item)) ?? 0) + 1;
    counts.set(groupOf(item), count);
    return count <= most;
  });
}

function queueList(runtime: Runtime): StoredRecord<QueueList> {
  return new StoredRecord(runtime.backend().session, runtime.key('lines', 'queues'), listKind);
}
