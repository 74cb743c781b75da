import type { Workload } from '../../support/workload.js';

/** The room for one run. */
export interface Slot {
  /** Safe to call twice. */
  release(): void;
}

const UNCOUNTED: Slot = { release() {} };

/** Caps runs in one process. Room that comes free goes to whoever has waited longest. */
export class Slots {
  /** How many runs have given their room back for a while. */
  resting = 0;
  private used = 0;
  private readonly line = new Set<(slot: Slot | undefined) => void>();
  private readonly waiters = new Set<object | string>();

  /** Each run also counts against `parent`. */
  constructor(
    readonly limit: number,
    private readonly workload: Workload,
    private readonly parent?: Slots,
  ) {
    workload.stopping.addEventListener('abort', () => {
      for (const answer of this.line) answer(undefined);
      this.line.clear();
    });
  }

  tryToTake(): Slot | undefined {
    if (this.used >= this.limit) return undefined;
    const outer = this.parent ? this.parent.tryToTake() : UNCOUNTED;
    return outer && together(this.count(), outer);
  }

  /** Resolves to nothing if shutdown begins first. */
  async take(): Promise<Slot | undefined> {
    if (this.workload.isStopping) return undefined;
    const own = this.used < this.limit ? this.count() : await this.turn();
    if (!own || !this.parent) return own;
    const outer = await this.parent.take();
    if (!outer) own.release();
    return outer && together(own, outer);
  }

  /** `take`, for work that may be found again while it waits. `waiter` tells it from other work. */
  async takeFor(waiter: object | string): Promise<Slot | undefined> {
    this.waiters.add(waiter);
    const slot = await this.take();
    this.waiters.delete(waiter);
    return slot;
  }

  isAwaitedBy(waiter: object | string): boolean {
    return this.waiters.has(waiter);
  }

  /** Counts a run that does not wait, even beyond the limit. */
  takeAnyway(): Slot {
    return together(this.count(), this.parent?.takeAnyway() ?? UNCOUNTED);
  }

  private turn(): Promise<Slot | undefined> {
    return new Promise((answer) => this.line.add(answer));
  }

  private count(): Slot {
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
    const [answer] = this.line;
    if (!answer || this.used >= this.limit) return;
    this.line.delete(answer);
    answer(this.count());
  }
}

function together(own: Slot, outer: Slot): Slot {
  if (outer === UNCOUNTED) return own;
  return {
    release() {
      outer.release();
      own.release();
    },
  };
}
