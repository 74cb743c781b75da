import type { JobLine } from './job-line.js';
import type { Seen } from './queue-view.js';
import { byTime, inOrderOfAdding, isNumbered } from './tickets.js';

/** The ordered jobs that may be missing from their lines, by where each was found. */
export interface Unplaced {
  /** Waiting, although jobs that were added later have been handed out. */
  readonly overtaken: readonly Seen[];
  /** In the order in which BullMQ handed them out. */
  readonly active: readonly Seen[];
  /** Found by their numbers, and in that order. */
  readonly passedOver: readonly Seen[];
}

/** The jobs of each line, in the order in which they were added. */
export function linesOf({ overtaken, active, passedOver }: Unplaced): Seen[][] {
  const handedOut = new Set([...overtaken, ...active]);
  const cameBack = new Set([
    ...overtaken.filter((job) => job.starts > 0),
    ...active.filter((job) => job.starts > 1),
  ]);
  const lines = new Map<JobLine, Seen[]>();
  for (const job of new Set([...handedOut, ...passedOver])) {
    if (!lines.get(job.line)?.push(job)) lines.set(job.line, [job]);
  }
  return [...lines.values()].map((jobs) => {
    if (jobs.every(({ jobId }) => isNumbered(jobId))) return inOrderOfAdding(jobs);
    // BullMQ brings jobs back in any order, so only their producers' clocks can place them.
    const back = inOrderOfAdding(jobs.filter((job) => cameBack.has(job)));
    const inTurn = jobs.filter((job) => handedOut.has(job) && !cameBack.has(job));
    const known = merged(
      inTurn,
      back,
      (job, other) => isBefore(job, other) ?? byTime(job, other) <= 0,
    );
    return merged(
      known,
      jobs.filter((job) => !handedOut.has(job)),
      isBefore,
    );
  });
}

/** By BullMQ's numbers. It is `undefined` unless both have one. */
export function isBefore(job: Seen, other: Seen | undefined): boolean | undefined {
  const areNumbered = other !== undefined && isNumbered(job.jobId) && isNumbered(other.jobId);
  return areNumbered ? Number(job.jobId) < Number(other.jobId) : undefined;
}

/** Puts each of `others` ahead of the first of `jobs` that it precedes. */
function merged(
  jobs: readonly Seen[],
  others: readonly Seen[],
  precedes: (other: Seen, job: Seen) => boolean | undefined,
): Seen[] {
  const all: Seen[] = [];
  let next = 0;
  for (const job of jobs) {
    while (next < others.length && precedes(others[next]!, job)) all.push(others[next++]!);
    all.push(job);
  }
  return all.concat(others.slice(next));
}
