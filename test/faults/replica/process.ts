// What every process of the suite has: its settings, its recorder and a clock that can be wrong.
import { randomUUID } from 'node:crypto';
import { setTimeout as delay } from 'node:timers/promises';
import { type Fact, machineTime, recorderIn } from '../history.js';
import { type ReplicaSettings, ROUND_TRIP_MS } from '../workload.js';

const LOOK_EVERY_MS = 100;

export const settings: ReplicaSettings = JSON.parse(process.argv[2]);
export const record = recorderIn(settings.directory);
export const trueNow = Date.now;

let skewMs = Number(process.env.SKEW_MS ?? 0);
Date.now = () => trueNow() + skewMs;
globalThis.Date = new Proxy(Date, {
  construct: (target, args, newTarget) =>
    Reflect.construct(target, args.length > 0 ? args : [target.now()], newTarget),
});

/** Carries out the conductor's commands of this name, and answers when each is done. */
export function obey(command: string, handle: (argument) => unknown) {
  process.on('message', async (message: { command: string; argument: unknown; id: number }) => {
    if (message.command !== command) return;
    process.send!({ id: message.id, result: await handle(message.argument) });
  });
}

obey('skew', (ms) => (skewMs = ms));
let unblockedAt = 0;
obey('block', (lastsMs) => {
  record({ type: 'blocked', of: process.pid, lastsMs });
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, lastsMs);
  unblockedAt = machineTime();
});
process.on('disconnect', () => process.exit(1));

type Start = Omit<Extract<Fact, { type: 'start' }>, 'type' | 'run' | 'signal'>;

/** Records the start of a run. `note` records its later looks at its signal, and returns what it saw. */
export function begin(start: Start, signal?: AbortSignal) {
  const run = randomUUID();
  // The time is read first, so a signal that has not aborted proves a hold at that time.
  const note = (fact) => {
    const at = machineTime();
    const code = signal?.aborted ? String(signal.reason.code ?? signal.reason) : undefined;
    record({ ...fact, run, signal: code }, at);
    return code;
  };
  note({ type: 'start', ...start });
  return { run, note };
}

/** The body of a task, job or lock. It looks at its signal, but works on unless it is replaced. */
export async function work(start: Start, longestMs: number, signal?: AbortSignal) {
  const { note } = begin(start, signal);
  for (let leftMs = Math.random() * longestMs; leftMs > 0; leftMs -= LOOK_EVERY_MS) {
    await delay(Math.min(leftMs, LOOK_EVERY_MS));
    if (leftMs > LOOK_EVERY_MS && note({ type: 'look' }) === 'RUN_REPLACED') break;
  }
  if (note({ type: 'end' }) === 'RUN_REPLACED') signal!.throwIfAborted();
}

/** Records as trouble each time that `ask` is slow for any reason but a block, such as a busy machine. */
export async function watchForDelays(ask: () => Promise<unknown>) {
  for (;;) {
    const from = machineTime();
    await Promise.allSettled([ask(), delay(LOOK_EVERY_MS)]);
    const lastsMs = machineTime() - from;
    if (lastsMs > ROUND_TRIP_MS && unblockedAt < from) {
      record({ type: 'trouble', of: process.pid, lastsMs }, from);
    }
  }
}

/** Calls `step` for as long as the process lives, with random pauses that average `pauseMs`. */
export async function repeat(pauseMs: number, step: () => Promise<unknown>) {
  for (;;) {
    await delay(Math.random() * 2 * pauseMs);
    await step().catch((error) => console.error(`A call failed: ${error.message}`));
  }
}
