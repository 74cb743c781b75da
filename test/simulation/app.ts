import type { LockService } from '../../lib/coordination/lock-service.js';
import type { Runtime } from '../../lib/coordination/runtime.js';
import type { Schedule } from '../../lib/tasks/definition/schedule.js';
import type { ScheduleRegistry } from '../../lib/tasks/registry/schedule-registry.js';
import type { TaskContext } from '../../lib/tasks/run/task-context.js';
import type { Scheduler } from '../../lib/tasks/scheduler.js';
import type { Fact } from '../faults/history.js';
import type { Library } from './library.js';
import { Link } from './link.js';
import type { Process } from './process.js';
import { MANUAL_TASK, type Release, type SimulatedTask, TASKS } from './tasks.js';

export interface AppSettings {
  /** An `api` process has no tasks and its timers off. */
  kind: 'production' | 'staging' | 'api';
  release: Release;
  distanceMs: number;
  leaseMs: number;
}

type Start = Omit<Extract<Fact, { type: 'start' }>, 'type' | 'run'>;

const LOOK_EVERY_MS = 1000;
const ID_LENGTH = 12;
const ON_EVERY_SERVER = TASKS.filter((task) => task.isOnEveryServer).map(({ name }) => name);

/** The errors that faults are expected to cause. Any other that the library reports is a crash. */
const EXPECTED_ERRORS = [
  'RUN_ABANDONED',
  'LOCK_LOST',
  'STORE_DATA_LOST',
  'NAMESPACE_CONFLICT',
  'SHUTTING_DOWN',
];

export const codeOf = (error: unknown) => (error as { code?: string })?.code ?? String(error);

/** The library in one simulated process, put together as its Nest module does. */
export class App {
  readonly link: Link;
  readonly registry: ScheduleRegistry;
  readonly locks: LockService;
  isStopping = false;
  private readonly runtime: Runtime;
  private readonly scheduler: Scheduler;
  private runs = 0;

  constructor(
    library: Library,
    readonly process: Process,
    readonly settings: AppSettings,
  ) {
    const { world, pid } = process;
    const log = (line: string) => world.trace?.(world.now, pid, `logs ${line}`);
    this.link = new Link(process, settings.distanceMs, (key) => this.guardedBy(key));
    library.setNextId(String(pid).padEnd(ID_LENGTH, '_'));
    this.runtime = new library.Runtime({
      store: this.link,
      stores: {},
      namespace: 'app',
      leaseMs: settings.leaseMs,
      shutdownTimeoutMs: 5000,
      clock: process,
      log: { log, warn: log, error: log },
      onError: (error) => this.expect(error),
    });
    const profile = { environment: this.environment, isNamespaceExplicit: false, entry: 'main.js' };
    const host = { mail: undefined, commandEntry: undefined, runsSchedule: true, findQueue: null! };
    this.scheduler = new library.Scheduler(
      this.runtime,
      { timezone: 'UTC', wrappers: [], concurrency: Infinity, profile },
      host,
    );
    this.registry = new library.ScheduleRegistry(this.scheduler);
    this.locks = new library.LockService(this.runtime);
    if (settings.kind !== 'api') this.registry.add((schedule) => this.define(schedule));
    this.recordEvents();
  }

  get isUp(): boolean {
    return !this.isStopping && !this.process.isDead;
  }

  start(): void {
    const { kind, release } = this.settings;
    const role = kind === 'api' ? 'observer' : 'scheduler';
    const schedules = kind === 'api' ? undefined : release;
    this.process.record({ type: 'boot', role, environment: this.environment, schedules });
    void this.scheduler.join(role);
  }

  /** Shuts down as on SIGTERM, which a stalled process sees only afterwards. */
  stop(): void {
    const { process } = this;
    if (!this.isUp) return;
    this.isStopping = true;
    process.record({ type: 'exit', of: process.pid, isGraceful: true });
    process.run('timer', () => void this.runtime.close().then(() => process.kill()));
  }

