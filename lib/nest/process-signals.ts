import { constants } from 'node:os';
import { signalExitListeners } from './compat/signal-exit.js';

type Close = () => Promise<void>;

const SIGNALS = ['SIGTERM', 'SIGINT'] as const;
const LAST_RESORT_MS = 1000;

// Shared by every copy of this library in the process, so that none mistakes another for a handler
// of the app's own.
const SHARED = Symbol.for('nestjs-scheduling:signal-handler');
const shared = ((process as unknown as Record<symbol, unknown>)[SHARED] ??= {
  closers: new Set(),
  onSignal,
}) as { closers: Set<Close>; onSignal: typeof onSignal };

let isClosing = false;

/**
 * Calls `close` on SIGTERM or SIGINT and then lets the signal end the process, unless the app
 * handles that signal itself. Returns the function that undoes this.
 */
export function closeOnSignals(close: Close): () => void {
  // If they cannot be counted, that should fail the boot and not the shutdown.
  signalExitListeners();
  if (shared.closers.size === 0) {
    // First in line, to count a `once` handler of the app's before it removes itself.
    for (const signal of SIGNALS) process.prependListener(signal, shared.onSignal);
  }
  shared.closers.add(close);
  return () => {
    shared.closers.delete(close);
    if (shared.closers.size === 0) stopListening();
  };
}

function onSignal(signal: NodeJS.Signals): void {
  // npm and a terminal can each pass on the same signal, so a second one must not cut the drain.
  if (isClosing || isHandledByApp(signal)) return;
  isClosing = true;
  void Promise.allSettled([...shared.closers].map((close) => close())).then(() => die(signal));
}

// Many dependencies load `signal-exit`, which ends the process only if nobody else listens. If we
// stood back for it as it does for us, the process would never exit.
function isHandledByApp(signal: NodeJS.Signals): boolean {
  return process.listenerCount(signal) > 1 + signalExitListeners();
}

function die(signal: NodeJS.Signals): void {
  stopListening();
  process.kill(process.pid, signal);
  // A container's first process is not ended by a signal that it has no handler for.
  setTimeout(() => process.exit(128 + constants.signals[signal]), LAST_RESORT_MS);
}

function stopListening(): void {
  for (const signal of SIGNALS) process.off(signal, shared.onSignal);
}
