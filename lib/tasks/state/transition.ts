import { floorFence, nextFence } from '../../coordination/lease.js';
import { SECOND } from '../../support/duration.js';
import type { SkipReason } from '../../support/event-types.js';
import type { ClaimCommand, Command, TaskEvent, Transition } from './commands.js';
import {
  accountedThrough,
  blockerOf,
  closedThrough,
  nextOccurrence,
  overdueSince,
  waitsFor,
} from './due.js';
import { spanOf } from './occurrences.js';
import { withNumber, withoutNumber } from './ranges.js';
import { timelineOf, withScheduleInForce } from './schedule.js';
import {
  type Conditions,
  type Gap,
  gapsOf,
  holdOn,
  holdsLock,
  isLive,
  type OpenRun,
  type Span,
  type TaskState,
  withGap,
} from './task-state.js';

/** How many replicas' records of an `onEveryServer()` task stay in its history once they have gone. */
const MOST_FORMER_SERVERS = 50;

/**
 * The rules of a task, as one pure function. Because a state is stored by compare-and-swap, each
 * event is seen by the one replica whose write held.
 */
export function transition(state: TaskState, command: Command, conditions: Conditions): Transition {
  const draft = new Draft(state, conditions);
  apply(draft, command);
  return draft;
}

/** A transition that is being worked out. */
class Draft implements Transition {
  readonly events: TaskEvent[] = [];
  /** In whole milliseconds, as it is stored. */
  readonly now: number;

  constructor(
    public state: TaskState,
    readonly conditions: Conditions,
  ) {
    this.now = Math.floor(conditions.now);
  }

  set(changes: Partial<TaskState>): void {
    this.state = { ...this.state, ...changes };
  }

  runOf(owner: string): OpenRun | undefined {
    return this.state.open.find((run) => run.owner === owner);
  }

  /** Replaces a run, or with no `next` removes it. */
  setRun(owner: string, next?: OpenRun): void {
    this.set({
      open: this.state.open.flatMap((run) => (run.owner === owner ? (next ?? []) : run)),
    });
  }

  addGap(gap: Gap): void {
    this.set({ gaps: withGap(this.state.gaps, gap) });
  }
}

function apply(draft: Draft, command: Command): void {
  switch (command.type) {
    case 'check':
      return check(draft);
    case 'claim':
      return command.occurrence.trigger === 'manual'
        ? claimByHand(draft, command)
        : claim(draft, command);
    case 'decline':
      bringUpToDate(draft);
      return decline(draft, command.scheduledAt, command.reason);
    case 'withdraw':
      return withdraw(draft, command.owner);
    case 'renew':
      return renew(draft, command.owner, command.leaseMs, command.token);
    case 'finish':
      return finish(draft, command.run, command.token, command.hasSucceeded);
    case 'evict':
      return evict(draft, (run) => run.owner === (command.owner ?? run.owner));
    case 'expire':
      return expire(draft);
    case 'forget':
      return draft.runOf(command.owner) && draft.setRun(command.owner);
    case 'set-mode':
      return setMode(draft, command.mode);
    case 'move-out':
      return moveOut(draft, command.run);
    case 'close':
      return close(draft, command.numbers);
    case 'enlist':
      return enlist(draft, command.server, command.live);
  }
}

// Occurrences

function bringUpToDate(draft: Draft): void {
  draft.state = withScheduleInForce(draft.state, draft.conditions);
  expire(draft);
  // After a loss of data, nobody can tell whether the occurrences in between had started.
  if (draft.state.accounted < draft.state.claimed) passOver(draft, draft.state.claimed);
}

function check(draft: Draft): void {
  bringUpToDate(draft);
  const next = nextOccurrence(draft.state, draft.conditions);
  if ((next?.scheduledAt ?? Infinity) > draft.now) passOver(draft, draft.now);
  flagOverdue(draft);
}

/** It ends with no event if the occurrence must wait, or turns out not to be due after all. */
function claim(draft: Draft, command: ClaimCommand): void {
  const { conditions } = draft;
  const { scheduledAt, trigger, startBy } = command.occurrence;
  bringUpToDate(draft);
  if (scheduledAt <= closedThrough(draft.state, conditions)) return skip(draft, 'already-claimed');
  const isScheduled =
    timelineOf(draft.state, conditions).nextAfter(scheduledAt - 1) === scheduledAt;
  if (!isScheduled || draft.now > startBy) return check(draft);

  const hold = holdOn(draft.state, conditions);
  if (hold) return skipOccurrence(draft, scheduledAt, hold);
  const blocker = blockerOf(draft.state, conditions, trigger);
  if (!command.isApproved || waitsFor(blocker, trigger)) return;
  flagOverdue(draft);
  if (blocker) return skipOverlap(draft, scheduledAt, blocker);
  if (conditions.localRun) return decline(draft, scheduledAt, 'overlap', conditions.localRun);
  take(draft, scheduledAt);
  owe(draft, scheduledAt);
  start(draft, command);
}

