import { cancelled } from './backfills.js';
import { holdsLock, isLive, type TaskState } from './task-state.js';

export interface Memory {
  /** The state as this process last saw it. */
  readonly known: TaskState;
  /** Whether this process has followed the task's occurrences, and so knows which of them ran. */
  readonly isCurrent: boolean;
  readonly leaseMs: number;
}

/**
 * Puts back what this process remembers when the store has lost a state, or gone back to an older
 * one. Otherwise a restarted store would repeat an occurrence, start a run beside another, or lift
 * a pause. It returns `found` itself if nothing is missing.
 */
export function repair(found: TaskState | undefined, memory: Memory, now: number): TaskState {
  const { known } = memory;
  const stored = found && withoutAssumption(found, memory);
  if (!stored || stored.fence < known.fence) return restored(stored, memory, Math.floor(now));
  const hasLostClaim = closed(stored) < known.claimed && stored.withdrawn !== known.claimed;
  const state = hasLostClaim ? { ...stored, claimed: known.claimed } : stored;
  return withLaterMode(state, known);
}

function restored(stored: TaskState | undefined, memory: Memory, now: number): TaskState {
  const { known, isCurrent, leaseMs } = memory;
  const open = known.open
    .filter((run) => isLive(run, now - leaseMs) || (holdsLock(run) && run.maxResumes !== undefined))
    .map((run) => ({ ...run, status: 'restored', until: now + leaseMs }) as const);
  // With no record, any occurrence so far may have been started by someone else.
  const claimed = Math.max(known.claimed, stored ? closed(stored) : now);
  // A backfill may have come further than this process knows, and going on could repeat a run.
  const backfills = known.backfills?.map(cancelled);
  const state = { ...known, open, claimed, backfills, queued: undefined, withdrawn: undefined };
  const accounted = Math.max(certainlyAccounted(known), stored?.accounted ?? 0);
  const unaware = {
    accounted: claimed,
    assumed: claimed,
    health: 'ok',
    noSuccessSince: undefined,
  } as const;
  const recalled = { ...state, ...(isCurrent ? { accounted } : unaware) };
  if (!stored) return recalled;
  return withLaterMode({ ...recalled, mode: stored.mode, modeSince: stored.modeSince }, known);
}

/** A replica that has followed the task knows which occurrences were still outstanding. */
function withoutAssumption(stored: TaskState, { known, isCurrent }: Memory): TaskState {
  const { assumed, accounted } = stored;
  if (!isCurrent || assumed !== accounted || assumed === known.assumed) return stored;
  // One that began to follow it after the loss knows even less.
  if (known.fence < stored.fence) return stored;
  const { health, noSuccessSince } = known;
  return {
    ...stored,
    accounted: certainlyAccounted(known),
    assumed: undefined,
    health,
    noSuccessSince,
  };
}

/** A queued occurrence is lost with the record. It may have started, so it is reported with those in doubt. */
function certainlyAccounted({ accounted, queued }: TaskState): number {
  return Math.min(accounted, (queued?.scheduledAt ?? Infinity) - 1);
}

function closed({ claimed, countsAfter }: TaskState): number {
  return Math.max(claimed, countsAfter);
}

// Format version 1 has no time for a pause. What it has just written is taken to be the latest.
// That a pause has ended counts too: a replica that missed its end would put it back.
function withLaterMode(state: TaskState, known: TaskState): TaskState {
  const { mode, modeSince = mode === state.mode ? 0 : 1 } = known;
  const isLost = modeSince > (state.modeSince ?? Infinity);
  return isLost ? { ...state, mode, modeSince } : state;
}
