import { decodeState, encodeState, IN_STATE } from '../state/format.js';
import type { Writable } from '../state/task-state.js';
import type { StoredState } from './stored-state.js';

/** A task's state, and the fields that most schedules add to it. Times are offsets from `claimed`. */
type StoredFields = [
  version: 2,
  state: unknown[],
  createdAt: number,
  wakeAt: number,
  counted: number,
  data: string | null,
];

const PLACED = new Set([...IN_STATE, 'createdAt', 'wakeAt', 'counted', 'data']);

/** A state with no `wakeAt` is removed instead of being stored. */
export function encodeStored(state: StoredState): StoredFields {
  const { claimed, createdAt = 0, wakeAt = 0, counted = 0, data = null } = state;
  return [2, encodeState(state, PLACED), createdAt - claimed, wakeAt - claimed, counted, data];
}

export function isFromLaterRelease(text: string): boolean {
  return Number(/^\[(\d+)[,\]]/.exec(text)?.[1]) > 2;
}

export function decodeStored(stored: object): StoredState | undefined {
  const [, fields, createdAt, wakeAt, counted, data] = stored as StoredFields;
  const state: Writable<StoredState> = decodeState(fields);
  state.createdAt = state.claimed + createdAt;
  state.wakeAt = state.claimed + wakeAt;
  state.counted = counted;
  state.data = data ?? undefined;
  return state.schedule && state;
}
