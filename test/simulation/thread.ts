import type { Clock, Timer } from '../../lib/support/clock.js';
import type { Process } from './process.js';

/** One event loop of a process. It reads the process's clocks, and can be held up by itself. */
export class Thread implements Clock {
  private stalledUntil = 0;
  /** What fell due in a stall. Node runs timers before it reads replies. */
  private readonly backlog = { timer: [] as (() => void)[], reply: [] as (() => void)[] };

  constructor(readonly process: Process) {}

  get isRunning(): boolean {
    return !this.process.isDead && this.process.world.now >= this.stalledUntil;
  }

  now(): number {
    return this.process.wallTime;
  }

  monotonic(): number {
    return this.process.uptimeMs;
  }

  setTimer(callback: () => void, delayMs: number): Timer {
    let isCancelled = false;
    const fire = () => isCancelled || callback();
    const { clock } = this.process.world;
    const timer = clock.setTimer(() => this.run('timer', fire), Math.max(delayMs, 1));
    return {
      cancel() {
        isCancelled = true;
        timer.cancel();
      },
    };
  }

  sleep(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.setTimer(resolve, delayMs));
  }

  /** Calls back now, or after the stall, or never if the process has died. */
  run(kind: 'timer' | 'reply', callback: () => void): void {
    if (this.isRunning) callback();
    else if (!this.process.isDead) this.backlog[kind].push(callback);
  }

  stall(durationMs: number): void {
    const { clock, now } = this.process.world;
    this.stalledUntil = Math.max(this.stalledUntil, now + durationMs);
    clock.setTimer(() => this.workOff('timer'), durationMs);
    clock.setTimer(() => this.workOff('reply'), durationMs + 1);
  }

  private workOff(kind: 'timer' | 'reply'): void {
    for (const callback of this.backlog[kind].splice(0)) this.run(kind, callback);
  }
}
