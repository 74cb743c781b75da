import { dispatchOutcome } from '../../support/dispatch-outcome.js';
import { completionOf } from '../../support/observable.js';
import { checkValue, readText } from '../../support/options.js';
import type { Host, JobQueue, OccurrenceOptions } from '../host.js';
import type { Run } from '../run/run.js';
import type { Action } from './actions.js';

/** The occurrence for which `schedule.job()` dispatched a job, or `undefined` for any other job. */
export function scheduledAtOf(job: { readonly opts: object }): Date | undefined {
  const isJob = typeof job?.opts === 'object' && job.opts !== null;
  checkValue(isJob, 'The argument of scheduledAtOf()', 'a BullMQ job', job);
  const { scheduledAt } = job.opts as Partial<OccurrenceOptions>;
  return typeof scheduledAt === 'number' ? new Date(scheduledAt) : undefined;
}

export function jobAction(host: Host, queue: string, job: string, data: unknown): Action {
  const queueName = readText('The name of the queue', queue);
  const jobName = readText('The name of the job', job);
  const queueOf = host.findQueue(queueName);
  return {
    kind: 'job',
    defaultName: `${queueName}.${jobName}`,
    // Looked up at each run, because job policies replace `add`.
    perform: async (run) => dispatch(run, queueOf(), jobName, await dataFor(run, data)),
  };
}

function dataFor(run: Run, data: unknown): unknown {
  return typeof data === 'function' ? completionOf(data(run.context), run.lease) : data;
}

async function dispatch(run: Run, queue: JobQueue, name: string, data: unknown): Promise<void> {
  // Working out the data may have outlasted the lease or the timeout.
  run.lease.throwIfAborted();
  const scheduledAt = run.context.scheduledAt.getTime();
  const { isCatchUp } = run;
  const job = await queue.add(name, data, { scheduledAt, ...(isCatchUp && { isCatchUp }) });
  // In a catch-up only a job of the same occurrence is a duplicate, so that occurrence has its job.
  if (!isCatchUp && dispatchOutcome(job) !== 'queued') run.skipReason = 'job-dropped';
}
