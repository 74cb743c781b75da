import { realSetImmediate } from '../../support/clock.js';

/** Something waiting for its turn, which learns if its batch fails. */
export interface Waiting {
  reject(error: unknown): void;
}

export interface BatchLimits {
  /** The most items in one batch. */
  readonly size: number;
  /** If given, batches grow up to this size while others are in flight to keep the server busy. */
  readonly busySize?: number;
  /** The most batches in flight. */
  readonly concurrency: number;
}

/** Gathers the items of one event-loop turn into batches, which leave in order. */
export class Batcher<Item extends Waiting> {
  private readonly full: Item[][] = [];
  private filling: Item[] = [];
  private inFlight = 0;
  private isScheduled = false;

  /** `send` settles each item. If it rejects, so do the batch and all that wait behind it. */
  constructor(
    private readonly limits: BatchLimits,
    private readonly send: (batch: Item[]) => Promise<void>,
  ) {}

  add(item: Item): void {
    const { size, busySize = size } = this.limits;
    const limit = Math.min(size * Math.max(this.inFlight, 1), busySize);
    if (this.filling.push(item) < limit) return this.scheduleFlush();
    // A full batch leaves at once, so that the server works on it while the next one fills.
    this.full.push(this.takeFilling());
    this.sendFull();
  }

  /** Fails every item that has not left yet. */
  rejectWaiting(error: unknown): void {
    for (const item of [...this.full.splice(0), this.takeFilling()].flat()) item.reject(error);
  }

  private scheduleFlush(): void {
    if (this.isScheduled) return;
    this.isScheduled = true;
    // A lone caller has nobody to wait for.
    if (this.inFlight === 0) process.nextTick(this.flush);
    else realSetImmediate(this.flush);
  }

  /** Sends a batch that is not full yet, if there is room. */
  readonly flush = (): void => {
    this.isScheduled = false;
    if (this.filling.length > 0 && this.hasRoom()) this.start(this.takeFilling());
  };

  private sendFull(): void {
    while (this.full.length > 0 && this.hasRoom()) this.start(this.full.shift()!);
  }

  private start(batch: Item[]): void {
    this.inFlight++;
    this.send(batch).then(this.finish, (error: unknown) => {
      for (const item of batch) item.reject(error);
      // Otherwise the backlog would grow for as long as an outage lasts.
      if (!this.hasRoom()) this.rejectWaiting(error);
      this.finish();
    });
  }

  private readonly finish = (): void => {
    this.inFlight--;
    this.sendFull();
    if (this.filling.length > 0) this.scheduleFlush();
  };

  private hasRoom(): boolean {
    return this.inFlight < this.limits.concurrency;
  }

  private takeFilling(): Item[] {
    const batch = this.filling;
    this.filling = [];
    return batch;
  }
}
