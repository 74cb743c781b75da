import { idOfJob, type JobFacts } from '../jobs/identity.js';
import { labelOrNone, namesIn } from '../jobs/lines/labels.js';
import type { StoredJob } from '../jobs/lines/queue-view.js';
import { Removals } from '../jobs/lines/removals.js';
import type { PolicyTable } from '../jobs/policy-table.js';
import { SECOND } from '../support/duration.js';
import { SchedulingError } from '../support/errors.js';
import type { SteeredQueue } from './steered-queue.js';

/** The lines open by themselves this long after the last slice, should the process die. */
const CLOSED_MS = 30 * SECOND;
/** A job that moves between two states can slip past one pass. New ones must not keep it going. */
const MOST_PASSES = 3;
/** BullMQ's pool of connections to Postgres is also the app's way to add jobs. */
const REMOVALS_AT_ONCE = 25;

/** Removes the unfinished jobs of an id, apart from running ones, and resolves to their number. */
export async function purge(steered: SteeredQueue, id: string): Promise<number> {
  const { queue, table } = steered;
  if (!table) {
    throw new SchedulingError(
      'INVALID_OPTION',
      `A purge works out the id of each job, and this process does not know the policies of the ` +
        `queue "${queue.name}". Import SchedulingModule.forFeature([TheProcessor]).`,
    );
  }
  const names = steered.linesOf(id).map(({ name }) => name);
  const isWanted = (job: StoredJob): boolean => hasId(table, job, id, names);
  const removals = new Removals(queue);
  // Removing the job that holds up a line would otherwise start the next one.
  const setLines = (room: () => object): Promise<unknown> =>
    Promise.all(names.map((name) => steered.store.run('set', { name, ...room() })));
  const close = (): Promise<unknown> =>
    setLines(() => ({ closed: 'purge', opensAt: steered.now + CLOSED_MS }));

  let count = 0;
  try {
    await close();
    for (let pass = 0, before = -1; pass < MOST_PASSES && count > before; pass++) {
      before = count;
      for await (const jobs of steered.view.findToRemove(isWanted)) {
        await close();
        count += await removeAll(steered, removals, jobs);
      }
    }
  } finally {
    await setLines(() => ({}));
  }
  return count;
}

async function removeAll(
  { store }: SteeredQueue,
  removals: Removals,
  jobs: StoredJob[],
): Promise<number> {
  let count = 0;
  for (let start = 0; start < jobs.length; start += REMOVALS_AT_ONCE) {
    const some = jobs.slice(start, start + REMOVALS_AT_ONCE);
    const outcomes = await Promise.all(some.map(({ id }) => remove(removals, id)));
    const reviews = some
      .filter((_, index) => outcomes[index])
      .map((job) => {
        const { id, timestamp } = job;
        return store.run('review', { id, timestamp, label: storedLabelOf(job), isRemoved: true });
      });
    count += (await Promise.all(reviews)).length;
  }
  return count;
}

async function remove(removals: Removals, jobId: string): Promise<boolean> {
  try {
    return await removals.remove(jobId);
  } catch (error) {
    // BullMQ lets the next job of a job scheduler go only with its scheduler.
    if (jobId.startsWith('repeat:')) return false;
    throw error;
  }
}

function hasId(table: PolicyTable, stored: StoredJob, id: string, names: string[]): boolean {
  try {
    const job: JobFacts = {
      ...stored,
      data: JSON.parse(stored.data),
      opts: JSON.parse(stored.opts),
    };
    const labels = [storedLabelOf(stored), labelOrNone(table, job)];
    if (labels.flatMap(namesIn).some((name) => names.includes(name))) return true;
    const collapse = table.of(job.name)?.collapse;
    return collapse?.id !== undefined && idOfJob(collapse, job.data) === id;
  } catch {
    // A job whose data gives no id is nobody's.
    return false;
  }
}

function storedLabelOf({ label, opts }: StoredJob): string {
  return label ?? (JSON.parse(opts) as JobFacts['opts']).scheduling?.lines ?? '';
}
