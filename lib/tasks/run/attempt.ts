import { hostname } from 'node:os';
import { MOST_LATE_GRANTS, tooSlow } from '../../coordination/lease.js';
import { ignore } from '../../support/contain.js';
import { outsideContext } from '../../support/context.js';
import { hasCode, UnknownTaskError } from '../../support/errors.js';
import { describeFailure } from '../../support/failure.js';
import { completionOf } from '../../support/observable.js';
import type { Work } from '../../support/workload.js';
import { reportSkip } from '../reports.js';
import {
  type ClaimCommand,
  type DeclineCommand,
  eventOf,
  type Transition,
} from '../state/commands.js';
import { dueNow, isExclusive } from '../state/due.js';
import { holdOn, type Occurrence } from '../state/task-state.js';
import type { TaskRecord } from '../task-record.js';
import type { LocalTask } from '../task.js';
import { Claim } from './claim.js';
import { execute, type StartListener } from './execute.js';
import { RunLease } from './run-lease.js';
import type { Slot } from './slots.js';
import type { RunResult } from './task-context.js';

export interface AttemptOptions {
  /** The room for the run, which the attempt gives back. With none, the occurrence is only queued. */
  readonly slot: Slot | undefined;
  /** The record of a parallel run that is to be resumed. */
  readonly record?: TaskRecord | undefined;
  readonly onStart?: StartListener | undefined;
}

const HOST = hostname();

/** `attempt`, for an occurrence that the timer, the index or the crontab has found due. */
export async function takeUp(
  task: LocalTask,
  occurrence: Occurrence,
  options: AttemptOptions,
): Promise<RunResult | undefined> {
  const { source, trigger, scheduledAt } = occurrence;
  if (source !== 'schedule') return attempt(task, occurrence, options);
  const before = task.triedThrough;
  // The next occurrence need not wait for this one's filters, unless they are part of a backlog.
  if (trigger === 'schedule') task.triedThrough = Math.max(before, scheduledAt);
  let result: RunResult | undefined;
  try {
    return (result = await attempt(task, occurrence, options));
  } finally {
    if (result) task.triedThrough = Math.max(task.triedThrough, scheduledAt);
    else if (task.triedThrough === scheduledAt) task.triedThrough = before;
  }
}

/**
 * The one way into a task: the filters, then the claim, then the run. Resolves to nothing if the
 * occurrence must wait or is no longer due, and rejects only if the store does.
 */
export async function attempt(
  task: LocalTask,
  occurrence: Occurrence,
  options: AttemptOptions,
): Promise<RunResult | undefined> {
  const { workload } = task.runtime;
  let lease: RunLease | undefined;
  let slot = options.slot;
  const work: Work = { kind: 'task', abort: (reason) => lease?.abort(reason) };
  workload.begin(work);
  try {
    if (workload.isStopping) return reportSkip(task, occurrence.scheduledAt, 'shutting-down');
    const version = task.definition.filters && task.version;
    const verdict = needsApproval(task, occurrence) ? await askApproval(task, occurrence) : 'yes';
    if (verdict !== 'yes' && verdict !== 'not-asked') {
      return skipIn(
        await task.ownRecord.apply({ type: 'decline', occurrence, version, ...verdict }),
        occurrence,
      );
    }
    for (let lateGrants = 1; ; lateGrants++) {
      const outcome = await claim(
        task,
        occurrence,
        { isApproved: verdict === 'yes', version },
        options,
      );
      if (!(outcome instanceof RunLease)) return outcome;
      lease = outcome;
      // Nothing is awaited between this check and the start, so no other work can block in between.
      if (lease.isFresh) {
        slot = undefined;
        return await execute(task, lease, options.slot!, options.onStart);
      }
      await lease.withdraw();
      if (lateGrants === MOST_LATE_GRANTS) throw tooSlow(lease.terms);
    }
  } finally {
    slot?.release();
    workload.end(work);
  }
}

