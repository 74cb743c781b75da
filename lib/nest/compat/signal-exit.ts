import { unsupported } from './unsupported.js';

type Emitter = { readonly count?: unknown } | undefined;

/** How many listeners the copies of `signal-exit` in this process have on each signal. */
export function signalExitListeners(): number {
  const sinceVersion4 = Reflect.get(globalThis, Symbol.for('signal-exit emitter')) as Emitter;
  const older = Reflect.get(process, '__signal_exit_emitter__') as Emitter;
  return countOf(sinceVersion4) + countOf(older);
}

function countOf(emitter: Emitter): number {
  if (!emitter) return 0;
  if (typeof emitter.count === 'number') return emitter.count;
  throw unsupported('signal-exit', 'end the process after a shutdown');
}
