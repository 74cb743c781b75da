import { floorFence, nextFence } from '../../coordination/lease.js';
import { countBackfillFailure } from './backfills.js';
import type { ClaimCommand, FinishCommand, InterruptCommand, RenewCommand } from './commands.js';
import type { Draft } from './draft.js';
import { includes, withNumber, withoutNumber } from './ranges.js';
import {
  type AbandonCause,
  holdsLock,
  type Interruption,
  isLive,
  mayResume,
  type OpenRun,
  runIdOf,
  waitsToResume,
  withGap,
} from './task-state.js';

const SHOWN_CHECKPOINT_LENGTH = 500;

// What becomes of a run: running -> finished, or -> interrupted -> running, or -> abandoned.

export function start(draft: Draft, command: ClaimCommand): void {
  const { state, now } = draft;
  const { owner, host, pid, leaseMs, occurrence } = command;
  const run: OpenRun = {
    owner,
    host,
    pid,
    number: state.runs + 1,
    scheduledAt: occurrence.scheduledAt,
    startedAt: now,
    trigger: occurrence.trigger,
    status: 'running',
    until: now + leaseMs,
    gaps: state.gaps,
    maxResumes: draft.conditions.rules.maxResumes,
  };
  draft.set({ runs: run.number, gaps: undefined });
  grant(draft, run);
}

/** Starts an interrupted run again, under a new owner and a higher token. */
export function resume(draft: Draft, command: ClaimCommand): void {
  const run = draft.state.open.find(({ number }) => number === command.occurrence.runNumber);
  if (run?.status !== 'interrupted' || !waitsToResume(run, draft.state, draft.conditions)) return;
  const { owner, host, pid, leaseMs } = command;
  const lease = { startedAt: draft.now, status: 'running', until: draft.now + leaseMs } as const;
  draft.setRun(run.owner);
  grant(draft, { ...run, id: runIdOf(run), owner, host, pid, handedOverAt: undefined, ...lease });
}

/** Leaves the run to be resumed, without counting that against its `max`. */
export function undoResumption(draft: Draft, run: OpenRun): void {
  draft.setRun(run.owner, { ...run, status: 'interrupted', until: 0 });
}

export function undoStart(draft: Draft, run: OpenRun): void {
  const { runs, gaps = [] } = draft.state;
  draft.setRun(run.owner);
  draft.set({ runs: runs === run.number ? runs - 1 : runs, gaps: gaps.reduce(withGap, run.gaps) });
}

export function renew(draft: Draft, { owner, leaseMs, token, checkpoint }: RenewCommand): void {
  const current = draft.heldRun(owner);
  if (!current) return;
  const run = { ...current, until: draft.now + leaseMs, checkpoint };
  draft.setRun(owner, run);
  // After a loss of data the memory with the highest fence wins, which must have the last checkpoint.
  draft.set({
    fence: Math.max(draft.state.fence, token) + (checkpoint === current.checkpoint ? 0 : 1),
  });
  draft.events.push({ type: 'granted', run });
}

export function finish(draft: Draft, { run, token, hasSucceeded }: FinishCommand): void {
  const { fence, ended, parallel } = draft.state;
  const isBackfill = run.trigger === 'backfill';
  if (isBackfill && !hasSucceeded && draft.heldRun(run.owner)) countBackfillFailure(draft, run);
  draft.setRun(run.owner);
  draft.set({ fence: Math.max(fence, token), ended: Math.max(ended, run.number) });
  if (parallel) draft.set({ parallel: withoutNumber(parallel, run.number) });
  if (hasSucceeded && !isBackfill) draft.settleDebt();
  else draft.flagOverdue();
}

export function interrupt(draft: Draft, { owner, cause, checkpoint }: InterruptCommand): void {
  const run = draft.heldRun(owner);
  if (run) cutShort(draft, { ...run, checkpoint }, cause);
}

// A run whose lock is taken on purpose is not resumed.

export function evict(draft: Draft, owner: string): void {
  const run = draft.state.open.find((open) => holdsLock(open) && open.owner === owner);
  if (run) abandon(draft, run, 'limit');
}

