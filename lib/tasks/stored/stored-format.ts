import { NEW_STATE } from '../state/task-state.js';
import type { StoredState } from './stored-state.js';

/**
 * A schedule that has no field set. It names those that a run adds, because V8 is several times
 * slower to copy an object with a new field than with a new value.
 */
export const BLANK: StoredState = {
  v: 2,
  schedule: undefined,
  createdAt: undefined,
  data: undefined,
  startAt: undefined,
  endAt: undefined,
  limit: undefined,
  counted: undefined,
  wakeAt: undefined,
  declined: undefined,
  queued: undefined,
  noSuccessSince: undefined,
  gaps: undefined,
  parallel: undefined,
  ...(NEW_STATE as Omit<StoredState, 'v'>),
};

/** Leaves out what is as in a new state, which is a third of a schedule that has yet to run. */
export function encodeStored(state: StoredState): object {
  const { claimed, accounted, mode, modeSince, health, fence, runs, ended, open } = state;
  return {
    ...state,
    claimed: claimed || undefined,
    accounted: accounted || undefined,
    mode: mode === BLANK.mode ? undefined : mode,
    modeSince: modeSince || undefined,
    health: health === BLANK.health ? undefined : health,
    fence: fence || undefined,
    runs: runs || undefined,
    ended: ended || undefined,
    open: open.length > 0 ? open : undefined,
  };
}

export function decodeStored(stored: object): StoredState | undefined {
  const state = { ...BLANK, ...stored };
  return state.schedule && Array.isArray(state.open) ? state : undefined;
}
