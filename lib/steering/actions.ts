// Each action resolves to whether it changed anything.
import { randomUUID } from 'node:crypto';
import type { Job, Queue, RepeatOptions } from 'bullmq';
import type { Breaker } from '../coordination/limits/breaker.js';
import type { Rate } from '../coordination/limits/rate.js';
import { scopeOf } from '../jobs/lines/bull-layout.js';
import { needOfJob } from '../jobs/needs.js';
import { KINDS, type LimitPolicy } from '../jobs/policy.js';
import type { Policies, PublishedPolicy } from '../jobs/policy-table.js';
import { ignore } from '../support/contain.js';
import { SECOND } from '../support/duration.js';
import { SchedulingError } from '../support/errors.js';
import { show } from '../support/text.js';
import { rowsOfId } from './rows.js';
import { hasIdOption, type Line, type SteeredQueue } from './steered-queue.js';

const SKIP_LOCK_MS = 30 * SECOND;

export async function pause(steered: SteeredQueue, id: string): Promise<boolean> {
  if (steered.linesOf(id).length === 0) throw nothingToPause(steered, id);
  if (!(await setPaused(steered, id, true))) return false;
  const { log, events } = steered.runtime;
  const subject = await subjectOf(steered, id);
  log.warn(`The line of ${show(id)} in the queue "${subject.queue}" is paused by hand.`);
  events.emit('LinePaused', () => subject);
  return true;
}

export async function resume(steered: SteeredQueue, id: string): Promise<boolean> {
  if (steered.linesOf(id).length === 0) return false;
  const subject = await subjectOf(steered, id);
  if (!(await setPaused(steered, id, false))) return false;
  const { log, events } = steered.runtime;
  log.log(`The line of ${show(id)} in the queue "${subject.queue}" is resumed.`);
  events.emit('LineResumed', () => subject);
  return true;
}

export async function skip(steered: SteeredQueue, id: string, jobId?: string): Promise<boolean> {
  const { queue, store, runtime } = steered;
  const firsts = (await rowsOfId(steered, id)).flatMap(({ first }) => first ?? []);
  const first = firsts.find((it) => jobId === undefined || it.jobId === jobId);
  const job = first?.state === 'waiting' ? await queue.getJob(first.jobId) : undefined;
  if (!job) return false;

  const entry = { id: job.id!, timestamp: String(job.timestamp) };
  const label = await steered.labelOf(job);
  const token = randomUUID();
  if (!(await store.run('seize', { ...entry, token, lockMs: SKIP_LOCK_MS }))) return false;
  await scheduleNext(queue, job);
  const error = new Error(
    `Skipped by hand.${job.failedReason ? ` Its last error: ${job.failedReason}` : ''}`,
  );
  // BullMQ goes by this name to leave out the remaining attempts.
  error.name = 'UnrecoverableError';
  await job.moveToFailed(error, token, false);
  await store.run('review', { ...entry, label, isRemoved: true });
  runtime.log.warn(`Job ${job.id} of the queue "${queue.name}" was skipped, and has failed.`);
  return true;
}

export async function reset(steered: SteeredQueue, id: string): Promise<boolean> {
  const changes = await Promise.all(steered.linesOf(id).map((line) => resetLimit(steered, line)));
  const rows = await rowsOfId(steered, id);
  for (const { first } of [...rows, ...rows.flatMap(({ otherLines = [] }) => otherLines)]) {
    if (first?.state === 'waiting') changes.push(await endRetryAfter(steered, first.jobId));
  }
  return changes.includes(true);
}

/** A job scheduler makes its next job as a worker starts the last. BullMQ ignores a second request. */
async function scheduleNext(queue: Queue, job: Job): Promise<void> {
  const { id, name, data, opts, repeatJobKey: key } = job;
  const { repeat } = opts as { repeat?: RepeatOptions };
  if (!key || !repeat) return;
  const asWorker = { override: false, producerId: id! };
  await (await queue.jobScheduler).upsertJobScheduler(key, repeat, name, data, opts, asWorker);
}

async function setPaused(steered: SteeredQueue, id: string, isPaused: boolean): Promise<boolean> {
  const steps = steered
    .linesOf(id)
    .map(({ name }) => steered.store.run('pause', { name, isPaused }));
  return (await Promise.all(steps)).includes(true);
}

/** One event stands for all the lines of an id. It names the policy that `get` shows as paused. */
async function subjectOf(
  steered: SteeredQueue,
  id: string,
): Promise<{ queue: string; policy: string; id: string }> {
  const row = (await rowsOfId(steered, id)).find(({ paused }) => paused);
  return { queue: steered.queue.name, policy: row?.policy ?? steered.linesOf(id)[0]!.label, id };
}

async function resetLimit(steered: SteeredQueue, { name, id, policy }: Line): Promise<boolean> {
  if (policy?.mode !== 'rate-limited' && policy?.mode !== 'throttles-exceptions') return false;
  if (!(await limitOf(steered, policy, id).reset())) return false;
  await steered.store.run('set', { name });
  const { queue, runtime } = steered;
  runtime.log.log(`${policy.label} lets ${show(id)} go on, since it was reset.`);
  if (policy.mode === 'throttles-exceptions') {
    runtime.events.emit('BreakerClosed', () => ({ queue: queue.name, policy: policy.label, id }));
  }
  return true;
}

/** Finds it as a worker does, for a job that has this id. */
function limitOf(steered: SteeredQueue, published: PublishedPolicy, id: string): Rate | Breaker {
  const functions = { id: hasIdOption(published) ? () => id : undefined, cost: undefined };
  const policy = { ...published, ...functions } as unknown as LimitPolicy;
  const limitName = published.lineKey.slice(`${KINDS[policy.mode]}.`.length);
  const policies = { limits: new Map([[policy, limitName]]) } as unknown as Policies;
  const job = { scope: scopeOf(steered.queue), name: '' };
  const { limit } = needOfJob(steered.runtime, job, policies, { policy, args: [], size: 1 });
  return limit as Rate | Breaker;
}

/** A job that was put off has a start that used no attempt, which tells it from one in a backoff. */
async function endRetryAfter({ queue }: SteeredQueue, jobId: string): Promise<boolean> {
  const job = await queue.getJob(jobId);
  if (!job?.delay || job.attemptsStarted <= job.attemptsMade) return false;
  // It may have come up by itself since.
  return (await job.promote().then(() => true, ignore)) ?? false;
}

function nothingToPause({ queue, policies }: SteeredQueue, id: string): SchedulingError {
  const advice =
    policies.length === 0
      ? 'No worker has told of a policy under which jobs wait. If it has one, start a worker, or ' +
        'import SchedulingModule.forFeature([TheProcessor]).'
      : 'A limit without an { id } has the line "*", and @DebounceFor on a class has "job name/id".';
  return new SchedulingError(
    'INVALID_OPTION',
    `No policy of the queue "${queue.name}" has a line for ${show(id)}. ${advice}`,
  );
}