function claimByHand(draft: Draft, command: ClaimCommand): void {
  expire(draft);
  const blocker = blockerOf(draft.state, draft.conditions, 'manual') ?? draft.conditions.localRun;
  if (blocker) return skip(draft, 'overlap', blocker);
  settleDeclined(draft);
  start(draft, command);
}

function decline(draft: Draft, scheduledAt: number, reason: SkipReason, blocker?: OpenRun): void {
  skip(draft, reason, blocker);
  if (scheduledAt <= accountedThrough(draft.state, draft.conditions)) return;
  // Where the task has run before, its replicas may be back in time to catch up.
  if (reason === 'environment' && draft.state.claimed > 0) return;
  settleDeclined(draft);
  accountUpTo(draft, scheduledAt - 1);
  draft.set({ accounted: scheduledAt, declined: reason });
  if (reason === 'filter-error' || reason === 'overlap') owe(draft, scheduledAt);
}

function skipOverlap(draft: Draft, scheduledAt: number, blocker: OpenRun): void {
  // A write for each occurrence of a very frequent task would keep a distant holder from renewing.
  const isOthers = draft.conditions.locate(blocker.owner) === 'elsewhere';
  if (isOthers && scheduledAt - draft.state.claimed < SECOND) {
    return skip(draft, 'overlap', blocker);
  }
  skipOccurrence(draft, scheduledAt, 'overlap', blocker);
}

function skipOccurrence(draft: Draft, at: number, reason: SkipReason, blocker?: OpenRun): void {
  take(draft, at, blocker);
  if (blocker) owe(draft, at);
  else settleDebt(draft);
  const holder = blocker && { ...blocker, gaps: undefined };
  draft.addGap({ reason, count: 1, from: at, to: at, holder });
  skip(draft, reason, blocker);
}

function skip(draft: Draft, reason: SkipReason, blocker?: OpenRun): void {
  draft.events.push({ type: 'skipped', reason, blocker });
}

/** Makes the occurrence this command's own, whatever then becomes of it. */
function take(draft: Draft, scheduledAt: number, blocker?: OpenRun): void {
  if (draft.state.accounted !== scheduledAt) settleDeclined(draft);
  accountUpTo(draft, scheduledAt - 1, blocker);
  const accounted = Math.max(draft.state.accounted, scheduledAt);
  draft.set({ claimed: scheduledAt, accounted, declined: undefined });
}

/** Gives up on every occurrence up to `through` that nobody has dealt with. */
function passOver(draft: Draft, through: number): void {
  const last = accountUpTo(draft, through)?.to;
  if (last === undefined) return;
  draft.set({ claimed: Math.max(draft.state.claimed, last), accounted: last });
}

/** Notes what became of the outstanding occurrences up to `through`, and returns them. */
function accountUpTo(draft: Draft, through: number, blocker?: OpenRun): Span | undefined {
  const { state, conditions } = draft;
  const span = spanOf(timelineOf(state, conditions), accountedThrough(state, conditions), through);
  if (!span) return undefined;
  settleDeclined(draft);
  if (holdOn(state, conditions)) return span;
  if (blocker && blocker.startedAt <= span.from) draft.addGap({ reason: 'overlap', ...span });
  else miss(draft, span);
  return span;
}

function miss(draft: Draft, span: Span): void {
  draft.addGap({ reason: 'missed', ...span });
  draft.events.push({ type: 'missed', span });
  owe(draft, span.from);
}

function settleDeclined(draft: Draft): void {
  if (draft.state.declined) draft.set({ gaps: gapsOf(draft.state), declined: undefined });
}

function setMode(draft: Draft, mode: TaskState['mode']): void {
  const { state, now } = draft;
  if (state.mode === mode) return;
  draft.set({ mode, modeSince: Math.max(now, (state.modeSince ?? 0) + 1) });
  if (mode === 'paused') return;
  draft.set({ countsAfter: Math.max(state.countsAfter, now) });
  settleDebt(draft);
}

// Health

function owe(draft: Draft, since: number): void {
  if (draft.state.health === 'ok') draft.set({ health: 'owed', noSuccessSince: since });
}

