import { AsyncLocalStorage } from 'node:async_hooks';
import type { HeldLock } from '../../coordination/held-lock.js';
import { formatDuration } from '../../support/duration.js';
import { SchedulingError } from '../../support/errors.js';
import type { OverlapPolicy } from '../policy.js';
import type { GuardedMethod } from './guarded-method.js';

interface Entry {
  readonly method: GuardedMethod;
  readonly id: string;
  isRunning: boolean;
}

/** The exclusive calls that the current code was called from. */
const enclosing = new AsyncLocalStorage<readonly Entry[]>();

/** Runs `work` as a call of its own, even if an exclusive call asked for it. */
export function detached<T>(work: () => T): T {
  return enclosing.getStore() ? enclosing.run([], work) : work();
}

/** Waits for the identity's turn, then proceeds. */
export async function callExclusively(
  method: GuardedMethod,
  policy: OverlapPolicy,
  id: string,
  proceed: (lock: HeldLock) => unknown,
): Promise<unknown> {
  const outer = enclosing.getStore()?.filter((entry) => entry.isRunning) ?? [];
  if (outer.some((entry) => entry.method.name === method.name && entry.id === id)) {
    throw new SchedulingError(
      'LOCK_REENTRY',
      `${method.label(id)} was called from inside itself, and would wait for its own lock. ` +
        `Move the shared part to a method without @WithoutOverlapping.`,
    );
  }
  const { runtime } = method;
  const terms = runtime.leaseTerms(method.label(id), { capMs: policy.expiresAtMs });
  const { locks } = runtime.backend(policy.via);
  const lock = await locks.acquire(method.key('call-overlap', id), terms, policy);
  if (!lock) {
    throw new SchedulingError(
      'LOCK_TIMEOUT',
      `${method.label(id)} did not get its turn within ${formatDuration(policy.waitMs)}. ` +
        `Give @WithoutOverlapping a longer { wait } if that is usual.`,
    );
  }
  const entry = { method, id, isRunning: true };
  try {
    return await enclosing.run([...outer, entry], proceed, lock);
  } finally {
    entry.isRunning = false;
    await lock.release();
  }
}
