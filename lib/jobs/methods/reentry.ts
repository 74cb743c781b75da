import { AsyncLocalStorage } from 'node:async_hooks';
import { SchedulingError } from '../../support/errors.js';
import type { Need } from '../needs.js';

interface Entry {
  readonly keys: readonly string[];
  isRunning: boolean;
}

/** The locks of the jobs and calls that the current code was called from. */
const enclosing = new AsyncLocalStorage<readonly Entry[]>();

/** Runs `work` as a call of its own, even if work that holds a lock asked for it. */
export function detached<T>(work: () => T): T {
  return enclosing.getStore() ? enclosing.run([], work) : work();
}

/** Runs `work`, and has `checkReentry` refuse whatever it calls that needs one of the same locks. */
export function holding(needs: readonly Need[], work: () => unknown): unknown {
  const keys = needs.filter(isLock).map(({ limit }) => limit.key);
  return keys.length === 0 ? work() : runWithin(keys, work);
}

async function runWithin(keys: readonly string[], work: () => unknown): Promise<unknown> {
  const entry = { keys, isRunning: true };
  try {
    return await enclosing.run([...running(), entry], work);
  } finally {
    entry.isRunning = false;
  }
}

export function checkReentry(label: string, needs: readonly Need[]): void {
  const held = running().flatMap(({ keys }) => keys);
  const need = needs.find((each) => isLock(each) && held.includes(each.limit.key));
  if (!need) return;
  throw new SchedulingError(
    'LOCK_REENTRY',
    `${label} was called from inside work that holds "${need.terms.name}", and would wait for ` +
      `its own lock. Move the shared part to a method without that policy.`,
  );
}

function running(): Entry[] {
  return enclosing.getStore()?.filter((entry) => entry.isRunning) ?? [];
}

function isLock({ limit, size }: Need): boolean {
  return limit.kind === 'slots' && size === 1;
}