  /** User code: it takes up to `longestMs`, looks at its signal now and then, and heeds it. */
  async work(start: Start, longestMs: number, signal: AbortSignal): Promise<void> {
    const { process } = this;
    const run = `${process.pid}-${++this.runs}`;
    const look = () => (signal.aborted ? codeOf(signal.reason) : undefined);
    process.record({ type: 'start', run, ...start, signal: look() });
    let leftMs = process.world.random.between(0, longestMs);
    for (; leftMs > 0 && !signal.aborted; leftMs -= LOOK_EVERY_MS) {
      await process.sleep(Math.min(leftMs, LOOK_EVERY_MS));
      if (leftMs > LOOK_EVERY_MS) process.record({ type: 'look', run, signal: look() });
    }
    process.record({ type: 'end', run, signal: look() });
  }

  private get environment(): string {
    return this.settings.kind === 'staging' ? 'staging' : 'production';
  }

  private define(schedule: Schedule): void {
    for (const task of TASKS) this.defineTask(schedule, task);
    for (const [name, { cron, zone }] of Object.entries(this.settings.release)) {
      const run = (context: TaskContext) => this.work(this.startOf(context), 100, context.signal);
      schedule.call(name, run).cron(cron).timezone(zone);
    }
    schedule
      .call(MANUAL_TASK, ({ name, fencingToken, signal }) =>
        this.work({ key: name, token: fencingToken }, 3000, signal),
      )
      .yearly();
  }

  private defineTask(schedule: Schedule, task: SimulatedTask): void {
    const { name, periodMs, longestMs, mayOverlap, allows } = task;
    // A run cannot tell that it was started by hand, except that its filter was not asked.
    const asked = new Set<number>();
    const builder = schedule.call(name, (context) => {
      const start = this.startOf(context);
      if (task.isRunByHand && !asked.delete(start.scheduledAt!)) start.scheduledAt = undefined;
      if (mayOverlap) Object.assign(start, { mayOverlap, token: undefined });
      return this.work(start, longestMs, context.signal);
    });
    builder.every(`${periodMs}ms`);
    task.configure?.(builder);
    if (!allows) return;
    builder.when(({ scheduledAt }) => {
      if (task.isRunByHand) asked.add(+scheduledAt);
      return allows(this.process.pid, +scheduledAt);
    });
  }

  private startOf({ name, fencingToken: token, scheduledAt }: TaskContext): Start {
    const lateMs = this.process.world.now - +scheduledAt;
    return { key: this.keyOf(name), token, scheduledAt: +scheduledAt, lateMs };
  }

  private keyOf(name: string, pid = this.process.pid): string {
    return ON_EVERY_SERVER.includes(name) ? `${name}@${pid}` : name;
  }

  /** The task or lock that a key of the store holds the lock of, if any. */
  private guardedBy(storeKey: string): string | undefined {
    const [, , kind, name] = storeKey.split(':');
    if (kind === 'server') return this.keyOf(name.slice(ID_LENGTH + 1), parseInt(name));
    if (kind === 'parallel') return storeKey.split(':').at(-1);
    return kind === 'task' || kind === 'lock' ? name : undefined;
  }

  private recordEvents(): void {
    const { events } = this.runtime;
    const report = (key: string, what: string, from: Date, to = from, count = 1) =>
      this.process.record({
        type: 'report',
        source: 'event',
        key,
        what,
        from: +from,
        to: +to,
        count,
      });

    events.on('TaskMissed', ({ name, from, to, count }) =>
      report(this.keyOf(name), 'missed', from, to, count),
    );
    events.on('TaskFailed', ({ name, scheduledAt }) =>
      report(this.keyOf(name), 'failed', scheduledAt),
    );
    events.on('TaskAbandoned', ({ name, runId, scheduledAt }) =>
      report(this.keyOf(name, parseInt(runId)), 'abandoned', scheduledAt),
    );
    events.on('TaskSkipped', ({ name, scheduledAt, reason }) => {
      // A run by hand that is skipped tells nothing of an occurrence at the same instant.
      if (TASKS.some((task) => task.name === name && task.isRunByHand)) return;
      if (reason !== 'already-claimed') report(this.keyOf(name), reason, scheduledAt);
    });
  }

  private expect(error: unknown): void {
    if (EXPECTED_ERRORS.includes(codeOf(error))) return;
    this.process.record({ type: 'crash', cause: String((error as Error).stack), log: 'onError' });
  }
}