export function release(draft: Draft, runId: string): void {
  const run = draft.state.open.find((open) => holdsLock(open) && runIdOf(open) === runId);
  if (run) abandon(draft, run, 'released');
}

/** A run that this process is executing keeps its lock here, however late its renewal is. */
export function expire(draft: Draft): void {
  const { conditions, now } = draft;
  for (const run of draft.state.open) {
    const place = conditions.locate(run.owner);
    const hasLapsed = place === 'elsewhere' && !isLive(run, now);
    if (!draft.heldRun(run.owner) || !(hasLapsed || place === 'over')) continue;
    const extension = hasLapsed ? conditions.extensionOf(run, now) : 0;
    if (extension === undefined) draft.events.push({ type: 'lapsed', run });
    else if (extension > now) draft.setRun(run.owner, { ...run, until: Math.ceil(extension) });
    // A restored run may have ended well before the store lost its data, so it is not started again.
    else if (run.status === 'running') cutShort(draft, run, 'died');
    else if (run.maxResumes && hasLapsed) abandon(draft, run, 'died');
    else draft.setRun(run.owner);
  }
}

export function moveOut(draft: Draft, owner: string): void {
  const run = draft.heldRun(owner);
  if (!run) return;
  draft.setRun(owner);
  draft.set({ parallel: withNumber(draft.state.parallel, run.number) });
  draft.events.push({ type: 'granted', run });
}

export function moveBack(draft: Draft, run: OpenRun): void {
  const { parallel, open } = draft.state;
  const rest = withoutNumber(parallel, run.number);
  if (rest !== parallel) draft.set({ parallel: rest, open: [...open, run] });
}

/** After a loss of data, a replica that looks before the run's record is back takes it off the list. */
export function keepListed(draft: Draft, number: number): void {
  const { parallel } = draft.state;
  if (!includes(parallel, number)) draft.set({ parallel: withNumber(parallel, number) });
}

export function close(draft: Draft, numbers: readonly number[]): void {
  const { parallel, ended } = draft.state;
  const rest = numbers.reduce(withoutNumber, parallel);
  if (rest !== parallel) draft.set({ parallel: rest, ended: Math.max(ended, ...numbers) });
}

function grant(draft: Draft, run: OpenRun): void {
  const { state, now } = draft;
  draft.set({ fence: nextFence(state.fence, now), open: [...state.open, run] });
  draft.events.push({ type: 'granted', run });
}

function cutShort(draft: Draft, run: OpenRun, cause: Interruption['cause']): void {
  if (!mayResume(run, cause)) {
    const isUsedUp = run.maxResumes !== undefined && run.replacedBy === undefined;
    return abandon(
      draft,
      isUsedUp ? { ...run, isGivenUp: true } : run,
      cause === 'died' ? cause : undefined,
    );
  }
  const { startedAt, host, pid } = run;
  const checkpoint = run.checkpoint?.slice(0, SHOWN_CHECKPOINT_LENGTH);
  const interruptions = [...(run.interruptions ?? []), { startedAt, host, pid, cause, checkpoint }];
  const handedOverAt = cause === 'shutdown' ? draft.now : undefined;
  takeLock(draft, { ...run, status: 'interrupted', until: 0, interruptions, handedOverAt });
  draft.events.push({ type: 'interrupted', run, cause });
}

function abandon(draft: Draft, run: OpenRun, abandonCause: AbandonCause | undefined): void {
  if (run.trigger === 'backfill') countBackfillFailure(draft, run);
  takeLock(draft, { ...run, status: 'abandoned', abandonCause, until: 0, checkpoint: undefined });
  draft.set({ ended: Math.max(draft.state.ended, run.number) });
  draft.events.push({ type: 'evicted' });
}

function takeLock(draft: Draft, run: OpenRun): void {
  draft.setRun(run.owner, run);
  // Its token may be a little above the stored one, but not above the clock.
  draft.set({ fence: floorFence(draft.state.fence + 1, draft.conditions.now) });
}
