import type { Backlog } from '../tasks/telemetry.js';
import { pageOfRows } from './rows.js';
import type { SteeredQueue } from './steered-queue.js';

/** The longest wait is looked for in so many of the longest lines. */
const LINES_READ = 10;

/** The jobs that are due and not running. It asks the queue's database alone, and so needs no worker. */
export async function backlogOf(steered: SteeredQueue): Promise<Backlog> {
  const { queue, store, view } = steered;
  const now = Date.now();
  // A job moves from the queue into a line, so in this order it can be counted twice but not missed.
  const queued = await queue.getJobCountByTypes('waiting', 'prioritized');
  const [{ waiting }, { due, stalled }, { rows }, fronts] = await Promise.all([
    store.run('summary', {}),
    view.unclaimed(now),
    pageOfRows(steered, 0, LINES_READ),
    queue.getJobs(['waiting', 'prioritized'], 0, 0, true),
  ]);
  const starts = [
    ...rows.flatMap(({ since }) => (since ? Date.parse(since) : [])),
    ...fronts.filter(Boolean).map(({ timestamp, opts }) => timestamp + (opts.delay ?? 0)),
  ];
  // With no worker the jobs in lines fall due as well, so the two counts overlap.
  const count = queued + stalled + Math.max(waiting, due);
  return { name: steered.name, count, longestWaitMs: now - Math.min(now, ...starts) };
}
