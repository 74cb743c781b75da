import type { World } from '../world.js';

/** How long a job stays with a worker that does not renew its claim. */
export const CLAIM_MS = 10_000;

/** BullMQ's side in Redis: the states of a job, and the atomic moves between them. */
export class Broker {
  readonly jobs = new Map();
  private waiting: string[] = [];
  private prioritized: string[] = [];
  private active: string[] = [];
  private readonly delayed = new Map<string, number>();
  private idleWorkers: (() => void)[] = [];
  private count = 0;

  constructor(private readonly world: World) {}

  add({ name, data, opts }, timestamp: number): string {
    const id = opts.jobId ?? String(this.count + 1);
    this.count++;
    const counts = { attemptsStarted: 0, attemptsMade: 0, stalledCounter: 0 };
    this.jobs.set(id, { id, name, data, opts, timestamp, delay: 0, ...counts });
    if (opts.delay) this.delay(id, opts.delay);
    else this.enqueue(id, opts.priority ? this.prioritized : this.waiting);
    return id;
  }

  read(id: string) {
    return this.jobs.has(id) ? { ...this.jobs.get(id) } : undefined;
  }

  idsOf(state: string): string[] {
    if (state !== 'delayed') return [...this[state]];
    return [...this.delayed].sort((first, second) => first[1] - second[1]).map(([id]) => id);
  }

  /** Hands out the next job, or else has `wake` called when there may be one. */
  take(token: string, processedOn: number, wake?: () => void) {
    const id = this.waiting.shift() ?? this.prioritized.shift();
    if (id === undefined) return void (wake && this.idleWorkers.push(wake));
    const job = this.jobs.get(id);
    this.active.push(id);
    Object.assign(job, { token, processedOn, attemptsStarted: job.attemptsStarted + 1 });
    this.renew(id, token);
    this.trace(id, `is taken by ${token}`);
    return this.read(id);
  }

  renew(id: string, token: string): void {
    const job = this.jobs.get(id);
    if (job?.token !== token) return;
    const claimedUntil = (job.claimedUntil = this.world.now + CLAIM_MS);
    this.world.clock.setTimer(
      () => job.claimedUntil === claimedUntil && this.findStalled(),
      CLAIM_MS,
    );
  }

  finish(id: string, token: string, outcome: 'completed' | 'failed'): void {
    const job = this.giveUp(id, token);
    Object.assign(job, { outcome, finishedOn: this.world.now, attemptsMade: job.attemptsMade + 1 });
  }

  retry(id: string, token: string): void {
    const job = this.giveUp(id, token);
    job.attemptsMade++;
    if (job.opts.backoff) this.delay(id, job.opts.backoff);
    else this.enqueue(id, this.waiting);
  }

  moveToDelayed(id: string, token: string, delayMs: number): void {
    this.giveUp(id, token);
    this.delay(id, delayMs);
  }

  moveToWait(id: string, token: string): void {
    this.giveUp(id, token);
    this.enqueue(id, this.waiting, 'front');
  }

  changeDelay(id: string, delayMs: number): void {
    if (!this.delayed.has(id)) throw new Error(`Job ${id} is not in the delayed state.`);
    this.delay(id, delayMs);
  }

  promote(id: string): void {
    if (!this.delayed.delete(id)) throw new Error(`Job ${id} is not in the delayed state.`);
    const job = this.jobs.get(id);
    job.delay = 0;
    this.enqueue(id, job.opts.priority ? this.prioritized : this.waiting);
  }

  /** Removes a delayed job, as an operator might, and returns it. */
  removeDelayed(id: string) {
    const job = this.jobs.get(id);
    this.delayed.delete(id);
    this.jobs.delete(id);
    return job;
  }

  private trace(id: string, text: string): void {
    this.world.trace?.(this.world.now, 0, `job ${id} ${text}`);
  }

  private giveUp(id: string, token: string) {
    const job = this.jobs.get(id);
    if (job?.token !== token) throw new Error(`Missing lock for job ${id}.`);
    this.active = this.active.filter((other) => other !== id);
    this.trace(id, `is no longer with ${token}`);
    return Object.assign(job, { token: undefined, claimedUntil: undefined });
  }

  private delay(id: string, delayMs: number): void {
    const dueAt = this.world.now + delayMs;
    this.jobs.get(id).delay = delayMs;
    this.delayed.set(id, dueAt);
    this.trace(id, `is delayed by ${delayMs} ms`);
    this.world.clock.setTimer(() => this.delayed.get(id) === dueAt && this.promote(id), delayMs);
  }

  private enqueue(id: string, list: string[], place: 'back' | 'front' = 'back'): void {
    if (place === 'front') list.unshift(id);
    else list.push(id);
    this.trace(id, `waits at the ${place}`);
    for (const wake of this.idleWorkers.splice(0)) wake();
  }

  // BullMQ keeps them in a set, so they come back in any order.
  private findStalled(): void {
    const stalled = this.active.filter((id) => this.jobs.get(id).claimedUntil <= this.world.now);
    while (stalled.length > 0) {
      const [id] = stalled.splice(this.world.random.between(0, stalled.length - 1), 1);
      this.giveUp(id, this.jobs.get(id).token).stalledCounter++;
      this.enqueue(id, this.waiting, 'front');
    }
  }
}