/** Runs a task now, under its lock, whatever its schedule, filters, pause and the cap on runs say. */
export async function runByHand(task: LocalTask, onStart?: StartListener): Promise<RunResult> {
  const { cluster, definition } = task;
  const now = (): number => Math.floor(cluster.session.now());
  const announce: StartListener = (runId) => {
    // If this process dies, the replicas that would resume the run must know of it.
    if (definition.maxResumes !== undefined) void task.announceChange();
    onStart?.(runId);
  };
  try {
    // Only the view can tell whether the task belongs to production.
    if (!cluster.replica.hasPublished) await cluster.replica.refresh();
    if (task.assignment.role === 'standing-back') return reportSkip(task, now(), 'environment');
    const options = { slot: task.slots.takeAnyway(), onStart: announce };
    const result = await attempt(task, dueNow('hand', 'manual', now()), options);
    // A run by hand never waits, so only a stored schedule that has gone leaves no result.
    if (!result) throw new UnknownTaskError(`"${task.title}" has been deleted.`);
    if (task.ownRecord.state.queued) cluster.lookAgainAt(task.name);
    return result;
  } catch (error) {
    if (!hasCode(error, 'STORE_UNAVAILABLE')) throw error;
    return { ...reportSkip(task, now(), 'store-unavailable'), error };
  }
}

/** An occurrence that is queued or interrupted has passed the filters already. */
function needsApproval(task: LocalTask, { source }: Occurrence): boolean {
  const { definition, declaration } = task;
  const isConstrained = definition.filters !== undefined || declaration.status === 'excluded';
  if (isConstrained && source === 'queue')
    return task.ownRecord.state.queued?.needsApproval === true;
  return isConstrained && (source === 'schedule' || source === 'backfill');
}

async function askApproval(
  task: LocalTask,
  { scheduledAt }: Occurrence,
): Promise<'yes' | 'not-asked' | Pick<DeclineCommand, 'reason' | 'failure'>> {
  const { filters = [] } = task.definition;
  if (task.declaration.status === 'excluded') return { reason: 'environment' };
  if (holdOn(task.ownRecord.state, task.conditions())) return 'not-asked';
  try {
    for (const allows of filters) {
      const ask = (): unknown =>
        allows({ name: task.name, scheduledAt: new Date(scheduledAt), ...task.details });
      if (!(await outsideContext(() => completionOf(ask())))) return { reason: 'filter' };
    }
    return 'yes';
  } catch (error) {
    task.runtime.report(error, { ...task.subject, source: 'filter' });
    return { reason: 'filter-error', failure: describeFailure(error) };
  }
}

async function claim(
  task: LocalTask,
  occurrence: Occurrence,
  { isApproved, version }: Pick<ClaimCommand, 'isApproved' | 'version'>,
  { slot, record = task.ownRecord }: AttemptOptions,
): Promise<RunLease | RunResult | undefined> {
  const { cluster, runtime, definition } = task;
  // The release of an earlier run must not be left to block this one.
  if (cluster.pendingWrites.hasFailures) await cluster.pendingWrites.retry();
  if (definition.onEveryServer) runtime.workload.track(task.enlist()).catch(ignore);

  const owner = runtime.owners.next(definition.leaseMs);
  const own = new Claim(task, occurrence, owner, record);
  const { leaseMs } = task.leaseTerms;
  const hasRoom = slot !== undefined;
  let lease: RunLease | undefined;
  cluster.leases.owners.add(owner);
  try {
    const outcome = await record.apply({
      type: 'claim',
      occurrence,
      isApproved,
      version,
      hasRoom,
      owner,
      leaseMs,
      host: HOST,
      pid: process.pid,
    });
    const run = eventOf(outcome, 'granted')?.run;
    if (!run) {
      cluster.leases.owners.delete(owner);
      return skipIn(outcome, occurrence);
    }
    lease = new RunLease(own, run, outcome);
    const isParallel = task.keepsRunsApart && !isExclusive(run.trigger);
    if (!isParallel || record.scope === 'run' || (await lease.moveOut())) return lease;
    // Its lease ran out before it could start, and another replica has reported that.
    await lease.withdraw();
    return { status: 'skipped', reason: 'store-unavailable' };
  } catch (error) {
    // The write may have landed all the same, or may yet.
    if (lease || hasCode(error, 'STORE_UNAVAILABLE')) {
      void (lease?.withdraw() ?? own.withdraw());
    } else cluster.leases.owners.delete(owner);
    throw error;
  }
}

function skipIn(outcome: Transition, { scheduledAt }: Occurrence): RunResult | undefined {
  if (eventOf(outcome, 'left')) return { status: 'skipped', reason: 'overlap' };
  const skip = eventOf(outcome, 'skipped');
  return skip?.scheduledAt === scheduledAt ? { status: 'skipped', reason: skip.reason } : undefined;
}
