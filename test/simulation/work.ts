import type { Lock } from '../../lib/coordination/held-lock.js';
import type { TaskContext } from '../../lib/tasks/run/task-context.js';
import { LEADER } from '../faults/checker/leaders.js';
import type { Fact } from '../faults/history.js';
import type { Process } from './process.js';

export type Start = Omit<Extract<Fact, { type: 'start' }>, 'type' | 'run'>;

const LOOK_EVERY_MS = 1000;
const TERM = { longestMs: 60_000, lookEveryMs: 200, lingersMs: 1000 };

export const codeOf = (error: unknown) => (error as { code?: string })?.code ?? String(error);

const look = (signal: AbortSignal) => (signal.aborted ? codeOf(signal.reason) : undefined);

/** The user's code in one process. It looks at its signal now and then, and heeds it. */
export class Work {
  private runs = 0;

  constructor(private readonly process: Process) {}

  async take(start: Start, longestMs: number, signal: AbortSignal): Promise<void> {
    const { process } = this;
    const run = this.begin(start, signal);
    let leftMs = process.world.random.between(0, longestMs);
    for (; leftMs > 0 && !signal.aborted; leftMs -= LOOK_EVERY_MS) {
      await process.main.sleep(Math.min(leftMs, LOOK_EVERY_MS));
      if (leftMs > LOOK_EVERY_MS) process.record({ type: 'look', run, signal: look(signal) });
    }
    process.record({ type: 'end', run, signal: look(signal) });
  }

  /** Goes on from the last checkpoint, saves one after each step, and throws if it is cut short. */
  async takeInSteps(start: Start, longestMs: number, context: TaskContext): Promise<void> {
    const { process } = this;
    const { signal, resumed, saveCheckpoint } = context;
    const checkpoint = context.checkpoint as number | undefined;
    const run = this.begin({ ...start, resumed, checkpoint }, signal);
    const steps = Math.ceil(process.world.random.between(1, longestMs) / LOOK_EVERY_MS);
    try {
      for (let value = (checkpoint ?? 0) + 1; value <= steps; value++) {
        await process.main.sleep(LOOK_EVERY_MS);
        process.record({ type: 'look', run, signal: look(signal) });
        // It saves whatever its signal says, since the library must refuse a stale run.
        await saveCheckpoint(value);
        process.record({ type: 'checkpoint', run, value });
      }
      signal.throwIfAborted();
      process.record({ type: 'end', run });
    } catch (error) {
      process.record({ type: 'end', run, signal: look(signal) ?? codeOf(error) });
      throw error;
    }
  }

  /** Half of the leaders return at once, and lead on. The others take a moment to stop. */
  async lead(lock: Lock): Promise<void> {
    const lingers = this.process.world.random.chance(0.5);
    const term = this.serve(lock, lingers);
    if (lingers) await term;
  }

  private async serve({ fencingToken: token, signal, release }: Lock, lingers: boolean) {
    const { process } = this;
    const { random } = process.world;
    const run = this.begin({ key: LEADER, token }, signal);
    let wake = () => {};
    signal.addEventListener('abort', () => wake());
    for (
      let leftMs = random.between(0, TERM.longestMs);
      leftMs > 0 && !signal.aborted;
      leftMs -= TERM.lookEveryMs
    ) {
      await new Promise<void>((resolve) =>
        process.main.setTimer((wake = resolve), TERM.lookEveryMs),
      );
      process.record({ type: 'look', run, signal: look(signal) });
    }
    if (lingers) await process.main.sleep(random.between(0, TERM.lingersMs));
    process.record({ type: 'end', run, signal: look(signal) });
    if (!signal.aborted) await release();
  }

  private begin(start: Start, signal: AbortSignal): string {
    const run = `${this.process.pid}-${++this.runs}`;
    this.process.record({ type: 'start', run, ...start, signal: look(signal) });
    return run;
  }
}
