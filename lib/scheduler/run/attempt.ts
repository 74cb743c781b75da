import { Lease } from '../../locks/lease.js';
import type { Occurrence } from '../../locks/tasks/record-draft.js';
import type { RunLease } from '../../locks/tasks/task-lock.js';
import type { RunHolder } from '../../locks/tasks/task-record.js';
import { sleep } from '../../support/clock.js';
import { isThenable } from '../../support/contain.js';
import { formatDuration } from '../../support/duration.js';
import type { SkipReason } from '../../support/event-types.js';
import { describeHolder } from '../registry/rows.js';
import { TaskWork } from '../task-work.js';
import type { Task } from '../task.js';
import type { Rush } from '../timing/rush.js';
import { Execution } from './execution.js';
import type { RunResult } from './task-context.js';

/**
 * The one way into a task, whether the timer, the CLI, the dashboard or a test asks: constraints,
 * then claim and lock, then the run. Resolves to `undefined` if the occurrence must wait for a
 * catch-up, and rejects only if the store does.
 */
export async function attempt(
  task: Task,
  occurrence: Occurrence,
  rush?: Rush,
): Promise<RunResult | undefined> {
  const { workload } = task.runtime;
  if (workload.isStopping) return skip(task, occurrence, 'shutting-down');
  const work = new TaskWork();
  workload.begin(work);
  try {
    if (task.isConstrained && needsConsent(task, occurrence)) {
      const objection = await objectionTo(task, occurrence);
      if (objection) return await decline(task, occurrence, objection);
    }
    const grant = await task.lock.claim(occurrence);
    if (!(grant instanceof Lease)) {
      return grant.kind === 'skip' ? skip(task, occurrence, grant.reason, grant.holder) : undefined;
    }
    work.lease = grant;
    if (task.definition.jitterMs > 0 && occurrence.trigger === 'schedule') {
      await jitter(task, grant);
    }

    const execution = new Execution(task, grant);
    let result: RunResult;
    try {
      const running = execution.start();
      if (isThenable(running)) await running;
      result = execution.resultOfReturn;
    } catch (error) {
      result = { status: 'failed', error };
    }
    const released = execution.end(result, rush);
    if (released) await released;
    return result;
  } finally {
    workload.end(work);
  }
}

function jitter({ runtime, definition }: Task, lease: RunLease): Promise<void> {
  const delayMs = Math.random() * definition.jitterMs;
  return sleep(runtime.clock, delayMs, lease.signal, runtime.workload.stopping);
}

/** A claim that is being tried again has passed the filters already. */
function needsConsent({ lock }: Task, { trigger, heldBy, scheduledAt }: Occurrence): boolean {
  return trigger !== 'manual' && !heldBy && lock.doubtful?.scheduledAt !== scheduledAt;
}

async function objectionTo(task: Task, occurrence: Occurrence): Promise<SkipReason | undefined> {
  const { name, filters = [] } = task.definition;
  if (!task.isInEnvironment) return 'environment';
  try {
    for (const allows of filters) {
      if (!(await allows({ name, scheduledAt: new Date(occurrence.scheduledAt) }))) return 'filter';
    }
  } catch (error) {
    task.runtime.report(error, { name, source: 'filter' });
    return 'filter-error';
  }
  return undefined;
}

async function decline(task: Task, occurrence: Occurrence, reason: SkipReason): Promise<RunResult> {
  await task.ledger.change((draft) => draft.decline(occurrence, reason));
  return skip(task, occurrence, reason);
}

export function skip(
  task: Task,
  { scheduledAt }: Occurrence,
  reason: SkipReason,
  blocker?: RunHolder,
): RunResult {
  const { name } = task.definition;
  const holder = blocker && describeHolder(blocker, task.ledger.session.now());
  if (holder && task.blockedBy !== holder.runId) {
    task.blockedBy = holder.runId;
    task.runtime.log.warn(
      `Task "${name}" is skipped while its run on ${holder.host} (pid ${holder.pid}) holds the ` +
        `lock, ${formatDuration(holder.ageMs)} so far.`,
    );
  }
  task.runtime.events.emit('TaskSkipped', () => ({
    name,
    scheduledAt: new Date(scheduledAt),
    reason,
    holder,
  }));
  return { status: 'skipped', reason };
}
