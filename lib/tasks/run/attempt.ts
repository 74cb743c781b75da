import { hostname } from 'node:os';
import { MOST_LATE_GRANTS, tooSlow } from '../../coordination/lease.js';
import { ignore } from '../../support/contain.js';
import { hasCode, UnknownTaskError } from '../../support/errors.js';
import type { Work } from '../../support/workload.js';
import { reportSkip } from '../reports.js';
import { eventOf, type Transition } from '../state/commands.js';
import { dueNow, isExclusive, isLatest } from '../state/due.js';
import type { Occurrence } from '../state/task-state.js';
import type { TaskRecord } from '../task-record.js';
import type { LocalTask } from '../task.js';
import { type Approval, APPROVED, askFilters, needsApproval } from './approval.js';
import { execute, type StartListener } from './execute.js';
import { type Claim, RunLease, withdraw } from './run-lease.js';
import type { Slot } from './slots.js';
import type { RunResult } from './task-context.js';

export interface AttemptOptions {
  /** Room that the caller has waited for. The attempt gives it back. */
  readonly slot?: Slot | undefined;
  /** The record of a parallel run that is to be resumed. */
  readonly record?: TaskRecord | undefined;
  readonly onStart?: StartListener | undefined;
}

/** Nothing stands for an occurrence that must wait for its lock, or is no longer due. */
export type Outcome = RunResult | 'no-room' | undefined;

const HOST = hostname();
const PID = process.pid;

/** The one way into a task: the filters, the cap, the claim and the run. It rejects only if the store does. */
export async function attempt(
  task: LocalTask,
  occurrence: Occurrence,
  options: AttemptOptions,
): Promise<Outcome> {
  const { workload } = task.runtime;
  const { record = task.ownRecord } = options;
  let { slot } = options;
  let lease: RunLease | undefined;
  const work: Work = { kind: 'task', abort: (reason) => lease?.abort(reason) };
  workload.begin(work);
  try {
    if (workload.isStopping) return reportSkip(task, occurrence.scheduledAt, 'shutting-down');
    // The latest occurrence would lapse while it waits, so with no room it is queued in the store.
    // All else stays due by itself.
    if (!isLatest(occurrence) && !(slot ??= task.slots.tryToTake())) return 'no-room';
    const approval = needsApproval(task, occurrence)
      ? await askFilters(task, occurrence)
      : APPROVED;
    if ('reason' in approval) {
      return outcomeOf(
        await record.apply({ type: 'decline', occurrence, ...approval }),
        occurrence,
      );
    }
    slot ??= task.slots.tryToTake();
    for (let lateGrants = 1; ; lateGrants++) {
      const owner = task.runtime.owners.next(task.definition.leaseMs);
      const outcome = await ask({ task, occurrence, owner, record }, approval, slot);
      if (!(outcome instanceof RunLease)) return outcome;
      lease = outcome;
      // Nothing is awaited between this check and the start, so no other work can block in between.
      if (lease.isFresh) {
        slot = undefined;
        return await execute(task, lease, options.onStart);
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
    if (!isResult(result)) throw new UnknownTaskError(`"${task.title}" has been deleted.`);
    if (task.ownRecord.state.queued) cluster.lookAgainAt(task.key);
    return result;
  } catch (error) {
    if (!hasCode(error, 'STORE_UNAVAILABLE')) throw error;
    return { ...reportSkip(task, now(), 'store-unavailable'), error };
  }
}

export function isResult(outcome: Outcome): outcome is RunResult {
  return typeof outcome === 'object';
}

/** Asks the store for the occurrence and the task's lock. */
async function ask(
  claim: Claim,
  { isApproved, version }: Approval,
  slot: Slot | undefined,
): Promise<RunLease | Outcome> {
  const { task, occurrence, owner, record } = claim;
  const { pendingWrites, leases } = task.cluster;
  // The release of an earlier run must not be left to block this one.
  if (pendingWrites.hasFailures) await pendingWrites.retry();
  if (task.definition.onEveryServer) task.runtime.workload.track(task.enlist()).catch(ignore);

  let lease: RunLease | undefined;
  leases.owners.add(owner);
  try {
    const outcome = await record.apply({
      type: 'claim',
      occurrence,
      isApproved,
      version,
      hasRoom: slot !== undefined,
      owner,
      leaseMs: task.leaseTerms.leaseMs,
      host: HOST,
      pid: PID,
    });
    const run = eventOf(outcome, 'granted')?.run;
    if (!run) {
      leases.owners.delete(owner);
      return outcomeOf(outcome, occurrence);
    }
    lease = new RunLease(claim, run, outcome, slot);
    const isParallel = task.keepsRunsApart && !isExclusive(run.trigger);
    if (!isParallel || record.scope === 'run' || (await lease.moveOut())) return lease;
    // Its lease ran out before it could start, and another replica has reported that.
    await lease.withdraw();
    return { status: 'skipped', reason: 'store-unavailable' };
  } catch (error) {
    // The write may have landed all the same, or may yet.
    if (lease) void lease.withdraw();
    else if (hasCode(error, 'STORE_UNAVAILABLE')) void withdraw(claim);
    else leases.owners.delete(owner);
    throw error;
  }
}

/** What became of an occurrence that did not start. */
function outcomeOf(transition: Transition, { scheduledAt }: Occurrence): Outcome {
  if (eventOf(transition, 'left')) return { status: 'skipped', reason: 'overlap' };
  const skip = eventOf(transition, 'skipped');
  if (skip?.scheduledAt === scheduledAt) return { status: 'skipped', reason: skip.reason };
  return eventOf(transition, 'no-room') && 'no-room';
}
