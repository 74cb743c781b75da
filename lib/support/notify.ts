import { contain } from './contain.js';
import { outsideContext } from './context.js';
import { completionOf } from './observable.js';

/**
 * Calls one of the app's listeners without waiting for it. It gets no async context, since the one
 * at hand may be that of any caller who shared a timer or a round trip.
 */
export function notify(listener: () => unknown, onFailure: (error: unknown) => void): void {
  outsideContext(() => contain(() => completionOf(listener()), onFailure));
}
