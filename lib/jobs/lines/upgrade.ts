import type { Job, JobType, Queue } from 'bullmq';
import { DAY, HOUR, MINUTE } from '../../support/duration.js';
import { isOrdered } from '../policy.js';
import type { PolicyTable } from '../policy-table.js';
import type { StampedOptions } from '../stamp.js';
import { labelOrNone } from './labels.js';
import type { JobEntry, LineStore } from './line-store.js';

interface Found extends JobEntry {
  readonly label: string;
  readonly delay: number;
  readonly sequence: number;
  readonly attemptsStarted: number;
}

/** Release 0.2 had a job wait by delaying it for this long, give or take a few minutes. */
const OLD_PARKING_MS = 3653 * DAY + 7 * HOUR + 31 * MINUTE;
const TOLERANCE_MS = 15 * MINUTE;
const PAGE_SIZE = 250;
const STATES: readonly JobType[] = ['active', 'delayed', 'waiting', 'prioritized'];

function isOldParking(delayMs: number): boolean {
  return Math.abs(delayMs - OLD_PARKING_MS) < TOLERANCE_MS;
}

/**
 * Puts the jobs that an earlier release left in line, in the order of adding. One that it had started
 * or parked can be anywhere in the queue, so all take their places now. It is safe to repeat.
 */
export async function adoptOldJobs(
  queue: Queue,
  table: PolicyTable,
  store: LineStore,
): Promise<void> {
  const hasParked = await hasOldJobs(queue);
  const isFirstWorker = (await store.run('summary', {})).policies === undefined;
  if (!hasParked && !(isFirstWorker && table.all.some(isOrdered))) return;
  const [front] = await queue.getJobs('waiting', 0, 0, true);
  const isBacklogNew = !hasParked && (front?.opts as StampedOptions | undefined)?.scheduling?.lines;
  const all = await findUnfinished(queue, table, isBacklogNew ? STATES.slice(0, 2) : STATES);
  // Unless jobs are parked among them, those that never started come up in their order.
  const found = hasParked ? all : all.filter(({ attemptsStarted }) => attemptsStarted > 0);
  await inPages(found, ({ id, timestamp, label }) =>
    Promise.all([store.run('label', { id, timestamp, label }), store.run('enrol', { id })]),
  );
  // Until every job has its place, the old delays show other workers that there is work to do.
  const parked = found.filter(({ delay }) => isOldParking(delay));
  await inPages(parked, ({ id, delay }) => store.run('adopt', { id, delay }));
}

async function hasOldJobs(queue: Queue): Promise<boolean> {
  for (let from = 0, size = 1; ; from += size, size = PAGE_SIZE) {
    const latest = (await queue.getJobs('delayed', from, from + size - 1, false)).filter(Boolean);
    if (latest.some(({ delay }) => isOldParking(delay))) return true;
    if (!latest.some(({ delay }) => delay > OLD_PARKING_MS - 365 * DAY)) return false;
  }
}

async function findUnfinished(
  queue: Queue,
  table: PolicyTable,
  states: readonly JobType[],
): Promise<Found[]> {
  const found = new Map<string, Found>();
  for (const state of states.toReversed()) {
    for (let from = 0, page: Job[] = []; from === 0 || page.length > 0; from += PAGE_SIZE) {
      // Counted from the back, no job slips to an earlier page while workers take from the front.
      page = await queue.getJobs(state, from, from + PAGE_SIZE - 1, false);
      for (const job of page.filter(Boolean)) {
        const { id, delay, attemptsStarted, timestamp } = job as Job & { id: string };
        // A job that is delayed for a reason of its own takes its place when it comes up.
        if (state === 'delayed' && delay > 0 && !isOldParking(delay) && !attemptsStarted) continue;
        const sequence = (job.opts as StampedOptions).scheduling?.sequence ?? 0;
        const label = labelOrNone(table, job);
        found.set(id, {
          id,
          timestamp: String(timestamp),
          label,
          delay,
          sequence,
          attemptsStarted,
        });
      }
    }
  }
  return [...found.values()].reverse().sort(byAdding);
}

/** BullMQ's own numbers are exact. Other jobs go by their producers' clocks and counts, and then by the queue. */
function byAdding(first: Found, second: Found): number {
  return (
    Number(first.id) - Number(second.id) ||
    Number(first.timestamp) - Number(second.timestamp) ||
    first.sequence - second.sequence
  );
}

async function inPages(jobs: Found[], send: (job: Found) => Promise<unknown>): Promise<void> {
  for (let from = 0; from < jobs.length; from += PAGE_SIZE) {
    await Promise.all(jobs.slice(from, from + PAGE_SIZE).map(send));
  }
}