function settleDebt(draft: Draft): void {
  if (draft.state.health !== 'ok') draft.set({ health: 'ok', noSuccessSince: undefined });
}

function flagOverdue(draft: Draft): void {
  if (draft.state.health !== 'owed') return;
  const dueAt = overdueSince(draft.state, draft.conditions);
  if (dueAt === undefined) return;
  draft.set({ health: 'overdue' });
  draft.events.push({ type: 'overdue', dueAt });
}

// Runs

function start(draft: Draft, { occurrence, owner, host, pid, leaseMs }: ClaimCommand): void {
  const { state, now } = draft;
  const run: OpenRun = {
    owner,
    number: state.runs + 1,
    scheduledAt: occurrence.scheduledAt,
    startedAt: now,
    host,
    pid,
    trigger: occurrence.trigger,
    gaps: state.gaps,
    status: 'running',
    until: now + leaseMs,
  };
  const fence = nextFence(state.fence, now);
  draft.set({ runs: run.number, fence, open: [...state.open, run], gaps: undefined });
  draft.events.push({ type: 'granted', run });
}

function renew(draft: Draft, owner: string, leaseMs: number, token: number): void {
  const current = draft.runOf(owner);
  if (!current || !holdsLock(current)) return;
  const run = { ...current, until: draft.now + leaseMs };
  draft.setRun(owner, run);
  draft.set({ fence: Math.max(draft.state.fence, token) });
  draft.events.push({ type: 'granted', run });
}

function finish(draft: Draft, run: OpenRun, token: number, hasSucceeded: boolean): void {
  const { open, fence, ended, parallel } = draft.state;
  draft.set({
    open: open.filter(({ owner }) => owner !== run.owner),
    fence: Math.max(fence, token),
    ended: Math.max(ended, run.number),
    parallel: withoutNumber(parallel, run.number),
  });
  if (hasSucceeded) settleDebt(draft);
  else flagOverdue(draft);
}

function withdraw(draft: Draft, owner: string): void {
  const { state } = draft;
  // It always writes, so that a claim which is still on its way to the store can no longer land.
  draft.set({ fence: state.fence + 1 });
  const run = draft.runOf(owner);
  if (!run || !holdsLock(run)) return;
  draft.setRun(owner);
  draft.set({
    runs: state.runs === run.number ? run.number - 1 : state.runs,
    gaps: (state.gaps ?? []).reduce(withGap, run.gaps),
  });
  const at = run.scheduledAt;
  if (run.trigger === 'manual') return;
  if (state.accounted > at) return miss(draft, { count: 1, from: at, to: at });
  draft.set({ claimed: at - 1, accounted: at - 1, withdrawn: at });
}

/** A run that this process is executing keeps its lock here, however late its renewal is. */
function expire(draft: Draft): void {
  evict(draft, (run) => {
    const place = draft.conditions.locate(run.owner);
    return place === 'over' || (place === 'elsewhere' && !isLive(run, draft.now));
  });
}

function evict(draft: Draft, isChosen: (run: OpenRun) => boolean): void {
  for (const run of draft.state.open) {
    if (!holdsLock(run) || !isChosen(run)) continue;
    // A restored run may have ended well before the store lost its data.
    const abandoned = { ...run, status: 'abandoned', until: 0 } as const;
    draft.setRun(run.owner, run.status === 'restored' ? undefined : abandoned);
    // Its token may be a little above the stored one, but not above the clock.
    const fence = floorFence(draft.state.fence, draft.conditions.now);
    draft.set({ fence, ended: Math.max(draft.state.ended, run.number) });
    draft.events.push({ type: 'evicted' });
  }
}

// Runs with records of their own

function moveOut(draft: Draft, { owner, number }: OpenRun): void {
  const run = draft.runOf(owner);
  if (!run || !holdsLock(run)) return;
  draft.setRun(owner);
  draft.set({ parallel: withNumber(draft.state.parallel, number) });
  draft.events.push({ type: 'granted', run });
}

function close(draft: Draft, numbers: readonly number[]): void {
  const { parallel, ended } = draft.state;
  const rest = numbers.reduce(withoutNumber, parallel);
  if (rest !== parallel) draft.set({ parallel: rest, ended: Math.max(ended, ...numbers) });
}

function enlist(draft: Draft, server: string, live: readonly string[]): void {
  const { servers = [] } = draft.state;
  if (servers.includes(server)) return;
  const dropped = servers.filter((id) => !live.includes(id)).slice(0, -MOST_FORMER_SERVERS);
  draft.set({ servers: [...servers.filter((id) => !dropped.includes(id)), server] });
}
