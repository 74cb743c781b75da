import type { Workload } from '../../support/workload.js';

/** The room for one run. */
export interface Slot {
  /** Safe to call twice. */
  release(): void;
}

const UNCOUNTED: Slot = { release() {} };

/** Caps the runs of one process. Room that comes free goes to whoever has waited longest. */
export class Slots {
  private used = 0;
  private readonly waiting = new Set<(slot: Slot | undefined) => void>();

  constructor(
    private readonly limit: number,
    private readonly workload: Workload,
  ) {
    workload.stopping.addEventListener('abort', () => {
      for (const answer of this.waiting) answer(undefined);
      this.waiting.clear();
    });
  }

  tryToTake(): Slot | undefined {
    return this.used < this.limit ? this.takeAnyway() : undefined;
  }

  /** Resolves to nothing if shutdown begins first. */
  async take(): Promise<Slot | undefined> {
    if (this.workload.isStopping) return undefined;
    return this.tryToTake() ?? new Promise((answer) => this.waiting.add(answer));
  }

  /** Counts a run that does not wait, even beyond the limit. */
  takeAnyway(): Slot {
    if (this.limit === Infinity) return UNCOUNTED;
    this.used++;
    const slot = {
      release: (): void => {
        slot.release = UNCOUNTED.release;
        this.used--;
        this.handOver();
      },
    };
    return slot;
  }

  private handOver(): void {
    const [answer] = this.waiting;
    if (!answer || this.used >= this.limit) return;
    this.waiting.delete(answer);
    answer(this.takeAnyway());
  }
}
