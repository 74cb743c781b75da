import type { Clock, Timer } from '../../lib/support/clock.js';
import type { Fact } from '../faults/history.js';
import type { World } from './world.js';

const LARGEST_SKEW_MS = 3_600_000;
const LARGEST_DRIFT_PPM = 100;

/** The event loop of one process, with a clock that is wrong and drifts. It can stall and die. */
export class Process implements Clock {
  isDead = false;
  private onDeath!: () => void;
  readonly died = new Promise<void>((resolve) => (this.onDeath = resolve));
  private stalledUntil = 0;
  /** What fell due in a stall. Node runs timers before it reads replies. */
  private readonly backlog = { timer: [] as (() => void)[], reply: [] as (() => void)[] };
  private readonly skewMs: number;
  private readonly pace: number;
  private readonly bornAt: number;

  constructor(
    readonly world: World,
    readonly pid: number,
  ) {
    this.skewMs = world.random.between(-LARGEST_SKEW_MS, LARGEST_SKEW_MS);
    this.pace = 1 + world.random.between(-LARGEST_DRIFT_PPM, LARGEST_DRIFT_PPM) / 1e6;
    this.bornAt = world.now;
  }

  get isRunning(): boolean {
    return !this.isDead && this.world.now >= this.stalledUntil;
  }

  now(): number {
    return this.world.now + this.skewMs;
  }

  monotonic(): number {
    return (this.world.now - this.bornAt) * this.pace;
  }

  setTimer(callback: () => void, delayMs: number): Timer {
    let isCancelled = false;
    const fire = () => isCancelled || callback();
    const timer = this.world.clock.setTimer(() => this.run('timer', fire), Math.max(delayMs, 1));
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
    else if (!this.isDead) this.backlog[kind].push(callback);
  }

  record(fact: Fact): void {
    this.world.record(fact, this.pid);
  }

  stall(durationMs: number): void {
    const { clock, now } = this.world;
    this.stalledUntil = Math.max(this.stalledUntil, now + durationMs);
    clock.setTimer(() => this.workOff('timer'), durationMs);
    clock.setTimer(() => this.workOff('reply'), durationMs + 1);
  }

  kill(): void {
    if (!this.isDead) this.record({ type: 'exit', of: this.pid, isGraceful: false });
    this.isDead = true;
    this.onDeath();
  }

  private workOff(kind: 'timer' | 'reply'): void {
    for (const callback of this.backlog[kind].splice(0)) this.run(kind, callback);
  }
}
