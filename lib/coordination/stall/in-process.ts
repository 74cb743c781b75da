import { keepsRealTime } from '../../support/clock.js';
import { ignore } from '../../support/contain.js';
import type { StoreSession } from '../store-session.js';
import type { NamespaceStalls } from './stalls.js';

/**
 * For a store that only this process sees. None of its holders can die alone, so a lease that has
 * lapsed only shows that the event loop was blocked. It counts for `maxStallMs` more, with no thread.
 */
export function inProcessStalls(session: StoreSession, maxStallMs: number): NamespaceStalls {
  // On a test's clock a jump in time stands for a suspended process, which loses its locks.
  const allowanceMs = (): number => (keepsRealTime(session.clock) ? maxStallMs : 0);
  const endOf = (until: number): number => until + allowanceMs();
  return {
    keeper: { maxStallMs, keep: () => undefined, drop: ignore, keptUntil: endOf },
    stalls: {
      extensionOf: ({ until }, now) => (endOf(until) > now ? endOf(until) : 0),
      isOver: async ({ until }) => endOf(until) <= session.now(),
      look: async () => {},
    },
  };
}
