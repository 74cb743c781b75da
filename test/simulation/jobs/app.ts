import * as crypto from 'node:crypto';
import { LIMITS } from '../../faults/checker/limits.js';
import { compile, type Edit } from '../library.js';
import { Link } from '../link.js';
import type { Process } from '../process.js';
import { SimulatedStallThread } from '../stall-thread.js';
import type { Thread } from '../thread.js';
import type { Broker } from './broker.js';
import { Connection, Queue, Worker } from './client.js';
import type { Judge } from './judge.js';

const ENTRY = `
  export { Runtime } from './coordination/runtime.js';
  export { StallWatch } from './coordination/stall/stall-watch.js';
  export { currentLock } from './jobs/current-lock.js';
  export { JobControl } from './jobs/job-control.js';
  export { readPolicy } from './jobs/policy.js';
  export { PolicyTable } from './jobs/policy-table.js';
  export { RetryAfter } from './jobs/retry-after.js';
  export { WorkerDrain } from './jobs/workers/worker-drain.js';
`;

/** BullMQ's own delays need clocks that roughly agree. */
const LARGEST_SKEW_MS = 200;
const id = (data) => data.id;

/** Compiles the library's jobs, with `edit` if there is one. */
export const loadJobs = (edit?: Edit) => compile(ENTRY, edit);

export interface Settings {
  library: Awaited<ReturnType<typeof loadJobs>>;
  broker: Broker;
  judge: Judge;
  leaseMs: number;
  maxStallMs: number;
  /** Whether the queue has limits too. Without them, jobs pass their locks on. */
  hasLimits: boolean;
}

/** The job policies in one simulated process, put together as the Nest module does. */
export class JobsApp {
  /** One obeys the policies, and the other is that of a producer that knows none. */
  readonly queues: { bound: Queue; plain: Queue };
  isStopping = false;
  private readonly library;
  private readonly runtime;
  private readonly control;
  private readonly bull = { check() {}, workerOf: (job) => job.queue, cutOff: async () => {} };
  private readonly connect: () => Connection;

  constructor(
    readonly process: Process,
    private readonly settings: Settings,
    distanceMs: number,
  ) {
    const { world, main } = process;
    const skewMs = world.random.between(-LARGEST_SKEW_MS, LARGEST_SKEW_MS);
    const now = () => world.now + skewMs;
    this.library = settings.library(
      standInsFor(process),
      Object.assign(class extends Date {}, { now }),
    );
    this.runtime = this.createRuntime(distanceMs);
    this.connect = () => new Connection(main, settings.broker, distanceMs, now);
    this.queues = { bound: new Queue(this.connect()), plain: new Queue(this.connect()) };
    this.control = new this.library.JobControl(this.bull);
    this.control.start(this.runtime);
    this.control.queues.addProcessor('jobs', 'Jobs', this.createTable());
    this.control.queues.addQueue(this.queues.bound);
  }

  get isUp(): boolean {
    return !this.isStopping && !this.process.isDead;
  }

  startWorker(concurrency: number): void {
    const { control } = this;
    const worker = new Worker(this.connect(), async (job, token) => {
      const handle = (signal) => this.handle(job, signal);
      return control.runJob({ job, token, handle }, control.queues.policiesOf('jobs', job.name));
    });
    new this.library.WorkerDrain(this.runtime, this.bull, () => [worker]);
    control.watchQueue('jobs');
    worker.run(concurrency);
  }

  stop(): void {
    const { process } = this;
    this.isStopping = true;
    process.main.run('timer', () => void this.runtime.close().then(() => process.kill()));
  }

  private async handle(job, signal: AbortSignal | undefined): Promise<void> {
    const { main, world } = this.process;
    const { workMs, fails, putsOff } = job.data;
    const token = this.library.currentLock()?.fencingToken;
    const end = this.settings.judge.noteStart(job, { process: this.process, signal, token });
    if (workMs > 0) await main.sleep(workMs);
    end();
    signal?.throwIfAborted();
    if (putsOff && world.random.chance(0.5)) throw new this.library.RetryAfter('300ms');
    if (job.attemptsMade < fails) throw new Error('It fails.');
  }

  private createRuntime(distanceMs: number) {
    const { library, process } = this;
    const { world, pid } = process;
    const line = (text: string) => world.trace?.(world.now, pid, `logs ${text}`);
    const log = { log: line, warn: line, error: line };
    const linkOf = (thread: Thread) => new Link(thread, distanceMs, () => undefined);
    const openStore = async () => linkOf(process.worker);
    return new library.Runtime({
      store: linkOf(process.main),
      stores: {},
      namespace: 'app',
      leaseMs: this.settings.leaseMs,
      maxStallMs: this.settings.maxStallMs,
      stallThread: () =>
        new SimulatedStallThread(library, { clock: process.worker, log, openStore }),
      shutdownTimeoutMs: 5000,
      clock: process.main,
      log,
      onError: (error) => line(String(error)),
    });
  }

  private createTable() {
    const { readPolicy, PolicyTable } = this.library;
    const policy = (mode, ...args) => readPolicy(mode, args, 'jobs', mode);
    const locks = [
      policy('without-overlapping', { id, ordered: true }),
      policy('without-overlapping', { id, job: 'exclusive' }),
    ];
    if (!this.settings.hasLimits) return new PolicyTable(locks);
    return new PolicyTable([
      policy('without-overlapping', { id, job: 'ordered', ordered: true }),
      policy('throttles-exceptions', 2, '2s', { id, job: 'ordered' }),
      locks[1],
      policy('max-concurrent', LIMITS.atOnce, { id, job: 'limited' }),
      policy('rate-limited', LIMITS.starts, `${LIMITS.perMs}ms`, { id, job: 'rated' }),
    ]);
  }
}

/** Jobs keep real time, as BullMQ does, so each process has its own copy of the library. */
function standInsFor({ main, pid }: Process) {
  let count = 0;
  const nextId = () => `${pid}_${count++}`.padEnd(12, '_');
  return {
    'node:crypto': { ...crypto, randomBytes: () => ({ toString: nextId }) },
    'node:perf_hooks': { performance: { now: () => main.monotonic() } },
    'node:timers': {
      setTimeout: (callback, delayMs) => ({ ...main.setTimer(callback, delayMs), unref() {} }),
      clearTimeout: (timer) => timer.cancel(),
      setImmediate: (callback) => main.setTimer(callback, 0),
    },
  };
}
