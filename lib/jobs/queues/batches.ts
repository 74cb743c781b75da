import { randomBytes } from 'node:crypto';
import type { Job, Queue } from 'bullmq';
import { PARKING_MS } from '../lines/parked.js';
import { bringsBatch, memberId } from '../lines/tickets.js';
import { claimOf } from '../needs.js';
import type { Policies, PolicyTable } from '../policy-table.js';
import type { StampedOptions } from '../stamp.js';

export type BulkJob = Parameters<Queue['addBulk']>[0][number];

/** The jobs of one `addBulk` that will wait in the same line, by their places in it. */
interface Run {
  readonly places: number[];
  /** How many of them the limits could let start at once. */
  room: number;
  isPlain: boolean;
}

/** Fewer than this cost the workers next to nothing. */
const SHORTEST_BATCH = 16;
const LONGEST_BATCH = 1000;

/**
 * Adds jobs, and holds back those that are sure to wait: they are stored as parked jobs at once, so
 * they cost no start and are in no other job's way. This needs no store, since the first and last
 * job of a batch go through the queue, and the worker that takes either puts the batch in line.
 */
export async function addInBatches(
  jobs: BulkJob[],
  queue: Queue,
  table: PolicyTable,
  rawAddBulk: Queue['addBulk'],
): Promise<Job[]> {
  const runs = jobs.length < SHORTEST_BATCH ? [] : findRuns(jobs, queue, table);
  if (runs.length === 0) return rawAddBulk(jobs);
  const all = [...jobs];
  const isHeld = new Set(runs.flatMap((run) => holdBack(run.places, all)));
  // The held jobs come first, so that they exist by the time that a worker looks for them.
  const held = (await rawAddBulk(all.filter((_, place) => isHeld.has(place)))).values();
  const others = (await rawAddBulk(all.filter((_, place) => !isHeld.has(place)))).values();
  return all.map((_, place) => (isHeld.has(place) ? held : others).next().value as Job);
}

function findRuns(jobs: readonly BulkJob[], queue: Queue, table: PolicyTable): Run[] {
  const runs = new Map<string, Run>();
  jobs.forEach((job, place) => {
    const policies = table.of(job.name);
    if (!policies) return;
    const { line, room } = lineOf(job, policies);
    const run = runs.get(line) ?? { places: [], room, isPlain: true };
    run.places.push(place);
    run.room = Math.max(run.room, room);
    run.isPlain &&= isPlain({ ...queue.jobsOpts, ...job.opts });
    runs.set(line, run);
  });
  const isLong = ({ places, room }: Run): boolean =>
    places.length >= Math.max(SHORTEST_BATCH, 2 * room);
  return [...runs.values()].filter((run) => run.isPlain && isLong(run));
}

/** Text that is the same for jobs that a worker will put in the same line. */
function lineOf(
  { name, data, opts }: BulkJob,
  { overlap, limits }: Policies,
): { line: string; room: number } {
  const identity = (opts as StampedOptions).scheduling!.overlap ?? '';
  const spansNames = overlap?.id !== undefined && overlap.job === undefined;
  const parts = [spansNames ? identity.slice(identity.indexOf('/') + 1) : identity];
  if (overlap?.isOrdered) return { line: parts[0]!, room: 1 };
  let room = overlap ? 1 : Infinity;
  for (const policy of limits.keys()) {
    const { id, size } = claimOf(policy, [data]);
    parts.push(size === Infinity ? '' : id);
    if (policy.mode !== 'throttles-exceptions') room = Math.min(room, size);
  }
  return { line: JSON.stringify([name, ...parts]), room };
}

/** Whether nothing in its options says when a job runs, what it is called, or if it is added. */
function isPlain(options: StampedOptions): boolean {
  const { jobId, delay, scheduling, priority, lifo, parent, deduplication } = options;
  const ofBullmq5 = 'repeat' in options || 'debounce' in options;
  return !(
    jobId ||
    delay ||
    scheduling!.delay ||
    priority ||
    lifo ||
    parent ||
    deduplication ||
    ofBullmq5
  );
}

/** Turns the jobs at `places` into batches, and returns the places of those that are held back. */
function holdBack(places: readonly number[], jobs: BulkJob[]): number[] {
  const prefix = randomBytes(9).toString('base64url');
  return places.filter((placeInBulk, index) => {
    const number = Math.floor(index / LONGEST_BATCH);
    const size = Math.min(places.length - number * LONGEST_BATCH, LONGEST_BATCH);
    const place = index % LONGEST_BATCH;
    const isHeld = !bringsBatch({ place, size });
    const job = jobs[placeInBulk]!;
    const given = job.opts as StampedOptions;
    const opts: StampedOptions = {
      ...given,
      jobId: memberId(`${prefix}.${number}`, place),
      scheduling: { ...given.scheduling!, batch: size },
    };
    if (isHeld) opts.delay = PARKING_MS;
    jobs[placeInBulk] = { ...job, opts };
    return isHeld;
  });
}
