import type { Clock } from './clock.js';

/** Lets one caller sleep, and others wake it early. */
export class Alarm {
  private wake: (() => void) | undefined;
  private hasRung = false;

  constructor(private readonly clock: Clock) {}

  /** Returns at once if the alarm has rung since the last sleep. */
  async sleep(limitMs: number): Promise<void> {
    if (!this.hasRung) {
      const timer = this.clock.setTimer(this.ring, limitMs, true);
      const asleep = new Promise<void>((resolve) => (this.wake = resolve));
      this.clock.noteSleep?.(asleep);
      await asleep;
      timer.cancel();
    }
    this.hasRung = false;
  }

  readonly ring = (): void => {
    this.hasRung = true;
    this.wake?.();
  };
}
