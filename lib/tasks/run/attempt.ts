import { hostname } from 'node:os';
import { MOST_LATE_GRANTS, tooSlow } from '../../coordination/lease.js';
import { ignore } from '../../support/contain.js';
import { outsideContext } from '../../support/context.js';
import { hasCode } from '../../support/errors.js';
import type { SkipReason } from '../../support/event-types.js';
import { completionOf } from '../../support/observable.js';
import type { Work } from '../../support/workload.js';
import { enlist } from '../dispatch/follow-up.js';
import { reportSkip } from '../reports.js';
import { eventOf } from '../state/commands.js';
import type { Occurrence } from '../state/due.js';
import { holdOn } from '../state/task-state.js';
import type { LocalTask } from '../task.js';
import { execute, type StartListener } from './execute.js';
import { RunLease, withdrawClaim } from './run-lease.js';
import type { RunResult } from './task-context.js';

const HOST = hostname();

/**
 * The one way into a task: the filters, then the claim, then the run. Resolves to nothing if the
 * occurrence must wait or is no longer due, and rejects only if the store does.
 */
export async function attempt(
  task: LocalTask,
  occurrence: Occurrence,
  onStart?: StartListener,
): Promise<RunResult | undefined> {
  const { workload } = task.runtime;
  if (workload.isStopping) return reportSkip(task, occurrence.scheduledAt, 'shutting-down');
  let lease: RunLease | undefined;
  const work: Work = { kind: 'task', abort: (reason) => lease?.abort(reason) };
  workload.begin(work);
  try {
    const verdict = needsApproval(task, occurrence) ? await askApproval(task, occurrence) : 'yes';
    if (verdict !== 'yes' && verdict !== 'not-asked') {
      return await decline(task, occurrence, verdict);
    }
    for (let lateGrants = 1; ; lateGrants++) {
      const outcome = await claim(task, occurrence, verdict === 'yes');
      if (!(outcome instanceof RunLease)) return outcome;
      lease = outcome;
      // Nothing is awaited between this check and the start, so no other work can block in between.
      if (lease.isFresh) return await execute(task, lease, onStart);
      await lease.withdraw();
      if (lateGrants === MOST_LATE_GRANTS) throw tooSlow(lease.terms);
    }
  } finally {
    workload.end(work);
  }
}

/** Runs a task now, under its lock, whatever its schedule, filters and pause say. */
export async function runByHand(task: LocalTask, onStart?: StartListener): Promise<RunResult> {
  const { cluster } = task;
  const now = (): number => Math.floor(cluster.session.now());
  try {
    // Only the view can tell whether the task belongs to production.
    if (!cluster.replica.hasPublished) await cluster.replica.refresh();
    const scheduledAt = now();
    if (task.assignment.role === 'standing-back') {
      return reportSkip(task, scheduledAt, 'environment');
    }
    const times = { scheduledAt, startAt: scheduledAt, startBy: Infinity, followedAt: Infinity };
    // A run by hand never waits for a catch-up, so there is always a result.
    return (await attempt(task, { ...times, trigger: 'manual' }, onStart))!;
  } catch (error) {
    if (!hasCode(error, 'STORE_UNAVAILABLE')) throw error;
    return { ...reportSkip(task, now(), 'store-unavailable'), error };
  }
}

function needsApproval({ definition, declaration }: LocalTask, { trigger }: Occurrence): boolean {
  const isConstrained = definition.filters !== undefined || declaration.status === 'excluded';
  return isConstrained && trigger !== 'manual';
}

async function askApproval(
  task: LocalTask,
  { scheduledAt }: Occurrence,
): Promise<'yes' | 'not-asked' | SkipReason> {
  const { name, filters = [] } = task.definition;
  if (task.declaration.status === 'excluded') return 'environment';
  if (holdOn(task.ownRecord.state, task.conditions())) return 'not-asked';
  try {
    for (const allows of filters) {
      const ask = (): unknown => allows({ name, scheduledAt: new Date(scheduledAt) });
      if (!(await outsideContext(() => completionOf(ask())))) return 'filter';
    }
    return 'yes';
  } catch (error) {
    task.runtime.report(error, { name, source: 'filter' });
    return 'filter-error';
  }
}

async function decline(
  task: LocalTask,
  { scheduledAt }: Occurrence,
  reason: SkipReason,
): Promise<RunResult> {
  await task.ownRecord.apply({ type: 'decline', scheduledAt, reason });
  return reportSkip(task, scheduledAt, reason);
}

async function claim(
  task: LocalTask,
  occurrence: Occurrence,
  isApproved: boolean,
): Promise<RunLease | RunResult | undefined> {
  const { cluster, runtime, definition } = task;
  // The release of an earlier run must not be left to block this one.
  if (cluster.pendingWrites.hasFailures) await cluster.pendingWrites.retry();
  if (definition.onEveryServer) runtime.workload.track(enlist(task)).catch(ignore);

  const owner = runtime.owners.next();
  const { leaseMs } = runtime.settings;
  const claimant = { owner, host: HOST, pid: process.pid, leaseMs, isApproved };
  let lease: RunLease | undefined;
  cluster.activeRuns.add(owner);
  try {
    const outcome = await task.ownRecord.apply({ type: 'claim', occurrence, ...claimant });
    const run = eventOf(outcome, 'granted')?.run;
    if (run) {
      lease = new RunLease(task, run, outcome);
      if (definition.allowsOverlap && run.trigger !== 'catch-up') await lease.moveOut();
      return lease;
    }
    cluster.activeRuns.delete(owner);
    const skip = eventOf(outcome, 'skipped');
    return skip && reportSkip(task, occurrence.scheduledAt, skip.reason, skip.blocker);
  } catch (error) {
    // The write may have landed all the same, or may yet.
    if (hasCode(error, 'STORE_UNAVAILABLE')) void (lease?.withdraw() ?? withdrawClaim(task, owner));
    else cluster.activeRuns.delete(owner);
    throw error;
  }
}
