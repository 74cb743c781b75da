import type { Fact } from '../faults/history.js';
import type { LinkFault } from './link.js';
import { Thread } from './thread.js';
import type { World } from './world.js';

const LARGEST_SKEW_MS = 3_600_000;
const LARGEST_DRIFT_PPM = 100;

/** One process, with a clock that is wrong and drifts. */
export class Process {
  readonly main = new Thread(this);
  /** The thread that keeps the locks while the main one is blocked. */
  readonly worker = new Thread(this);
  /** What is wrong with the way to the store, for both threads. */
  linkFault: { kind: LinkFault; until: number } | undefined;
  isDead = false;
  private onDeath!: () => void;
  readonly died = new Promise<void>((resolve) => (this.onDeath = resolve));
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

  get wallTime(): number {
    return this.world.now + this.skewMs;
  }

  get uptimeMs(): number {
    return (this.world.now - this.bornAt) * this.pace;
  }

  record(fact: Fact): void {
    this.world.record(fact, this.pid);
  }

  /** Stops every thread, as `kill -STOP` does. */
  suspend(durationMs: number): void {
    this.main.stall(durationMs);
    this.worker.stall(durationMs);
  }

  kill(): void {
    if (!this.isDead) this.record({ type: 'exit', of: this.pid, isGraceful: false });
    this.isDead = true;
    this.onDeath();
  }
}
