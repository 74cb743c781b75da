import { setMaxListeners } from 'node:events';
import { Bag, type Bagged } from './bag.js';

/** Something under way that shutdown waits for, and may ask to stop. */
export type Work = object & Bagged & { abort?(reason: Error): void };

/** Everything that this process has under way. */
export class Workload {
  private readonly intake = new AbortController();
  readonly active = new Bag<Work>();
  private waiters: (() => void)[] = [];

  /** Aborts when shutdown begins: whatever takes in new work stops then. */
  readonly stopping: AbortSignal = this.intake.signal;
  isStopping = false;

  constructor() {
    setMaxListeners(0, this.stopping);
  }

  get size(): number {
    return this.active.size;
  }

  begin(work: Work): void {
    this.active.add(work);
  }

  end(work: Work): void {
    this.active.delete(work);
    if (this.active.size > 0 || this.waiters.length === 0) return;
    for (const wake of this.waiters.splice(0)) wake();
  }

  /** Counts `work` as under way until `promise` settles. */
  track<T>(promise: Promise<T>, work: Work = {}): Promise<T> {
    const end = (): void => this.end(work);
    this.begin(work);
    promise.then(end, end);
    return promise;
  }

  /** Resolves when nothing is under way, including work that was started by work ending. */
  async idle(): Promise<void> {
    while (this.active.size > 0) await new Promise<void>((wake) => this.waiters.push(wake));
  }

  stopIntake(): void {
    this.isStopping = true;
    this.intake.abort();
  }

  abortAll(reason: Error): void {
    for (const work of this.active.toArray()) work.abort?.(reason);
  }
}
