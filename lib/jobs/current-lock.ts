import { AsyncLocalStorage } from 'node:async_hooks';
import type { Lock } from '../coordination/held-lock.js';

/** Timers and promises that a handler leaves behind keep its context, so its end empties this. */
interface Scope {
  lock: Lock | undefined;
}

// An app can load both the ESM and the CommonJS build, and they must see the same lock.
const SCOPES = Symbol.for('nestjs-scheduling:current-lock');
const shared = globalThis as { [SCOPES]?: AsyncLocalStorage<Scope> };
const scopes = (shared[SCOPES] ??= new AsyncLocalStorage<Scope>());

/**
 * The lock of the guarded job or method that is running, with its signal and fencing token. It is
 * `undefined` anywhere else, and once that job or method has ended.
 */
export function currentLock(): Lock | undefined {
  return scopes.getStore()?.lock;
}

/** Calls `handler` at once, with `lock` as its `currentLock()` until it settles. */
export async function withCurrentLock(
  lock: Lock | undefined,
  handler: () => unknown,
): Promise<unknown> {
  // On Node 20 a storage slows every promise of the process, so it stays off until it is needed.
  if (!lock && !currentLock()) return handler();
  const scope: Scope = { lock };
  try {
    return await scopes.run(scope, handler);
  } finally {
    scope.lock = undefined;
  }
}
