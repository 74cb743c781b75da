import { addBackfill, cancelBackfills } from './backfills.js';
import { check, claim, decline, withdraw } from './claims.js';
import type { Command, Transition } from './commands.js';
import { countDowntime } from './downtime.js';
import { Draft } from './draft.js';
import { settleHolds } from './holds.js';
import {
  close,
  keepListed,
  evict,
  expire,
  finish,
  interrupt,
  moveBack,
  moveOut,
  release,
  renew,
} from './runs.js';
import type { Conditions, TaskState } from './task-state.js';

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

export function apply(draft: Draft, command: Command): void {
  switch (command.type) {
    case 'check':
      return check(draft);
    case 'claim':
      return claim(draft, command);
    case 'decline':
      return decline(draft, command);
    case 'withdraw':
      return withdraw(draft, command.owner, command.occurrence);
    case 'renew':
      return renew(draft, command);
    case 'finish':
      return finish(draft, command);
    case 'interrupt':
      return interrupt(draft, command);
    case 'evict':
      return evict(draft, command.owner);
    case 'release':
      return release(draft, command.runId);
    case 'expire':
      return expire(draft);
    case 'forget':
      return draft.setRun(command.owner);
    case 'move-out':
      return moveOut(draft, command.owner);
    case 'move-back':
      return moveBack(draft, command.run);
    case 'keep-listed':
      return keepListed(draft, command.number);
    case 'close':
      return close(draft, command.numbers);
    case 'backfill':
      return addBackfill(draft, command.backfill);
    case 'cancel-backfills':
      return cancelBackfills(draft);
    case 'set-mode':
      return setMode(draft, command.mode);
    case 'count-downtime':
      return countDowntime(draft, command);
    case 'enlist':
      return enlist(draft, command.server, command.live);
  }
}

function setMode(draft: Draft, mode: TaskState['mode']): void {
  const { state, now } = draft;
  if (state.mode === mode) return;
  const { modeSince = 0 } = state;
  draft.set({ mode, modeSince: Math.max(now, modeSince + 1) });
  if (mode === 'paused') return;
  const pause = { reason: 'paused', from: modeSince, to: now } as const;
  // Each server of an `onEveryServer()` task accounts for its occurrences in a record of its own.
  if (draft.conditions.rules.onEveryServer) draft.set({ lastPausedAt: pause.from });
  else if (state.schedule) settleHolds(draft, pause);
  draft.set({ countsAfter: Math.max(draft.state.countsAfter, now) });
  draft.settleDebt();
}

function enlist(draft: Draft, server: string, live: readonly string[]): void {
  const { servers = [] } = draft.state;
  if (servers.includes(server)) return;
  const dropped = servers.filter((id) => !live.includes(id)).slice(0, -MOST_FORMER_SERVERS);
  draft.set({ servers: [...servers.filter((id) => !dropped.includes(id)), server] });
}
