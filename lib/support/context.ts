import { AsyncResource } from 'node:async_hooks';

// Made while the library loads, which is before any request has a context.
const startUp = newResource();

/**
 * Calls `work` outside the caller's async context, so that no `AsyncLocalStorage` of one caller,
 * such as its tenant or transaction, reaches what `work` starts for others.
 */
export function outsideContext<T>(work: () => T): T {
  // Each call gets a resource of its own, because `enterWith()` writes to the current one.
  return emptyContext().runInAsyncScope(work);
}

/** A context of no caller. Keeping one is cheaper than `outsideContext`, for calls that may share it. */
export function emptyContext(): AsyncResource {
  return startUp.runInAsyncScope(newResource);
}

function newResource(): AsyncResource {
  return new AsyncResource('nestjs-scheduling');
}
