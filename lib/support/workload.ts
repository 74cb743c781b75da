import { setMaxListeners } from 'node:events';

/** Something under way that shutdown waits for, and may ask to stop. */
export type Work = object & {
  /** Set on an attempt at a task, which a test's fake clock waits for. */
  readonly kind?: 'task';
  abort?(reason: Error): void;
};

const ENDS_PER_COPY = 256;

/** Everything that this process has under way. */
export class Workload {
  private readonly intake = new AbortController();
  private active = new Set<Work>();
  private endedSinceCopy = 0;
  private chores = 0;
  private waiters: (() => void)[] = [];

  /** Aborts when shutdown begins: whatever takes in new work stops then. */
  readonly stopping: AbortSignal = this.intake.signal;
  isStopping = false;
  /** How many queue jobs the app's workers have active. Whoever knows the workers replaces it. */
  countJobs = (): number => 0;

  constructor() {
    setMaxListeners(0, this.stopping);
  }

  get size(): number {
    return this.active.size;
  }

  /** How many attempts at tasks and chores of the scheduler are under way. */
  get scheduling(): number {
    let count = this.chores;
    for (const work of this.active) if (work.kind === 'task') count++;
    return count;
  }

  begin(work: Work): void {
    this.active.add(work);
  }

  end(work: Work): void {
    this.active.delete(work);
    if (++this.endedSinceCopy > this.active.size + ENDS_PER_COPY) this.copyActive();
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

  /** Counts routine talk with a store, such as a heartbeat. Shutdown does not wait for that. */
  chore<T>(promise: Promise<T>): Promise<T> {
    const end = (): void => void this.chores--;
    this.chores++;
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
    for (const work of [...this.active]) work.abort?.(reason);
  }

  // A long-lived set keeps what is deleted from it until a full collection, and work holds a lot.
  private copyActive(): void {
    this.active = new Set(this.active);
    this.endedSinceCopy = 0;
  }
}
