import { Bag, type Bagged } from '../support/bag.js';
import { type Clock, setDeadline, type Timer } from '../support/clock.js';

/** A call that may go unanswered. */
export class Timed implements Bagged {
  slot = -1;
  /** Whether it has been through a sweep. */
  isOld = false;

  constructor(readonly expire: () => void) {}
}

/**
 * Times out many short calls with one timer. A call expires on the second sweep after it began,
 * so a stalled event loop gets the chance to read its replies before they count as late.
 */
export class Deadlines {
  private readonly open = new Bag<Timed>();
  private timer: Timer | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly limitMs: number,
  ) {}

  start(call: Timed): void {
    this.open.add(call);
    this.timer ??= this.nextSweep();
  }

  /** Whether the call was still open. An expiring call must finish itself. */
  finish(call: Timed): boolean {
    return this.open.delete(call);
  }

  /** Drops the timer if no call is open. Otherwise it runs out by itself. */
  rest(): void {
    if (this.open.size > 0) return;
    this.timer?.cancel();
    this.timer = undefined;
  }

  private nextSweep(): Timer {
    return setDeadline(this.clock, () => this.sweep(), this.limitMs / 2);
  }

  private sweep(): void {
    this.timer = this.nextSweep();
    for (const call of this.open.toArray()) {
      if (call.isOld) call.expire();
      call.isOld = true;
    }
    this.rest();
  }
}
