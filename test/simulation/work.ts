import type { TaskContext } from '../../lib/tasks/run/task-context.js';
import type { Fact } from '../faults/history.js';
import type { Process } from './process.js';

export type Start = Omit<Extract<Fact, { type: 'start' }>, 'type' | 'run'>;

const LOOK_EVERY_MS = 1000;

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

  private begin(start: Start, signal: AbortSignal): string {
    const run = `${this.process.pid}-${++this.runs}`;
    this.process.record({ type: 'start', run, ...start, signal: look(signal) });
    return run;
  }
}
