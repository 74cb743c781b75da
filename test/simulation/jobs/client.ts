import { EventEmitter } from 'node:events';
import type { Thread } from '../thread.js';
import { type Broker, CLAIM_MS } from './broker.js';

/** One connection to the broker. As with Redis, its calls land and are answered in order. */
export class Connection {
  private landsAt = 0;

  constructor(
    readonly thread: Thread,
    private readonly broker: Broker,
    private readonly distanceMs: number,
    /** The process's `Date.now`. */
    readonly now: () => number,
  ) {}

  call<Reply>(apply: (broker: Broker) => Reply): Promise<Reply> {
    const { world } = this.thread.process;
    const delayMs = world.random.between(Math.ceil(this.distanceMs / 2), this.distanceMs);
    this.landsAt = Math.max(this.landsAt, world.now + delayMs);
    return new Promise((resolve, reject) => {
      const answer = (settle: () => void) =>
        world.clock.setTimer(() => this.thread.run('reply', settle), this.distanceMs);
      const land = () => {
        try {
          const reply = apply(this.broker);
          answer(() => resolve(reply));
        } catch (error) {
          answer(() => reject(error));
        }
      };
      world.clock.setTimer(land, this.landsAt - world.now);
    });
  }
}

/** The part of BullMQ's `Job` that the library uses. */
class Job {
  readonly queueName = 'jobs';
  readonly queueQualifiedName = 'bull:jobs';

  constructor(queue: Queue | Worker, name: string, data: unknown, opts: object, id: string) {
    Object.assign(this, { queue, name, data, opts, id });
  }

  static from(queue: Queue | Worker, stored): Job {
    return stored && Object.assign(new Job(queue, stored.name, {}, {}, stored.id), stored);
  }

  promote() {
    return this.queue.connection.call((broker) => broker.promote(this.id));
  }

  changeDelay(delayMs: number) {
    return this.queue.connection.call((broker) => broker.changeDelay(this.id, delayMs));
  }

  moveToDelayed(time: number, token: string) {
    const delayMs = Math.max(time - this.queue.connection.now(), 1);
    return this.queue.connection.call((broker) => broker.moveToDelayed(this.id, token, delayMs));
  }

  moveToWait(token: string) {
    return this.queue.connection.call((broker) => broker.moveToWait(this.id, token));
  }
}

/** The same of its `Queue`. */
export class Queue {
  readonly name = 'jobs';
  readonly qualifiedName = 'bull:jobs';
  readonly jobsOpts = {};
  readonly opts = {};

  constructor(readonly connection: Connection) {}

  async add(name: string, data: unknown, opts) {
    return (await Queue.prototype.addBulk.call(this, [{ name, data, opts }]))[0];
  }

  addBulk(jobs) {
    const timestamp = this.connection.now();
    return this.connection.call((broker) =>
      jobs.map((job) => Job.from(this, broker.read(broker.add(job, timestamp)))),
    );
  }

  upsertJobScheduler() {
    throw new Error('Job schedulers are not simulated.');
  }

  async getJob(id: string) {
    return Job.from(this, await this.connection.call((broker) => broker.read(id)));
  }

  async getJobs(states: string[], start: number, end: number, isAscending: boolean) {
    const ids = await this.getRanges(states, start, end, isAscending);
    return Promise.all(ids.map((id) => this.getJob(id)));
  }

  getRanges([state]: string[], start: number, end: number, isAscending: boolean) {
    return this.connection.call((broker) => {
      const ids = isAscending ? broker.idsOf(state) : broker.idsOf(state).reverse();
      return ids.slice(start, end === -1 ? undefined : end + 1);
    });
  }

  getJobCountByTypes(...states: string[]) {
    return this.connection.call((broker) => states.flatMap((it) => broker.idsOf(it)).length);
  }
}

/** The same of its `Worker`. The call that ends a job also fetches the next. */
export class Worker extends EventEmitter {
  private readonly running = new Map<string, Job>();
  private readonly idle: (() => void)[] = [];
  private slots: Promise<void>[] = [];
  private isClosing = false;
  private count = 0;

  constructor(
    readonly connection: Connection,
    private readonly process: (job: Job, token: string) => Promise<unknown>,
  ) {
    super();
  }

  run(concurrency: number): void {
    this.slots = Array.from({ length: concurrency }, () => this.work());
    void this.renewClaims();
  }

  async close(): Promise<void> {
    this.isClosing = true;
    for (const wake of this.idle.splice(0)) wake();
    await Promise.all(this.slots);
  }

  private async work(): Promise<void> {
    let job: Job | undefined;
    while (job || !this.isClosing) job = job ? await this.handle(job) : await this.awaitJob();
  }

  private async awaitJob(): Promise<Job | undefined> {
    const { thread } = this.connection;
    let wake!: () => void;
    const woken = new Promise<void>((resolve) => (wake = resolve));
    const job = await this.fetchAfter(
      () => {},
      () => thread.run('reply', wake),
    );
    if (job || this.isClosing) return job;
    this.idle.push(wake);
    await woken;
    this.idle.splice(this.idle.indexOf(wake), 1);
  }

  private async handle(job: Job): Promise<Job | undefined> {
    const { id, token } = job;
    this.running.set(token, job);
    const error = await this.process(job, token).then(
      () => undefined,
      (thrown) => thrown,
    );
    this.running.delete(token);
    if (error?.name === 'DelayedError') return undefined;
    const isLast = !error || job.attemptsMade + 1 >= (job.opts.attempts ?? 1);
    const outcome = error ? 'failed' : 'completed';
    let next: Job | undefined;
    try {
      next = await this.fetchAfter((broker) =>
        isLast ? broker.finish(id, token, outcome) : broker.retry(id, token),
      );
    } catch {
      // The job was found stalled, and is another worker's by now.
      return undefined;
    }
    if (isLast) job.finishedOn = this.connection.now();
    this.emit(outcome, job, error);
    return next;
  }

  private async fetchAfter(move: (broker: Broker) => void, wake?: () => void) {
    const { connection, isClosing } = this;
    const token = `${connection.thread.process.pid}:${this.count++}`;
    const now = connection.now();
    const stored = await connection.call((broker) => {
      move(broker);
      return isClosing ? undefined : broker.take(token, now, wake);
    });
    return Job.from(this, stored);
  }

  private async renewClaims(): Promise<void> {
    for (;;) {
      await this.connection.thread.sleep(CLAIM_MS / 2);
      const running = [...this.running];
      void this.connection.call((broker) => {
        for (const [token, { id }] of running) broker.renew(id, token);
      });
    }
  }
}
